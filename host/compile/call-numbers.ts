// Adds the call's number to the records of entries and returns. Where only one end of a function is traced there is
// nothing to pair, and its hits are spared the word.

import { onceEach } from "../model/memo.js";
import type { ProbeProgram } from "../model/probe.js";
import type { CompiledProbe } from "./compiled-probes.js";
import type { TracepointSpec } from "./language/tracepoint.js";

/** The number comes last, after a word that seldom changes, and the two then pack into one byte. */
const withNumber = onceEach((program: ProbeProgram): ProbeProgram => {
  return { ...program, fields: [...program.fields, { kind: "word", term: { op: "call", part: "number" } }] };
});

/** The same at the entry and the returns of a function, system call or library call. */
const calleeOf = ({ site }: CompiledProbe): string =>
  `${(site.entryProbe ?? site).kind} ${site.module.key} ${site.position.function}`;

export function numberCalls(probes: readonly CompiledProbe[], specs: Iterable<TracepointSpec>): CompiledProbe[] {
  const isEnd = ({ collection }: CompiledProbe): boolean => collection.metadata?.callFrame !== undefined;
  const returning = new Set(probes.filter((probe) => isEnd(probe) && probe.entryProbe).map(calleeOf));
  const entered = new Set(probes.filter((probe) => isEnd(probe) && !probe.entryProbe).map(calleeOf));
  // An entry that is no longer traced may have numbered calls that are still open.
  const hasLostSites = [...specs].some(({ isDisabled, withdrawn }) => isDisabled || withdrawn);
  return probes.map((probe) => {
    if (!isEnd(probe)) return probe;
    const isPaired = probe.entryProbe ? hasLostSites || entered.has(calleeOf(probe)) : returning.has(calleeOf(probe));
    if (!isPaired) return probe;
    const program = withNumber(probe.program);
    const metadata = { ...probe.collection.metadata, callNumber: program.fields.length - 1 };
    return { ...probe, program, collection: { ...probe.collection, fields: program.fields, metadata } };
  });
}
