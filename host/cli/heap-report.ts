import type { Ledger } from "../analysis/heap/ledger.js";
import { compareStacks, reportStacks } from "../analysis/heap/report.js";
import { surveyHeap } from "../analysis/heap/survey.js";
import { errors } from "../heap/errors.js";
import type { TraceFile } from "../trace/trace-file.js";
import { heapComparisonLines, heapLines } from "./heap-text.js";
import { printJson, printLines, say } from "./streams.js";

interface Flags {
  readonly json?: boolean;
}

export function ledgerOf(file: TraceFile): Ledger {
  const { ledger } = surveyHeap(file);
  if (ledger.paths.all.some(({ uncertainAllocations }) => uncertainAllocations > 0)) {
    say("records are missing, so blocks from before the last gap count as uncertain, and not as live");
  }
  return ledger;
}

export async function reportHeap(file: TraceFile, { json }: Flags): Promise<void> {
  const ledger = ledgerOf(file);
  await (json ? printJson(reportStacks(ledger)) : printLines(heapLines(ledger)));
}

export async function compareHeaps([before, after]: readonly Ledger[], { json }: Flags): Promise<void> {
  if (!before || !after) throw errors.comparedWithOther();
  const comparisons = compareStacks(before, after);
  await (json ? printJson(comparisons) : printLines(heapComparisonLines(comparisons)));
}
