// Where the numbers of a heap event are in the records of one probe.

import type { Columns } from "../../analysis/columns.js";
import type { Field } from "../../model/probe.js";
import { HALF_RANGE, HALVES, WORD } from "../../model/record-layout.js";
import { ARGUMENT_REGISTERS } from "../../model/registers.js";
import type { Term } from "../../model/term.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { slotOf, type WordSlot } from "../../trace/unpack.js";
import { type HeapEvent, heapEventOf, type HeapRole } from "./events.js";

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
  const indexWhere = (matches: (field: Field) => boolean): number => collection.fields.findIndex(matches);
  const slotWhere = (matches: (term: Term) => boolean): WordSlot | undefined =>
    slotOf(
      file,
      probe,
      indexWhere((field) => "term" in field && matches(field.term)),
    );
  const isReturn = kind === "return";
  const given = ARGUMENT_REGISTERS.map((name) =>
    slotWhere((term) => (isReturn ? term.op === "atEntry" && isRegister(term.value, name) : isRegister(term, name))),
  );
  const result = slotWhere((term) => isReturn && (isRegister(term, "rax") || isRegister(term, "rdi")));
  // A jump through a pointer has no result. If its callee allocates, that has a record of its own.
  if (isReturn && !result) return undefined;
  const block = offsets[indexWhere((field) => field.kind === "block")];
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
