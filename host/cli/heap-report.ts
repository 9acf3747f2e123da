import { reportStacks } from "../analysis/heap/report.js";
import { surveyHeap } from "../analysis/heap/survey.js";
import type { TraceFile } from "../trace/trace-file.js";
import { heapLines } from "./heap-text.js";
import { printJson, printLines, say } from "./streams.js";

export async function reportHeap(file: TraceFile, { json }: { readonly json?: boolean }): Promise<void> {
  const { ledger } = surveyHeap(file);
  await (json ? printJson(reportStacks(ledger)) : printLines(heapLines(ledger)));
  if (ledger.paths.all.some(({ uncertainAllocations }) => uncertainAllocations > 0)) {
    say("records are missing, so blocks from before the last gap count as uncertain, and not as live", [
      "record with --on-full wait, which loses none",
    ]);
  }
}
