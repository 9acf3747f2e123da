import { CallPaths } from "../../analysis/call-paths.js";
import { Calls } from "../../analysis/calls.js";
import { errors } from "../../analysis/errors.js";
import { compareReports, type FunctionReport, reportFunctions } from "../../analysis/report.js";
import { Selection } from "../../analysis/selection.js";
import { treeByThread } from "../../analysis/tree-by-thread.js";
import type { TreeOptions } from "../../analysis/tree.js";
import { callerLines, comparisonLines, functionLines } from "../../command/report-text.js";
import { print, printJson, printLines, say } from "../../command/streams.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { compareHeaps, heapTotalsOf, reportHeap } from "../../tools/heap/report.js";
import type { HeapTotals } from "../../tools/heap/totals.js";
import {
  compareProfiles,
  type ProfileFlags,
  readsAsProfile,
  reportProfile,
  sharesToCompare,
} from "../../tools/profile/report.js";
import type { FunctionShare } from "../../tools/profile/shares.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { type ReaderFlags, warnOfLosses, withTrace } from "./open-trace.js";

type Flags = ReaderFlags & TreeOptions & ProfileFlags;

function reportsOf(file: TraceFile, { callers }: Flags): FunctionReport[] {
  const calls = new Calls(file);
  if (!callers) return reportFunctions(calls);
  const paths = new CallPaths(calls, new Selection(file));
  calls.visitAll(paths);
  return reportFunctions(calls, paths.table);
}

function adviseOn(reports: readonly FunctionReport[]): void {
  if (reports.length === 0) say("the trace has no snapshots");
  else if (reports.every(({ callers }) => callers?.every((caller) => caller.function === null))) {
    say("the trace does not tell who called", ["record with `collect $caller` or `collect $stack`"]);
  }
}

async function reportOne(file: TraceFile, flags: Flags): Promise<void> {
  if (readsAsProfile(file, flags)) return reportProfile(file, flags);
  if (flags.tree) return void (await print(treeByThread(new Calls(file), flags), (lines) => lines));
  if (isHeapTrace(file) && !flags.callers) return reportHeap(file, flags);
  const reports = reportsOf(file, flags);
  await (flags.json ? printJson(reports) : printLines(flags.callers ? callerLines(reports) : functionLines(reports)));
  adviseOn(reports);
}

export async function run(path: string, newPath: string | undefined, flags: Flags): Promise<void> {
  if (!flags.tree && (flags.depth ?? flags.minDuration) !== undefined) throw errors.limitWithoutTree();
  if (newPath !== undefined && (flags.tree || flags.callers)) throw errors.comparesTablesOnly();
  const reports: FunctionReport[][] = [];
  const profiles: FunctionShare[][] = [];
  const heaps: HeapTotals[] = [];
  for (const each of newPath === undefined ? [path] : [path, newPath]) {
    await withTrace(each, flags, async (file) => {
      if (newPath === undefined) await reportOne(file, flags);
      else if (readsAsProfile(file, flags)) profiles.push(sharesToCompare(file, flags));
      else if (isHeapTrace(file)) heaps.push(heapTotalsOf(file));
      else reports.push(reportsOf(file, flags));
      warnOfLosses(each, file);
    });
  }
  if (newPath === undefined) return;
  if (heaps.length > 0) return compareHeaps(heaps, flags);
  if (profiles.length > 0) return compareProfiles(profiles, flags);
  const comparisons = compareReports(reports[0]!, reports[1]!);
  await (flags.json ? printJson(comparisons) : printLines(comparisonLines(comparisons)));
}
