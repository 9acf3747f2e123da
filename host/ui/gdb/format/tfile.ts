// Writes and reads the trace files of GDB's `tsave` and `target tfile`.

import { closeSync, fstatSync, openSync } from "node:fs";
import { unreadableFile } from "../../../trace/errors.js";
import { readAt } from "../../../trace/trace-file.js";
import { errors } from "../errors.js";
import {
  type Definition,
  definitionLines,
  type Experiment,
  type SourceString,
  type StateVariable,
  statusLine,
  variableIn,
  variableLine,
} from "./experiment.js";
import { hexOf, Malformed, numberIn, textIn, wordIn } from "./hex.js";
import { decodeBlocks, HEADER, type TraceFrame } from "./trace-frame.js";
import {
  ARCHITECTURE,
  NO_REGISTER_NUMBER,
  PC,
  REGISTER_BLOCK_SIZE,
  REGISTERS,
  type Registers,
  targetDescription,
} from "./registers.js";

export const TFILE_MAGIC = "\x7fTRACE0\n";
/** GDB refuses a tfile with a longer header line. */
const LONGEST_LINE = 998;

/** The state variable that says which registers a frame has, in a file whose frames differ in that. */
export const REGISTER_MASK = "tracepin_registers";

/** The registers that are among all of `sets`. */
export function commonTo(sets: readonly Registers[]): Registers {
  return new Set(REGISTERS.filter((register) => sets.every((set) => set.has(register))));
}

/**
 * A whole trace file, in pieces. Each frame's block of registers has one of `sets`, and filler for the rest. GDB cannot be
 * told that frame by frame, so the file's target description shows only the registers that every block has.
 */
export function* tfilePieces(
  { status, variables, definitions }: Experiment,
  framesWith: (blockSize: number) => Iterable<Buffer>,
  sets: readonly Registers[],
  halved: Registers,
): Generator<Buffer> {
  const blockSize = Math.max(
    ...[PC, ...new Set(sets.flatMap((set) => [...set]))].map(({ offset, size }) => offset + size),
  );
  const lines = [
    `R ${hexOf(blockSize)}`,
    ...targetDescription(commonTo(sets), halved).map((line) => `tdesc ${line}`),
    `status ${statusLine(status)}`,
    // GDB numbers state variables and tracepoints from the last in the file to the first.
    ...variables.toReversed().map((variable) => `tsv ${variableLine(variable)}`),
    ...definitions.toReversed().flatMap((definition) => definitionLines(definition).map((line) => `tp ${line}`)),
  ];
  yield Buffer.from(`${TFILE_MAGIC}${lines.filter((line) => line.length <= LONGEST_LINE).join("\n")}\n\n`);

  yield* framesWith(blockSize);
  // A frame of tracepoint 0 marks the end.
  yield Buffer.alloc(HEADER.size);
}

const MAX_HEADER_BYTES = 32 << 20;
const MAX_FRAME_BYTES = 64 << 20;
const WINDOW_BYTES = 1 << 20;

export interface SavedLocation extends Pick<Definition, "number" | "address" | "stepCount" | "passCount" | "sources"> {
  readonly isFast: boolean;
  /** Where the globals are that a hit collects. `default-collect` leaves no other sign of itself. */
  readonly globals: bigint[];
}

/** The lines of that kind, as they were typed. */
export function sourcesOf({ sources }: SavedLocation, kind: SourceString["kind"]): string[] {
  return sources.filter((source) => source.kind === kind).map(({ text }) => text);
}

export type SavedFrame = Omit<TraceFrame, "pc" | "known">;

function offsetsIn(description: string): Map<string, number> {
  if (description === "") return new Map(REGISTERS.map(({ name, offset }) => [name, offset]));
  if (!description.includes(ARCHITECTURE)) throw new Malformed("it is not of an x86-64 program");
  let next = 0;
  const registers = Array.from(description.matchAll(/<reg\s[^<>]*>/g), ([tag]) => {
    const attribute = (name: string): string | undefined => new RegExp(`\\s${name}="([^"]*)"`).exec(tag)?.[1];
    const number = Number(attribute("regnum") ?? next);
    const size = Math.max(0, Math.floor(Number(attribute("bitsize")) / 8) || 0);
    next = number + 1;
    return { name: attribute("name") ?? "", size, number };
  });
  // In an exported file, a nameless register holds the place of the one before it.
  const placed = registers
    .map((it, index) => ({ ...it, name: it.name || (registers[index - 1]?.name ?? "") }))
    .filter(({ number }) => number !== NO_REGISTER_NUMBER)
    .sort((a, b) => a.number - b.number);
  let end = 0;
  return new Map(placed.map(({ name, size }) => [name, (end += size) - size]));
}

export class Tfile {
  readonly locations: SavedLocation[] = [];
  readonly variables: StateVariable[] = [];
  /** The parts of the status line, by their names. */
  readonly status = new Map<string, string>();
  /** By name: where each register is in a frame's block. */
  offsets = new Map<string, number>();
  /** Whether the frames were last found to end without their end mark, or at a damaged one. */
  isCut = false;
  /** In milliseconds since 1970. */
  readonly modified: number;
  #blockSize = REGISTER_BLOCK_SIZE;
  readonly #descriptor: number;
  readonly #size: number;
  #framesStart = 0;
  #window: { start: number; bytes: Buffer } = { start: 0, bytes: Buffer.alloc(0) };

  constructor(path: string, name: string) {
    try {
      this.#descriptor = openSync(path, "r");
    } catch (error) {
      throw unreadableFile(name, error);
    }
    ({ size: this.#size, mtimeMs: this.modified } = fstatSync(this.#descriptor));
    try {
      this.#readHeader();
    } catch (error) {
      this.close();
      throw error instanceof Malformed ? errors.damagedTfile(name, error.message) : error;
    }
  }

  *frames(): Generator<SavedFrame> {
    this.isCut = true;
    for (let at = this.#framesStart; ;) {
      const header = this.#read(at, HEADER.size);
      if (header.length >= HEADER.length && header.readUInt16LE(HEADER.tracepoint) === 0) break;
      const length = header.length === HEADER.size ? header.readUInt32LE(HEADER.length) : Infinity;
      if (length > MAX_FRAME_BYTES || at + HEADER.size + length > this.#size) return;
      const blocks = decodeBlocks(this.#read(at + HEADER.size, length), this.#blockSize);
      if (!blocks) return;
      yield { ...blocks, tracepoint: header.readUInt16LE(HEADER.tracepoint) };
      at += HEADER.size + length;
    }
    this.isCut = false;
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  #read(start: number, size: number): Buffer {
    if (start < this.#window.start || start + size > this.#window.start + this.#window.bytes.length) {
      this.#window = { start, bytes: readAt(this.#descriptor, start, Math.max(size, WINDOW_BYTES)) };
    }
    return this.#window.bytes.subarray(start - this.#window.start).subarray(0, size);
  }

  #readHeader(): void {
    const head = this.#read(0, Math.min(this.#size, MAX_HEADER_BYTES));
    const end = head.indexOf("\n\n");
    if (end < 0) throw new Malformed("it ends before its first frame");
    this.#framesStart = end + "\n\n".length;
    const description: string[] = [];
    const byKey = new Map<string, SavedLocation>();
    for (const line of head.toString("latin1", TFILE_MAGIC.length, end).split("\n")) {
      const [, word, rest = ""] = /^(\w+) (.*)$/.exec(line) ?? [];
      if (word === "R") this.#blockSize = numberIn(rest, MAX_FRAME_BYTES);
      else if (word === "tdesc") description.push(rest);
      else if (word === "tsv") this.variables.push(...[variableIn(rest)].filter(({ name }) => name !== REGISTER_MASK));
      else if (word === "tp") this.#define(rest, byKey);
      else if (word === "status")
        for (const [, name, value] of rest.matchAll(/;(\w+):([^;]*)/g)) this.status.set(name!, value!);
    }
    this.offsets = offsetsIn(description.join("\n"));
  }

  #define(line: string, byKey: Map<string, SavedLocation>): void {
    const [digits, addressDigits, ...parts] = line.slice(1).split(":");
    const [number, address] = [numberIn(digits), wordIn(addressDigits)];
    const key = `${number} ${address}`;
    if (line.startsWith("T")) {
      const [, steps, passes, ...options] = parts;
      const isFast = options.some((option) => option.startsWith("F"));
      const counts = { stepCount: numberIn(steps), passCount: numberIn(passes) };
      const location = { number, address, isFast, ...counts, sources: [], globals: [] };
      byKey.set(key, location);
      this.locations.push(location);
    } else if (line.startsWith("A")) {
      const ranges = (parts[0] ?? "").matchAll(/M(?:-1|f{8}),([\da-f]+),/gi);
      for (const [, start] of ranges) byKey.get(key)?.globals.push(wordIn(start));
    } else if (line.startsWith("Z")) {
      byKey.get(key)?.sources.push({ kind: parts[0] as SourceString["kind"], text: textIn(parts[3]) });
    }
  }
}
