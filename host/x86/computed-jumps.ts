// A function that takes the address of its own label and jumps through a register may add anything to that label.
// GNU C's tables of label differences, as in printf, can be read. Where there is none, the targets are unknown.

import type { CodeImage } from "../model/code-image.js";
import type { Instruction } from "./decode.js";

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
