// Counts the hits that gave no snapshot, from what the program has counted and what the host has.

import type { TracepointSpec } from "../../compile/language/tracepoint.js";
import type { Tracepoints } from "../../compile/tracepoints.js";
import { DISCARDS, NATIVE, SPECULATION, WRITER } from "../../generated/layout.js";
import type { CallRules } from "../../model/plan.js";
import { WORD } from "../../model/record-layout.js";
import type { Misses } from "../../trace/notes.js";
import { unsampledHits } from "../adaptive-sampling.js";
import { CELL, type SharedBuffer } from "./shared-buffer.js";

type ScriptRule = "hasCallback" | "holdsFor" | "isEmitted";

/** What counting needs to know of a run's tracepoints, as plain data. */
export interface CountingRules {
  readonly specs: readonly (Pick<TracepointSpec, "every" | "limit" | "withdrawn" | ScriptRule> & {
    hasCondition: boolean;
  })[];
  readonly within: CallRules | undefined;
}

/** The hits of one tracepoint that reached the host, and that its present writer has not written. */
export interface HostCounts {
  readonly lost: number;
  /** Those of `lost` that an agent script did not take. */
  readonly unhandled?: number;
  /** In no call that matches `--within`, or handled by an agent script. */
  readonly outside: number;
  /** Written by a host that has since died. */
  readonly written: number;
}

export function countingRulesOf({ specs, within }: Tracepoints): CountingRules {
  const counted = specs.map(({ every, limit, withdrawn, condition, program, hasCallback, holdsFor, isEmitted }) => {
    const hasCondition = (condition ?? program?.condition) !== undefined;
    return { every, limit, withdrawn, hasCondition, hasCallback, holdsFor, isEmitted };
  });
  return { specs: counted, within };
}

/** As the program has counted them, by tracepoint. */
export function readMisses(buffer: SharedBuffer, { specs, within }: CountingRules): Misses[] {
  return specs.map(({ every = 1 }, index) => {
    const [passed, lost] = [buffer.counter(index + 1, "passed"), buffer.counter(index + 1, "lost")];
    const skipped = passed - Math.ceil(passed / every);
    const undecided = buffer.counter(index + 1, "undecided");
    const overwritten = buffer.counter(index + 1, "overwritten");
    // Under --within, what the tail holds may be far older than a record that was written over unread.
    return within ? { lost: lost + overwritten, skipped, undecided } : { lost, skipped, undecided, overwritten };
  });
}

/** By tracepoint: the hits that threads have discarded, as being in no call that matches. */
function readDiscards({ layout, cells, words }: SharedBuffer, { entry }: CallRules): number[] {
  const totals = new Array<number>(NATIVE.SPECULATED_TRACEPOINTS).fill(0);
  for (let writer = 0; writer < layout.writerCount; writer++) {
    if (cells[(layout.writers + writer * WRITER.size + WRITER.owner) / CELL] === 0) continue;
    const first = layout.speculations! + writer * SPECULATION.size + SPECULATION.discards + DISCARDS.total;
    for (let slot = 0; slot < totals.length; slot++)
      totals[slot]! += Number(words[(first + slot * DISCARDS.size) / WORD]);
  }
  totals[entry] = totals[0]!;
  return totals;
}

/** `counts` has a profile's tracepoints too, after those of `rules`. */
export function totalMisses(
  buffer: SharedBuffer,
  rules: CountingRules,
  inProgram: readonly Misses[],
  counts: readonly HostCounts[],
): Misses[] {
  const discards = rules.within ? readDiscards(buffer, rules.within) : [];
  return counts.map(({ lost: lostInHost, unhandled, outside, written }, index) => {
    const { lost = 0, skipped = 0, undecided = 0, overwritten = 0 } = inProgram[index] ?? {};
    const spec = rules.specs[index];
    // Most of its records are of calls that fail its condition, and so are no hits.
    const isExit = index + 1 === rules.within?.exit;
    const unsampled = spec ? unsampledHits(buffer, index + 1) : 0;
    return {
      lost: lost + lostInHost,
      ...(unhandled && { unhandled }),
      skipped: skipped + (isExit ? 0 : outside + (discards[index + 1] ?? 0)) + (spec?.hasCondition ? 0 : unsampled),
      undecided,
      ...(overwritten + written > 0 && { overwritten: overwritten + written }),
      ...(unsampled > 0 && { unsampled }),
      ...(spec?.withdrawn && { withdrawn: spec.withdrawn }),
    };
  });
}
