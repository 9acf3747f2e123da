import koffi from "koffi";
import type { CodeImage } from "../model/code-image.js";
import { hostLibrary } from "../system/host-library.js";
import type { Instruction } from "./decode.js";

const Segment = koffi.struct({ bytes: "void *", start: "uint64_t", size: "uint64_t", executable: "bool" });
// prettier-ignore
const markBranchTargets = hostLibrary.func("mark_branch_targets", "bool", [
  koffi.pointer(Segment), "size_t", "void *", "uint64_t", "uint64_t",
]);

function markTargets(image: CodeImage): { start: number; marks: Uint8Array } {
  const segments = image.segments.map(({ bytes, address, executable }) => {
    return { bytes, start: Number(address), size: bytes.length, executable };
  });
  const code = segments.filter(({ executable }) => executable);
  const start = Math.min(...code.map((it) => it.start));
  const size = Math.max(...code.map((it) => it.start + it.size)) - start;
  const marks = new Uint8Array(Math.ceil(size / 8));

  if (!markBranchTargets(segments, segments.length, marks, start, size)) throw new Error("out of memory");
  const { entryPoints } = image;
  for (let index = 0; index < entryPoints.length; index++) {
    const offset = entryPoints[index]! - start;
    if (offset >= 0 && offset < size) marks[offset >>> 3]! |= 1 << (offset & 7);
  }
  return { start, marks };
}

/** Every place in a module where control may arrive from afar, and some more. native/host/branch_targets.c finds them. */
export class BranchTargets {
  readonly #start: number;
  /** A bit for each address. */
  readonly #marks: Uint8Array;

  constructor(image: CodeImage) {
    ({ start: this.#start, marks: this.#marks } = image.indexed("branch targets", () => markTargets(image)));
  }

  has(address: number): boolean {
    const offset = address - this.#start;
    return ((this.#marks[offset >>> 3] ?? 0) & (1 << (offset & 7))) !== 0;
  }
}

// A function that takes the address of its own label and jumps through a register may add anything to that label.
// GNU C's tables of label differences, as in printf, can be read. Where there is none, the targets are unknown.

const ENTRY_SIZE = Int32Array.BYTES_PER_ELEMENT;

function* entriesAt(image: CodeImage, table: number): Generator<number> {
  for (const { address, bytes, executable } of image.segments) {
    const data = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = table - Number(address); !executable && at >= 0 && at + ENTRY_SIZE <= data.length; at += ENTRY_SIZE) {
      yield data.readInt32LE(at);
    }
  }
}

/** Where the function's labels and their tables may lead; undefined where that could be anywhere in it. */
export function labelTargets(image: CodeImage, instructions: readonly Instruction[]): number[] | undefined {
  const first = instructions[0]?.address ?? 0;
  const last = instructions.at(-1)?.address ?? 0;
  // Most functions take no address within themselves.
  if (!instructions.some(({ constant = -1 }) => constant >= first && constant <= last)) return [];

  const starts = new Set(instructions.map(({ address }) => address));
  const constants = [...new Set(instructions.flatMap(({ constant }) => constant ?? []))];
  const labels = constants.filter((constant) => starts.has(constant));
  if (labels.length === 0 || !instructions.some(({ jumpsToRegister }) => jumpsToRegister)) return labels;

  const tables = labels.flatMap((label) =>
    constants.map((table) => {
      const targets = new Set<number>();
      for (const entry of entriesAt(image, table)) {
        if (!starts.has(label + entry)) break;
        targets.add(label + entry);
      }
      return targets;
    }),
  );
  return tables.some(({ size }) => size > 1) ? [...labels, ...tables.flatMap((targets) => [...targets])] : undefined;
}
