// Mends the list of a module's functions where its unwind data and symbols leave out code that makes system calls.

import { fileAddress, type FileAddress, type Range } from "../model/address.js";
import { endOf, leaves, summarize, visitInstructions } from "./decode.js";
import { encode } from "./encode.js";
import type { ModuleCode } from "./module-code.js";

export const SYSCALL_BYTES = Buffer.from(encode("Syscall", []));
const FUNCTION_ALIGNMENT = 16;

const range = (start: number, end: number): Range<FileAddress> => ({
  start: fileAddress(start),
  end: fileAddress(end),
});

/** A new one starts at each aligned place that no conditional branch of the last has passed. */
function guessFunctions(bytes: Uint8Array, start: number): Range<FileAddress>[] {
  const found: Range<FileAddress>[] = [];
  let open: { start: number; end: number } | undefined;
  let hasLeft = true;
  let furthestBranch = 0;
  visitInstructions(bytes, start, (decoded, address) => {
    const instruction = summarize(decoded, address);
    if (instruction.flow === "invalid") return false;
    if (instruction.role === "filler" && hasLeft) return true;
    if (open && hasLeft && address > furthestBranch && address % FUNCTION_ALIGNMENT === 0)
      open = void found.push(range(open.start, open.end));
    open = { start: open?.start ?? address, end: endOf(instruction) };
    hasLeft = leaves(instruction);
    if (instruction.flow === "branch") furthestBranch = Math.max(furthestBranch, instruction.target!);
    return true;
  });
  return open ? [...found, range(open.start, open.end)] : found;
}

export function functionRanges(module: ModuleCode, known: readonly Range<FileAddress>[]): Range<FileAddress>[] {
  return known.flatMap((current, index) => {
    const end = Number(current.end);
    const nextStart = Number(known[index + 1]?.start ?? Infinity);
    if (nextStart === end) return current;
    const gap = module.bytes(end, nextStart);
    // The unwind data of glibc's `clone` ends just before its `syscall`.
    if (SYSCALL_BYTES.every((byte, offset) => gap[offset] === byte)) {
      return range(Number(current.start), end + SYSCALL_BYTES.length);
    }
    return module.isAllCode ? [current, ...guessFunctions(gap, end)] : current;
  });
}
