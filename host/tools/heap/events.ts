// The tracepoints of a heap trace. `heap` places them, and readers know them by their names.

import type { Columns } from "../../analysis/columns.js";
import { HALF_RANGE, HALVES, WORD } from "../../model/record-layout.js";
import { ARGUMENT_REGISTERS, GO_ARGUMENT_REGISTERS } from "../../model/registers.js";
import type { Term } from "../../model/term.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { slotOf, type WordSlot } from "../../trace/unpack.js";

/** What a hit means. Memory is gained at a return and given up at an entry, so threads agree on the order. */
// prettier-ignore
type HeapRole =
  | "allocate" | "release"
  /** A request to Go's allocator. Its collector frees whole spans by their bitmaps, so no block's release is seen. */
  | "allocateInGo"
  /** The two ends of a call that may move a block. */
  | "beginMove" | "endMove"
  /** The thread's next block is for a request of no bytes, which the C++ library turns into one for a byte. */
  | "askNothing"
  | "map" | "remap" | "protect" | "moveBreak" | "unmap" | "discard" | "exit";

interface HeapEvent {
  readonly role: HeapRole;
  readonly symbols: readonly string[];
  /** The numbers of the arguments whose product is the size of a block. */
  readonly size?: readonly number[];
  /** What follows the location. */
  readonly clauses: string;
}

export const HEAP_PREFIX = "heap:";

/** jemalloc is built into Redis, and into Rust programs, with these before its names. */
const withPrefixes = (...names: string[]): string[] => names.flatMap((name) => [name, `je_${name}`, `_rjem_${name}`]);

const combine = (...parts: string[][]): string[] =>
  parts.reduce((starts, ends) => starts.flatMap((start) => ends.map((end) => start + end)));

// Mangled as the Itanium C++ ABI has it.
const [ALIGNED, NOTHROW, SIZED] = ["St11align_val_t", "RKSt9nothrow_t", "m"];
const NEW = ["_Znwm", "_Znam"];
const DELETE = combine(["_ZdlPv", "_ZdaPv"], [...combine(["", ALIGNED], ["", NOTHROW]), SIZED, SIZED + ALIGNED]);

/** With its size-specialised allocators, the compiler calls one of the later functions where it knows the size. */
const GO_MALLOC = combine(["runtime.mallocgc"], ["", "TinySize*", "SmallNoScanSC*", "SmallScanNoHeaderSC*"]);

const REALLOC = withPrefixes("realloc", "rallocx");

function allocation(role: HeapRole, symbols: string[], size: number[]): HeapEvent {
  const numbers = role === "endMove" ? [0, ...size] : size;
  const clauses = `collect (void *)$retword, ${numbers.map((number) => `$arg${number}`).join(", ")}, $stack`;
  return { role, symbols, size, clauses };
}

const OF_BLOCK = "if $arg0 collect (void *)$arg0";
const OF_RANGE = "collect (void *)$arg0, $arg1";
const [MADV_DONTNEED, MADV_FREE] = [4, 8];

export const HEAP_EVENTS = {
  "malloc%return": allocation("allocate", [...withPrefixes("malloc", "mallocx", "valloc"), "pvalloc"], [0]),
  "calloc%return": allocation("allocate", withPrefixes("calloc"), [0, 1]),
  "memalign%return": allocation("allocate", withPrefixes("aligned_alloc", "memalign"), [1]),
  "posix_memalign%return": {
    role: "allocate",
    symbols: withPrefixes("posix_memalign"),
    size: [2],
    clauses: "collect (int)$retword, *(void **)$arg0, $arg2, $stack",
  },
  "new%return": allocation("allocate", combine(NEW, ["", NOTHROW]), [0]),
  "aligned_new%return": allocation("allocate", combine(NEW, [ALIGNED], ["", NOTHROW]), [0]),
  empty_new: { role: "askNothing", symbols: NEW.slice(0, 1), clauses: "if $arg0 == 0 collect $arg0" },
  realloc: { role: "beginMove", symbols: [...REALLOC, "reallocarray"], clauses: OF_BLOCK },
  "realloc%return": allocation("endMove", REALLOC, [1]),
  "reallocarray%return": allocation("endMove", ["reallocarray"], [1, 2]),
  free: {
    role: "release",
    symbols: [...withPrefixes("free", "dallocx", "sdallocx"), "cfree", "free_sized", "free_aligned_sized"],
    clauses: OF_BLOCK,
  },
  delete: { role: "release", symbols: DELETE, clauses: OF_BLOCK },
  "mmap%return": { role: "map", symbols: ["mmap", "mmap64"], clauses: "collect (void *)$retword, $arg1, $arg2" },
  "mremap%return": { role: "remap", symbols: ["mremap"], clauses: "collect (void *)$retword, $arg2" },
  "mprotect%return": { role: "protect", symbols: ["mprotect"], clauses: `${OF_RANGE}, $arg2, (int)$retword` },
  "sbrk%return": { role: "moveBreak", symbols: ["sbrk"], clauses: "collect (void *)$retword, $arg0" },
  munmap: { role: "unmap", symbols: ["munmap", "mremap"], clauses: OF_RANGE },
  madvise: {
    role: "discard",
    symbols: ["madvise"],
    clauses: `if (int)$arg2 == ${MADV_DONTNEED} || (int)$arg2 == ${MADV_FREE} ${OF_RANGE}`,
  },
  exit: { role: "exit", symbols: ["_exit", "_Exit"], clauses: "collect (int)$arg0" },
  go_malloc: { role: "allocateInGo", symbols: GO_MALLOC, size: [0], clauses: "if $arg0 collect $arg0, $stack" },
} satisfies Record<string, HeapEvent>;

export type HeapEventName = keyof typeof HEAP_EVENTS;

/** Undefined for the text of any other tracepoint. */
function heapEventOf(text: string): HeapEvent | undefined {
  return Object.entries(HEAP_EVENTS).find(([name]) => text.startsWith(`${HEAP_PREFIX}${name} `))?.[1];
}

// Where the numbers of a heap event are in the records of one probe.

export interface HeapProbe {
  readonly role: HeapRole;
  readonly space: number;
  readonly arguments: readonly (WordSlot | undefined)[];
  readonly size: readonly (WordSlot | undefined)[];
  readonly result: WordSlot | undefined;
  /** Where the result is a status: the address that the call stored. */
  readonly stored: WordSlot | undefined;
  /** At a tail call: zero where the callee was not followed to its end. */
  readonly hasReturned: WordSlot | undefined;
  readonly duration: WordSlot | undefined;
}

export function isHeapTrace({ catalogue }: Pick<TraceFile, "catalogue">): boolean {
  return catalogue.run.tracepoints.some((text) => heapEventOf(text) !== undefined);
}

const isRegister = (term: Term, name: string): boolean => term.op === "register" && term.register === name;

function heapProbe(file: TraceFile, probe: number, { role, size = [] }: HeapEvent): HeapProbe | undefined {
  const { space, kind, collection } = file.probes[probe]!;
  const { offsets } = file.catalogue.layouts[probe]!;
  const slotWhere = (matches: (term: Term) => boolean): WordSlot | undefined => {
    const index = collection.fields.findIndex((field) => "term" in field && matches(field.term));
    return slotOf(file, probe, index);
  };
  const isReturn = kind === "return";
  const given = (role === "allocateInGo" ? GO_ARGUMENT_REGISTERS : ARGUMENT_REGISTERS).map((name) =>
    slotWhere((term) => (isReturn ? term.op === "atEntry" && isRegister(term.value, name) : isRegister(term, name))),
  );
  const result = slotWhere((term) => isReturn && (isRegister(term, "rax") || isRegister(term, "rdi")));
  // A jump through a pointer has no result. If its callee allocates, that has a record of its own.
  if (isReturn && !result) return undefined;
  const block = offsets[collection.fields.findIndex((field) => field.kind === "block")];
  return {
    role,
    space,
    arguments: given,
    size: size.map((number) => given[number]),
    result,
    stored: block === undefined ? undefined : { status: block / WORD + 1, value: block / WORD + 2 },
    hasReturned: slotWhere((term) => term.op === "call" && term.part === "hasReturned"),
    duration: slotOf(file, probe, collection.metadata?.duration),
  };
}

/** By the probe's number. Undefined for one that tells nothing of the heap. */
export function heapProbesOf(file: TraceFile): (HeapProbe | undefined)[] {
  const events = file.catalogue.run.tracepoints.map(heapEventOf);
  return file.probes.map(({ tracepoint }, probe) => {
    const event = events[tracepoint - 1];
    return event && heapProbe(file, probe, event);
  });
}

/** NaN where the row lacks it, as at the return of a call that began before the run. */
export function signedNumber(columns: Columns, row: number, slot: WordSlot | undefined): number {
  const unsigned = columns.number(row, slot);
  if (!(unsigned > Number.MAX_SAFE_INTEGER)) return unsigned;
  const at = HALVES * (columns.start[row]! + slot!.value);
  return columns.halves[at]! + (columns.halves[at + 1]! | 0) * HALF_RANGE;
}

/** A result of type `int`. The rest of its register may hold anything. */
export function statusIn(columns: Columns, row: number, { result }: HeapProbe): number {
  return columns.halves[HALVES * (columns.start[row]! + result!.value)]!;
}
