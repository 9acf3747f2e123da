// The part of a program in which threads are counted, as tracepoints at its edges.

import { parseWithin } from "../../compile/call-ends.js";
import { parseTracepoint, type TracepointSpec } from "../../compile/language/tracepoint.js";
import { errors } from "./errors.js";

/**
 * A call has an `entry` and an `exit`, and just before that a `match` if it meets the condition. An `unwinding`
 * collects the stack pointer with which the thread goes on. `from` and `to` do not nest.
 */
export type Edge = "entry" | "match" | "exit" | "unwinding" | "from" | "to";

export interface CountedRegion {
  readonly kind: "calls" | "stretch";
  /** As in `counted within parse`. */
  readonly words: string;
  readonly hasCondition: boolean;
  /** In the order of their tracepoints, which is the order of those at one address. */
  readonly edges: readonly (readonly [Edge, TracepointSpec])[];
}

export interface RegionFlags {
  readonly within?: string;
  readonly from?: string;
  readonly to?: string;
}

/** glibc keeps the stack pointer in a jmp_buf's seventh word, rotated and XORed with the thread's pointer guard. */
const SAVED_SP = "((unsigned long *)$arg0)[6]";
const JUMP_TARGET = `(${SAVED_SP} >> 17 | ${SAVED_SP} << 47) ^ *(unsigned long *)($fs_base + 0x30)`;

const UNWINDINGS = [
  // libgcc is about to land in a frame, whose stack pointer follows the 18 registers of the context.
  "libgcc_s.so.1!_Unwind_SetIP collect ((unsigned long *)$arg0)[18]",
  // Under any other unwinder, the first sign is the catch.
  "__cxa_begin_catch collect (unsigned long)$rsp + 8",
  // These names are glibc's alone. The second is for static programs.
  ...["libc.so.6!_longjmp", "__libc_siglongjmp", "__longjmp_chk"].map((name) => `${name} collect ${JUMP_TARGET}`),
];

function refuseGo<Site extends { readonly module: object }>(sites: readonly Site[]): readonly Site[] {
  if (sites.some(({ module }) => "isGo" in module && module.isGo)) throw errors.regionInGo();
  return sites;
}

function callsOf(text: string): CountedRegion {
  const [entry, exit] = parseWithin(text);
  const chooseSites: TracepointSpec["chooseSites"] = (sites) => {
    const calls = refuseGo(sites).filter(({ kind }) => kind === "call");
    if (calls.length === 0 && sites.length > 0) throw errors.onlyInlined(entry.text);
    return calls;
  };
  // A function that never returns is counted until its thread ends.
  const match = { ...exit, location: { ...exit.location, isOutOfLine: true as const }, collect: [], isOptional: true };
  const hasCondition = exit.condition !== undefined;
  const edges: CountedRegion["edges"] = [
    ["entry", { ...entry, collect: [], chooseSites }],
    ["match", { ...match, isDisabled: !hasCondition }],
    ["exit", { ...match, condition: undefined }],
    ...UNWINDINGS.map(
      (unwinding) => ["unwinding", { ...parseTracepoint(unwinding), isOptional: true, isInternal: true }] as const,
    ),
  ];
  return { kind: "calls", words: `within ${text.trim()}`, hasCondition, edges };
}

function boundary(edge: "from" | "to", text: string): readonly [Edge, TracepointSpec] {
  const spec = parseTracepoint(text);
  if ((spec.collect ?? spec.limit ?? spec.every) !== undefined) throw errors.badBoundary(`--${edge}`);
  return [edge, { ...spec, collect: [], chooseSites: refuseGo }];
}

/** Undefined where the whole program counts. */
export function regionOf({ within, from, to }: RegionFlags): CountedRegion | undefined {
  if (within !== undefined && (from ?? to) !== undefined) throw errors.twoRegions();
  if (within !== undefined) return callsOf(within);
  if (from === undefined && to !== undefined) throw errors.noFrom();
  if (from === undefined) return undefined;
  // Where the two are one place, a pass ends before the next begins.
  const edges = [...(to === undefined ? [] : [boundary("to", to)]), boundary("from", from)];
  const words = `from ${from.trim()}${to === undefined ? "" : ` to ${to.trim()}`}`;
  return { kind: "stretch", words, hasCondition: false, edges };
}
