// `report`, for a profile.

import { Calls } from "../../analysis/calls.js";
import { type FunctionReport, reportFunctions } from "../../analysis/report.js";
import { functionLines } from "../../command/report-text.js";
import { printJson, printLines, say } from "../../command/streams.js";
import { durationText } from "../../model/time.js";
import { count } from "../../model/words.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { errors } from "./errors.js";
import { isIdleScheduler, recordsParking, sumParkings } from "./goroutine-waits.js";
import { hasTracepoints, sampledEventOf, type StackSum, type StackSums, sumStacks } from "./samples.js";
import {
  callerLines,
  changeLines,
  compareShares,
  type FunctionShare,
  functionShares,
  lineShares,
  percentOf,
  shareLines,
  type SortKey,
  sourceLines,
  totalWeight,
  treeLines,
  treeShares,
} from "./shares.js";
import { longestWaitLines, threadLines, threadReports, waitLines, waitReports } from "./thread-report.js";

export interface ProfileFlags {
  readonly json?: boolean;
  readonly tree?: boolean;
  readonly depth?: number;
  readonly callers?: boolean;
  readonly lines?: boolean;
  readonly waits?: boolean;
  readonly threads?: boolean;
  readonly tid?: number;
  readonly sort?: SortKey;
  readonly minPercent?: number;
  readonly minDuration?: number;
  readonly calls?: boolean;
}

const FOR_PROFILES = ["lines", "waits", "threads", "tid", "sort", "minPercent"] as const;
const FOR_CALLS = ["minDuration"] as const;

/** Tables leave out what has less. */
const MIN_PERCENT = 0.5;
/** Less than this of something missing is not worth a word. */
const NOTABLE_PERCENT = 2;
const NOTABLE_NS = 20e6;

function sumsOf(file: TraceFile, { tid }: ProfileFlags): StackSums {
  const all = sumStacks(file);
  if (tid === undefined) return all;
  const [samples, waits] = [all.samples, all.waits].map((sums) => sums.filter((sum) => sum.tid === tid));
  if (samples!.length + waits!.length > 0) return { samples: samples!, waits: waits! };
  throw errors.noThread(tid);
}

function heading(file: TraceFile, { samples }: StackSums): string {
  const event = sampledEventOf(file.catalogue)!;
  const weight = totalWeight(samples);
  const amount = /^\w+-clock/.test(event) ? `${durationText(weight).trimEnd()} on a CPU` : count(weight, "event");
  const taken = samples.reduce((sum, each) => sum + each.count, 0);
  return `${count(taken, "sample")} of ${event}: ${amount}`;
}

/** Nobody misses the code that calls `main`. */
const lacksCallers = ({ isCut, hasStack, frames }: StackSum): boolean =>
  isCut && hasStack && !frames.some((frame) => frame.function === "main");

function tellOfGaps({ catalogue }: TraceFile, { samples }: StackSums): void {
  const cut = percentOf(totalWeight(samples.filter(lacksCallers)), totalWeight(samples));
  if (cut >= NOTABLE_PERCENT) {
    say(`${Math.round(cut)}% of the stacks lack their outermost callers, whose CHILDREN are too low`, [
      "they are deeper than `profile --stack-size`, or pass through code that has no unwind data",
    ]);
  }
  const { unsampled = 0, total = 0 } = catalogue.processorTime ?? {};
  const hidden = percentOf(unsampled, total);
  if (hidden >= NOTABLE_PERCENT && unsampled >= NOTABLE_NS) {
    const hints = ["a thread that runs for less than the time between two samples has none; --frequency shortens that"];
    if (sampledEventOf(catalogue)!.endsWith(":u"))
      hints.unshift("only user mode was sampled, and no system call or page fault");
    say(
      `a further ${durationText(unsampled).trimEnd()}, ${Math.round(hidden)}% of all time on a CPU, has no samples`,
      hints,
    );
  }
}

/** As JSON, or else as the lines that `linesOf` makes of those that are large enough. */
async function show<T>(
  rows: readonly T[],
  sizeOf: (row: T) => number,
  linesOf: (rows: readonly T[]) => string[],
  { json, minPercent = json ? 0 : MIN_PERCENT }: ProfileFlags,
): Promise<void> {
  const shown = rows.filter((row) => sizeOf(row) >= minPercent);
  if (json) return printJson(shown);
  const others = rows.length - shown.length;
  if (shown.length > 0) await printLines(linesOf(shown));
  if (others > 0) await printLines([`and ${others} under ${minPercent}%; --min-percent 0 shows all`]);
}

async function showShares({ samples }: StackSums, flags: ProfileFlags): Promise<void> {
  const { lines, callers, tree, depth = Infinity, sort = lines ? "self" : "children" } = flags;
  const size = (share: FunctionShare): number => (sort === "self" && !tree ? share.selfPercent : share.percent);
  if (lines) return show(lineShares(samples, sort), size, sourceLines, flags);
  if (!tree) return show(functionShares(samples, sort, callers), size, callers ? callerLines : shareLines, flags);
  const shallow = treeShares(samples).filter((share) => share.depth < depth);
  return show(shallow, size, treeLines, flags);
}

/** A function that is both sampled and traced has one object, with the members of both. */
function withCalls(shares: readonly FunctionShare[], calls: readonly FunctionReport[]): object[] {
  const rest = new Set(calls);
  const byName = new Map(calls.map((report) => [report.function, report]));
  const merged = shares.map((share) => {
    const report = byName.get(share.function);
    return report && rest.delete(report) ? { ...report, ...share } : share;
  });
  return [...merged, ...[...rest].map((report) => ({ ...report, samples: 0, selfSamples: 0 }))];
}

/** Whether `report` is to show its samples. Refuses flags that it has no use for. */
export function readsAsProfile(file: TraceFile, flags: ProfileFlags): boolean {
  const isProfile = sampledEventOf(file.catalogue) !== undefined && !flags.calls;
  const [needless] = (isProfile ? FOR_CALLS : FOR_PROFILES).filter((name) => flags[name] !== undefined);
  if (needless === undefined) return isProfile;
  const flag = `--${needless.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`)}`;
  throw isProfile ? errors.forCalls(flag) : errors.forProfiles(flag);
}

/** The idling of Go's scheduler says nothing of what its goroutines wait for. */
function tellingWaits(file: TraceFile, { waits }: StackSums, { tid }: ProfileFlags): StackSum[] {
  const telling = waits.filter((sum) => !isIdleScheduler(sum));
  if (telling.length < waits.length && !recordsParking(file))
    say("the waits of Go's idle threads are left out", ["`profile --goroutines` records where goroutines wait"]);
  return tid === undefined ? [...sumParkings(file), ...telling] : telling;
}

export async function reportProfile(file: TraceFile, flags: ProfileFlags): Promise<void> {
  const sums = sumsOf(file, flags);
  const { json } = flags;
  const names = file.catalogue.threadNames;
  if (flags.threads) {
    const threads = threadReports(sums, names);
    return json ? printJson(threads) : printLines(threadLines(threads));
  }
  if (flags.waits) {
    const waits = waitReports(tellingWaits(file, sums, flags), names);
    if (waits.length === 0) say("the profile has no waits");
    return json ? printJson(waits) : printLines(waitLines(waits));
  }
  if (!json) await printLines([heading(file, sums), ...(sums.samples.length > 0 ? [""] : [])]);
  const isOverview = !(flags.tree || flags.callers || flags.lines);
  const calls =
    isOverview && flags.tid === undefined && hasTracepoints(file.catalogue) ? reportFunctions(new Calls(file)) : [];
  if (json && calls.length > 0)
    await printJson(withCalls(functionShares(sums.samples, flags.sort ?? "children"), calls));
  else await showShares(sums, flags);
  if (isOverview && !json) {
    const waits = waitReports(tellingWaits(file, sums, flags), names);
    if (waits.length > 0) await printLines(["", ...longestWaitLines(waits)]);
    if (calls.length > 0) await printLines(["", ...functionLines(calls)]);
  }
  tellOfGaps(file, sums);
}

export function sharesToCompare(file: TraceFile, flags: ProfileFlags): FunctionShare[] {
  return functionShares(sumsOf(file, flags).samples, "self");
}

export async function compareProfiles([before, after]: readonly FunctionShare[][], flags: ProfileFlags): Promise<void> {
  if (!before || !after) throw errors.comparedWithOther();
  if (flags.lines ?? flags.waits ?? flags.threads) throw errors.comparedByFunction();
  const changes = compareShares(before, after);
  await show(changes, (it) => Math.max(it.old?.percent ?? 0, it.new?.percent ?? 0), changeLines, flags);
}
