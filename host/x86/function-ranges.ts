// Mends the list of a module's functions where its unwind data and symbols leave out code that has a name, or makes
// system calls.

import { fileAddress, type FileAddress, type Range } from "../model/address.js";
import { firstIndexWhere } from "../model/search.js";
import { endOf, leaves, SHORT_JUMP_SIZE, summarize, visitInstructions } from "./decode.js";
import type { ModuleCode } from "./module-code.js";

export const SYSCALL_BYTES = Buffer.of(0x0f, 0x05);
const FUNCTION_ALIGNMENT = 16;
const LOAD_EAX = { opcode: 0xb8, size: 5 };
const SYSTEM_CALL_NUMBERS = 512;
const LONGEST_UNSIZED_ASSEMBLY = 256;
const LONGEST_UNSIZED_FUNCTION = 64 << 10;

export interface FunctionRange extends Range<FileAddress> {
  /** Nothing but a symbol without a size tells of it. */
  readonly isUnsized?: true;
}

const range = (start: number, end: number): Range<FileAddress> => ({
  start: fileAddress(start),
  end: fileAddress(end),
});

/**
 * A new one starts at each aligned place that no conditional branch of the last has passed. Assembly is not aligned, so
 * after code that makes a system call, one starts at any place that the last cannot reach.
 */
function guessFunctions(bytes: Uint8Array, start: number): Range<FileAddress>[] {
  const found: Range<FileAddress>[] = [];
  let open: { start: number; end: number } | undefined;
  let hasLeft = true;
  let furthestBranch = 0;
  let [hasSystemCall, furthestReach] = [false, 0];
  visitInstructions(bytes, start, (decoded, address) => {
    const instruction = summarize(decoded, address);
    if (instruction.flow === "invalid") return false;
    if (instruction.role === "filler" && hasLeft) return true;
    const mayStart = address % FUNCTION_ALIGNMENT === 0 || (hasSystemCall && address > furthestReach);
    if (open && hasLeft && address > furthestBranch && mayStart) {
      open = void found.push(range(open.start, open.end));
      [hasSystemCall, furthestReach] = [false, 0];
    }
    hasSystemCall ||= SYSCALL_BYTES.equals(bytes.subarray(address - start, endOf(instruction) - start));
    if (instruction.flow === "jump" || instruction.flow === "indirect-jump")
      furthestReach = Math.max(furthestReach, instruction.target ?? Infinity);
    open = { start: open?.start ?? address, end: endOf(instruction) };
    hasLeft = leaves(instruction);
    // A function may open with a short jump into the middle of a loop, where no other function starts.
    const entersLoop = instruction.length === SHORT_JUMP_SIZE && instruction.target! % FUNCTION_ALIGNMENT > 0;
    if (instruction.flow === "branch" || (instruction.flow === "jump" && entersLoop))
      furthestBranch = Math.max(furthestBranch, instruction.target!);
    return true;
  });
  return open ? [...found, range(open.start, open.end)] : found;
}

/** The end of the first instruction that leaves. */
function endOfRun(bytes: Uint8Array, start: number): number {
  let end = start;
  visitInstructions(bytes, start, (decoded, address) => {
    const instruction = summarize(decoded, address);
    if (instruction.flow !== "invalid") end = endOf(instruction);
    return instruction.flow !== "invalid" && !leaves(instruction);
  });
  return end;
}

/** Static musl has no unwind data, and its assembly no sizes. Data holds none of these by chance. */
function makesSystemCalls(module: ModuleCode, gap: Buffer, start: number): boolean {
  for (let at = 0; (at = gap.indexOf(SYSCALL_BYTES, at)) >= 0; at++) {
    const isAfterNumber = at >= LOAD_EAX.size && gap[at - LOAD_EAX.size] === LOAD_EAX.opcode;
    if (isAfterNumber && gap.readUInt32LE(at - LOAD_EAX.size + 1) < SYSTEM_CALL_NUMBERS) return true;
    const { entryPoints } = module.image;
    const isNamed = entryPoints.some((entry) => entry >= start && entry <= start + at);
    if (isNamed && gap.length <= LONGEST_UNSIZED_ASSEMBLY) return true;
  }
  return false;
}

/** `current`, with what must be added from the gap after it. */
function mended(module: ModuleCode, current: Range<FileAddress>, nextStart: number): Range<FileAddress>[] {
  const end = Number(current.end);
  const { buffer, byteOffset, length } = module.bytes(end, nextStart);
  const gap = Buffer.from(buffer, byteOffset, length);
  // The unwind data of glibc's `clone` ends just before its `syscall`.
  if (SYSCALL_BYTES.every((byte, offset) => gap[offset] === byte))
    return [range(Number(current.start), endOfRun(gap, end))];
  return module.isAllCode || makesSystemCalls(module, gap, end) ? [current, ...guessFunctions(gap, end)] : [current];
}

/** The first place that the code from `start` cannot reach. Undefined where it runs into bytes that are not code. */
function endOfUnsized(module: ModuleCode, start: number, limit: number): number | undefined {
  const { entryPoints } = module.image;
  const isNamed = (address: number): boolean =>
    Number(entryPoints[firstIndexWhere(entryPoints, (it) => it >= address)]) === address;
  const bytes = module.bytes(start, Math.min(limit, start + LONGEST_UNSIZED_FUNCTION));
  let [furthest, end]: [number, number | undefined] = [start, undefined];
  visitInstructions(bytes, start, (decoded, address) => {
    const instruction = summarize(decoded, address);
    const { flow, target = start } = instruction;
    if (flow === "invalid") return false;
    const isWithin = target < start + bytes.length && (flow === "branch" || (flow === "jump" && !isNamed(target)));
    if (isWithin) furthest = Math.max(furthest, target);
    const stops = leaves(instruction) || flow === "signal";
    if ((stops && address >= furthest) || endOf(instruction) === limit) end = endOf(instruction);
    return end === undefined;
  });
  return end;
}

/** Adds a function for each symbol that is in none, as where assembly has no `.size` and no unwind data. */
function withUnsized(module: ModuleCode, known: readonly Range<FileAddress>[]): FunctionRange[] {
  const all: FunctionRange[] = [];
  let next = 0;
  for (const entry of module.image.entryPoints) {
    while (next < known.length && known[next]!.start <= entry) all.push(known[next++]!);
    if (entry < (all.at(-1)?.end ?? 0)) continue;
    const end = endOfUnsized(module, Number(entry), Number(known[next]?.start ?? Infinity));
    if (end !== undefined) all.push({ ...range(Number(entry), end), isUnsized: true });
  }
  return all.concat(known.slice(next));
}

function functionRanges(module: ModuleCode, known: readonly Range<FileAddress>[]): FunctionRange[] {
  const beforeSuspects = new Set(
    module.systemCallBytes.map((address) => firstIndexWhere(known, ({ end }) => end > address) - 1),
  );
  const withSystemCalls = known.flatMap((current, index) =>
    module.isAllCode || beforeSuspects.has(index)
      ? mended(module, current, Number(known[index + 1]?.start ?? Infinity))
      : current,
  );
  return withUnsized(module, withSystemCalls);
}

/** A module's functions in order, as columns: a large module has a hundred thousand, and a run looks at a few. */
export class FunctionTable {
  readonly #starts: Float64Array;
  readonly #ends: Float64Array;
  readonly #unsized: Uint8Array;

  constructor(module: ModuleCode) {
    [this.#starts, this.#ends, this.#unsized] = module.image.indexed("functions", () => {
      const ranges = functionRanges(module, module.image.functions);
      return [
        new Float64Array(ranges.map(({ start }) => Number(start))),
        new Float64Array(ranges.map(({ end }) => Number(end))),
        new Uint8Array(ranges.map(({ isUnsized }) => (isUnsized ? 1 : 0))),
      ] as const;
    });
  }

  firstEndingAfter(address: number): number {
    return firstIndexWhere(this.#ends, (end) => end > address);
  }

  /** Infinity after the last function. */
  startOf(index: number): number {
    return this.#starts[index] ?? Infinity;
  }

  at(index: number): FunctionRange {
    const found = range(this.#starts[index]!, this.#ends[index]!);
    return this.#unsized[index] ? { ...found, isUnsized: true } : found;
  }
}
