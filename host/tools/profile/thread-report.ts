// How each thread of a profile spent its time, and where it waited.

import { tableLines } from "../../command/table.js";
import { groupBy } from "../../model/memo.js";
import { durationText } from "../../model/time.js";
import { count } from "../../model/words.js";
import type { StackSum, StackSums } from "./samples.js";
import { percentOf, percentText, totalWeight } from "./shares.js";

const LONGEST_WAITS = 8;
const LEVELS_IN_A_LINE = 8;

interface Thread {
  readonly pid: number;
  readonly tid: number;
  readonly name: string | null;
}

/** Times are in nanoseconds. */
export interface ThreadReport extends Thread {
  readonly samples: number;
  readonly percent: number;
  readonly blocked: number;
  readonly preempted: number;
  readonly waits: number;
}

/** The waits of one thread at one stack. */
export interface WaitReport extends Thread {
  readonly state: "blocked" | "preempted" | "parked";
  readonly waits: number;
  readonly total: number;
  /** Innermost first. Empty where it was not seen. */
  readonly stack: readonly { function: string; file: string | null; line: number | null }[];
}

type Names = ReadonlyMap<number, string>;

const grouped = <T>(items: Iterable<T>, keyOf: (item: T) => unknown): T[][] => [...groupBy(items, keyOf).values()];
const totalCount = (sums: readonly StackSum[]): number => sums.reduce((sum, { count }) => sum + count, 0);
const totalTime = (reports: readonly WaitReport[]): number => reports.reduce((sum, { total }) => sum + total, 0);
const threadOf = ({ pid, tid }: StackSum, names: Names): Thread => ({ pid, tid, name: names.get(tid) ?? null });

/** The busiest first. */
export function threadReports({ samples, waits }: StackSums, names: Names): ThreadReport[] {
  const [whole, isWait] = [totalWeight(samples), new Set(waits)];
  return grouped([...samples, ...waits], ({ tid }) => tid)
    .map((sums) => {
      const [own, ownWaits] = [sums.filter((sum) => !isWait.has(sum)), sums.filter((sum) => isWait.has(sum))];
      return {
        ...threadOf(sums[0]!, names),
        samples: totalCount(own),
        percent: percentOf(totalWeight(own), whole),
        blocked: totalWeight(ownWaits.filter(({ isPreempted }) => !isPreempted)),
        preempted: totalWeight(ownWaits.filter(({ isPreempted }) => isPreempted)),
        waits: totalCount(ownWaits),
      };
    })
    .sort((a, b) => b.percent - a.percent || a.tid - b.tid);
}

/** The longest first. Where a thread is preempted says nothing of why, so those waits have one entry and no stack. */
export function waitReports(waits: readonly StackSum[], names: Names): WaitReport[] {
  const stackOf = ({ frames, isPreempted, hasStack }: StackSum): WaitReport["stack"] =>
    isPreempted || !hasStack
      ? []
      : frames.map(({ function: name, file = null, line = null }) => ({ function: name, file, line }));
  return grouped(waits, (sum) => JSON.stringify([sum.tid, sum.isPreempted, sum.isParked, stackOf(sum)]))
    .map((sums): WaitReport => {
      const first = sums[0]!;
      const state = first.isParked ? "parked" : first.isPreempted ? "preempted" : "blocked";
      const totals = { waits: totalCount(sums), total: totalWeight(sums) };
      return { ...threadOf(first, names), state, ...totals, stack: stackOf(first) };
    })
    .sort((a, b) => b.total - a.total);
}

/** Joins the waits that differ only in their threads. The longest first. */
function acrossThreads(reports: readonly WaitReport[]): (WaitReport & { threads: number })[] {
  return grouped(reports, ({ state, stack }) => JSON.stringify([state, stack]))
    .map((alike) => ({
      ...alike[0]!,
      waits: alike.reduce((sum, { waits }) => sum + waits, 0),
      total: totalTime(alike),
      threads: alike.length,
    }))
    .sort((a, b) => b.total - a.total);
}

export function threadLines(threads: readonly ThreadReport[]): string[] {
  const heading = ["SHARE", "SAMPLES", "BLOCKED", "PREEMPTED", "WAITS", "PID", "TID"];
  const rows = threads.map(({ percent, samples, blocked, preempted, waits, pid, tid, name }) => [
    ...[percentText(percent), String(samples), durationText(blocked), durationText(preempted)],
    ...[waits, pid, tid, name ?? ""].map(String),
  ]);
  return tableLines([[...heading, "NAME"], ...rows]);
}

const withoutStack = ({ state }: WaitReport): string =>
  state === "preempted" ? "(preempted: ready to run, but without a processor)" : "(blocked; the stack was not seen)";
const threadText = ({ tid, name }: WaitReport): string => (name === null ? String(tid) : `${tid} ${name}`);

export function longestWaitLines(reports: readonly WaitReport[]): string[] {
  const merged = acrossThreads(reports);
  const rows = merged.slice(0, LONGEST_WAITS).map((report) => {
    const names = report.stack.map((level) => level.function);
    const shown = [...names.slice(0, LEVELS_IN_A_LINE), ...(names.length > LEVELS_IN_A_LINE ? ["..."] : [])];
    const threads =
      report.state === "parked"
        ? "goroutines"
        : report.threads > 1
          ? count(report.threads, "thread")
          : threadText(report);
    return [durationText(report.total), String(report.waits), threads, shown.join(" < ") || withoutStack(report)];
  });
  const more = merged.length > LONGEST_WAITS ? [`and ${merged.length - LONGEST_WAITS} more; --waits shows all`] : [];
  return [...tableLines([["OFF CPU", "WAITS", "THREAD", "WHERE"], ...rows], 2), ...more];
}

export function waitLines(reports: readonly WaitReport[]): string[] {
  const timeOf = (some: readonly WaitReport[]): string => durationText(totalTime(some)).trimEnd();
  const linesOf = (report: WaitReport): string[] => [
    `  ${timeOf([report])} in ${count(report.waits, "wait")}${report.stack.length === 0 ? ` ${withoutStack(report)}` : ""}`,
    ...report.stack.map(
      (level) => `    ${level.function}${level.file === null ? "" : ` at ${level.file}:${level.line}`}`,
    ),
  ];
  const headingOf = (own: readonly WaitReport[]): string =>
    own[0]!.state === "parked"
      ? `goroutines of process ${own[0]!.pid}: ${timeOf(own)} parked`
      : `thread ${threadText(own[0]!)}: ${timeOf(own)} off the CPU`;
  return grouped(reports, ({ tid, state }) => `${tid} ${state === "parked"}`)
    .sort((a, b) => a[0]!.tid - b[0]!.tid)
    .flatMap((own) => ["", headingOf(own), ...own.flatMap(linesOf)])
    .slice(1);
}
