// Mends the list of a module's functions where its unwind data and symbols leave out code that has a name, or makes
// system calls.

import { fileAddress, type FileAddress, type Range } from "../model/address.js";
import type { RangeColumns } from "../model/code-image.js";
import { firstIndexWhere } from "../model/search.js";
import { type CodeRange, endOf, leaves, SHORT_JUMP_SIZE, summarize, visitInstructions } from "./decode.js";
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

interface FunctionColumns extends RangeColumns {
  /** 1 for each that `isUnsized`. */
  readonly unsized: Uint8Array;
}

const range = (start: number, end: number): CodeRange => ({ start, end });

/**
 * A new one starts at each aligned place that no conditional branch of the last has passed. Assembly is not aligned, so
 * after code that makes a system call, one starts at any place that the last cannot reach.
 */
function guessFunctions(bytes: Uint8Array, start: number): CodeRange[] {
  const found: CodeRange[] = [];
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
function mended(module: ModuleCode, current: CodeRange, nextStart: number): CodeRange[] {
  const { end } = current;
  const { buffer, byteOffset, length } = module.bytes(end, nextStart);
  const gap = Buffer.from(buffer, byteOffset, length);
  // The unwind data of glibc's `clone` ends just before its `syscall`.
  if (SYSCALL_BYTES.every((byte, offset) => gap[offset] === byte)) return [range(current.start, endOfRun(gap, end))];
  return module.isAllCode || makesSystemCalls(module, gap, end) ? [current, ...guessFunctions(gap, end)] : [current];
}

/** The first place that the code from `start` cannot reach. Undefined where it runs into bytes that are not code. */
function endOfUnsized(module: ModuleCode, start: number, limit: number): number | undefined {
  const { entryPoints } = module.image;
  const isNamed = (address: number): boolean =>
    entryPoints[firstIndexWhere(entryPoints, (it) => it >= address)] === address;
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

function withSystemCalls(module: ModuleCode): RangeColumns {
  const known = module.image.functions;
  const beforeSuspects = new Set(
    module.systemCallBytes.map((address) => firstIndexWhere(known.ends, (end) => end > address) - 1),
  );
  const [starts, ends]: [number[], number[]] = [[], []];
  for (let index = 0; index < known.starts.length; index++) {
    if (module.isAllCode || beforeSuspects.has(index)) {
      const current = range(known.starts[index]!, known.ends[index]!);
      for (const { start, end } of mended(module, current, known.starts[index + 1] ?? Infinity)) {
        starts.push(start);
        ends.push(end);
      }
    } else {
      starts.push(known.starts[index]!);
      ends.push(known.ends[index]!);
    }
  }
  return { starts: new Float64Array(starts), ends: new Float64Array(ends) };
}

/** Adds a function for each symbol that is in none, as where assembly has no `.size` and no unwind data. */
function withUnsized(module: ModuleCode, known: RangeColumns): FunctionColumns {
  const { entryPoints } = module.image;
  const added: (CodeRange & { readonly before: number })[] = [];
  for (let index = 0, next = 0, covered = 0; index < entryPoints.length; index++) {
    const start = entryPoints[index]!;
    while (next < known.starts.length && known.starts[next]! <= start) covered = known.ends[next++]!;
    if (start < covered) continue;
    const end = endOfUnsized(module, start, known.starts[next] ?? Infinity);
    if (end !== undefined) added.push({ start, end: (covered = end), before: next });
  }
  const count = known.starts.length + added.length;
  const [starts, ends, unsized] = [new Float64Array(count), new Float64Array(count), new Uint8Array(count)];
  const copyKnown = (shift: number): void => {
    const [from, to] = [added[shift - 1]?.before ?? 0, added[shift]?.before];
    starts.set(known.starts.subarray(from, to), from + shift);
    ends.set(known.ends.subarray(from, to), from + shift);
  };
  added.forEach(({ start, end, before }, shift) => {
    copyKnown(shift);
    [starts[before + shift], ends[before + shift], unsized[before + shift]] = [start, end, 1];
  });
  copyKnown(added.length);
  return { starts, ends, unsized };
}

/** A module's functions in order. A run mostly looks at a few. */
export class FunctionTable {
  readonly #columns: FunctionColumns;

  constructor(module: ModuleCode) {
    this.#columns = module.image.indexed("functions", () => withUnsized(module, withSystemCalls(module)));
  }

  firstEndingAfter(address: number): number {
    return firstIndexWhere(this.#columns.ends, (end) => end > address);
  }

  /** Infinity after the last function. */
  startOf(index: number): number {
    return this.#columns.starts[index] ?? Infinity;
  }

  at(index: number): FunctionRange {
    const { starts, ends, unsized } = this.#columns;
    const found = { start: fileAddress(starts[index]!), end: fileAddress(ends[index]!) };
    return unsized[index] ? { ...found, isUnsized: true } : found;
  }
}
