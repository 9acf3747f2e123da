// `gdbserver --trace`: a recording, as a process that has been traced and will not run again.

import { warn } from "../../../command/streams.js";
import type { RawSnapshot } from "../../../model/raw-snapshot.js";
import { ElfFile } from "../../../symbols/elf/elf-file.js";
import { ifReadable } from "../../../symbols/errors.js";
import type { TraceFile } from "../../../trace/trace-file.js";
import { errors } from "../errors.js";
import type { Experiment } from "../format/experiment.js";
import { hexOf } from "../format/hex.js";
import { type LoadedFile, LoadedFiles } from "../loaded-files.js";
import { type ModuleImage, GdbRecording } from "../recording/recording.js";
import type { Frames, GdbTarget } from "./packets.js";

const LIBRARY_NAME = /\.so(\.[^/]*)?$/;

function openImage({ buildId, bias }: ModuleImage, path: string): LoadedFile | undefined {
  const file = ifReadable(() => ElfFile.openLoadable(path));
  if (file && (buildId === undefined || file.buildId() === buildId)) return { file, bias };
  file?.close();
  warn(`${path} ${file ? "is not the file that was traced" : "cannot be read"}, so GDB may misread its variables`);
  return undefined;
}

function framesOf(file: TraceFile, recording: GdbRecording): Frames {
  // `tsave` asks for each in turn, and finding one means unpacking its chunk.
  let following: { number: number; frames: Iterator<RawSnapshot, undefined> } | undefined;
  return {
    at: (number) => {
      if (following?.number !== number) following = { number, frames: file.frames(number) };
      const frame = following.frames.next().value;
      following = frame && { ...following, number: frame.number + 1 };
      return frame?.number === number ? recording.frameOf(frame) : undefined;
    },
    find: (from, matches) => {
      for (const { number, probe, pc } of file.frames(from)) if (matches(recording.numberOf(probe), pc)) return number;
      return undefined;
    },
  };
}

/** `program` is where the user says that the program is now. */
export function recordedTarget(file: TraceFile, program: string | undefined): GdbTarget {
  const recording = new GdbRecording(file);
  const main = recording.images.find(({ path }) => !LIBRARY_NAME.test(path));
  const opened = new Map(recording.images.map((it) => [it, openImage(it, (it === main && program) || it.path)]));
  const libraries = [...opened].flatMap(([image, loaded]) => (image !== main && loaded) || []);
  const files = new LoadedFiles(main && opened.get(main), libraries);
  // GDB loads no library's symbols until it has a program.
  const hasSymbols = (image: ModuleImage | undefined): boolean =>
    files.program !== undefined && [...opened].some(([{ path }, loaded]) => loaded && path === image?.path);
  const { definitions, ...rest } = recording.experiment(file.frameCount, (it) => (hasSymbols(it) ? "sure" : "groups"));
  // GDB numbers uploaded tracepoints from the last to the first.
  const experiment: Experiment = { ...rest, definitions: definitions.toReversed() };
  const offset = hexOf(main?.bias ?? 0);
  const refuse = (): never => {
    throw errors.recorded();
  };
  return {
    pid: 1,
    files,
    frames: framesOf(file, recording),
    halved: recording.halved,
    features: [],
    handlers: {
      qOffsets: () => `Text=${offset};Data=${offset};Bss=${offset}`,
      qAttached: () => "1",
      ...Object.fromEntries(["QTinit", "c", "C", "s", "S"].map((packet) => [packet, refuse])),
      Z: () => "OK",
      z: () => "OK",
    },
    registers: { pc: 0n, registers: undefined, known: new Set() },
    read: () => new Uint8Array(),
    variable: () => undefined,
    experiment: () => experiment,
    interrupt: () => undefined,
    close: () => files.close(),
  };
}
