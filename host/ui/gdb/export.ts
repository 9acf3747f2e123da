// `export --format gdb`: a file for `target tfile`, and the script that loads it.

import { hex } from "../../model/address.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { TraceFile } from "../../trace/trace-file.js";
import type { TraceFrame } from "./format/trace-frame.js";
import { tfilePieces } from "./format/tfile.js";
import { actionLines, type ModuleImage, GdbRecording } from "./recording/recording.js";

export interface GdbExport {
  /** The trace file, in pieces. */
  readonly pieces: Iterable<Buffer>;
  /** What `gdb -x` takes, given the absolute path that the trace file has. */
  script(path: string): string;
}

const isOneLine = (text: string): boolean => !/\p{Cc}/u.test(text);

const quoted = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;

function symbolLines({ path, bias, buildId }: ModuleImage): string[] {
  if (!isOneLine(path)) return [];
  const comment = buildId && isOneLine(buildId) ? [`# build id ${buildId}`] : [];
  return [...comment, `add-symbol-file -o ${hex(bias)} ${quoted(path)}`];
}

/** GDB 16 takes the path as a quoted word, and earlier versions take the rest of the line as it is. */
function targetLines(path: string): string[] {
  return ["if $_gdb_major >= 16", `target tfile ${quoted(path)}`, "else", `target tfile ${path}`, "end"];
}

/** `thread apply -s` is GDB's one way to go on after an error. If GDB refuses an action, the tfile's own stay. */
function betterActions({ tracepoints }: GdbRecording): string[] {
  const blocks = tracepoints.flatMap((tracepoint) => {
    const lines = actionLines(tracepoint, "likely");
    if (lines.length === 0) return [];
    const name = `tracepin-actions-${tracepoint.number}`;
    const number = `set $tracepin_number = $tpnum - ${tracepoints.length - tracepoint.number}`;
    return [`define ${name}`, number, "commands $tracepin_number", ...lines, "end", "end", `taas ${name}`];
  });
  return blocks.length > 0 ? ["", "# What tdump shows.", ...blocks] : [];
}

export const SCRIPT_HEADING = "# Opens a trace that tracepin exported: gdb -x THIS-FILE";

function scriptOf(recording: GdbRecording, path: string): string {
  const { images } = recording;
  return [
    SCRIPT_HEADING,
    ...(images.length > 0 ? ["with confirm off -- file", ...images.flatMap(symbolLines)] : []),
    ...(isOneLine(path) ? [...targetLines(path), ...betterActions(recording)] : []),
    "",
  ].join("\n");
}

/** `select` gives the frames to export, and is called twice. */
export function exportForGdb(file: TraceFile, select?: () => Iterable<RawSnapshot>): GdbExport {
  const recording = new GdbRecording(file);
  let count = select ? 0 : file.info().frames;
  for (const frames = select?.()[Symbol.iterator](); frames && !frames.next().done;) count++;
  // Without the script, GDB has symbols only for code that was loaded where its file says.
  const experiment = recording.experiment(count, (image) => (image?.bias === 0n ? "sure" : "groups"));
  function* frames(): Generator<TraceFrame> {
    for (const frame of select?.() ?? file.frames()) yield recording.frameOf(frame);
  }
  return {
    pieces: tfilePieces(experiment, frames(), recording.registers),
    script: (path) => scriptOf(recording, path),
  };
}
