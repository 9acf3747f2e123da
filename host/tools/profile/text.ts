// A profile, in words and tables.

import { TextTable } from "../../command/table.js";
import { durationText } from "../../model/time.js";
import { count } from "../../model/words.js";
import type { CallerShare, FunctionShare, LineShare, ShareChange } from "./shares.js";
import { acrossThreads, byThread, type ThreadReport, type WaitReport } from "./thread-report.js";

const LONGEST_WAITS = 8;
const LEVELS_IN_A_LINE = 8;
/** Deeper levels of a tree give their depth as a number. */
const DEEPEST_INDENT = 40;

const percentText = (percent: number): string => `${percent.toFixed(2)}%`;
const nameOf = (share: FunctionShare): string => `${share.function}${share.inlined ? " (inlined)" : ""}`;
const figuresOf = (share: FunctionShare): string[] => [
  percentText(share.percent),
  percentText(share.selfPercent),
  String(share.samples),
];
const FIGURES = ["CHILDREN", "SELF", "SAMPLES"];

/** The first `figures` columns are numbers. */
function tableOf(figures: number, rows: readonly (readonly string[])[]): string[] {
  return new TextTable((column) => column < figures).lines(rows);
}

export function shareLines(shares: readonly FunctionShare[]): string[] {
  const rows = shares.map((share) => [...figuresOf(share), share.module ?? "", nameOf(share)]);
  return tableOf(FIGURES.length, [[...FIGURES, "MODULE", "FUNCTION"], ...rows]);
}

export function sourceLines(shares: readonly LineShare[]): string[] {
  const placeOf = ({ file, line, module }: LineShare): string => (file === null ? (module ?? "") : `${file}:${line}`);
  const rows = shares.map((share) => [...figuresOf(share), placeOf(share), nameOf(share)]);
  return tableOf(FIGURES.length, [[...FIGURES, "LINE", "FUNCTION"], ...rows]);
}

export function treeLines(shares: readonly (FunctionShare & { depth: number })[]): string[] {
  const indent = (depth: number): string =>
    "  ".repeat(Math.min(depth, DEEPEST_INDENT)) + (depth > DEEPEST_INDENT ? `[${depth}] ` : "");
  const rows = shares.map((share) => [...figuresOf(share), indent(share.depth) + nameOf(share)]);
  return tableOf(FIGURES.length, [[...FIGURES, "FUNCTION"], ...rows]);
}

export function callerLines(shares: readonly (FunctionShare & { callers?: readonly CallerShare[] })[]): string[] {
  return shares.flatMap((share, index) => {
    const rows = (share.callers ?? []).map((caller) => [
      percentText(caller.percent),
      String(caller.samples),
      caller.function ?? "(the stack ends)",
    ]);
    const heading = `${nameOf(share)}: ${count(share.samples, "sample")}, ${percentText(share.percent)}`;
    return [...(index > 0 ? [""] : []), heading, ...tableOf(2, rows).map((line) => `  ${line}`)];
  });
}

export function changeLines(changes: readonly ShareChange[]): string[] {
  const figures = (change: ShareChange, key: "selfPercent" | "percent"): string[] => {
    const [before, after] = [change.old?.[key] ?? 0, change.new?.[key] ?? 0];
    return [percentText(before), percentText(after), `${after < before ? "" : "+"}${(after - before).toFixed(2)}`];
  };
  const heading = ["OLD SELF", "NEW", "CHANGE", "OLD CHILDREN", "NEW", "CHANGE"];
  const rows = changes.map((change) => [
    ...figures(change, "selfPercent"),
    ...figures(change, "percent"),
    change.function,
  ]);
  return tableOf(heading.length, [[...heading, "FUNCTION"], ...rows]);
}

export function threadLines(threads: readonly ThreadReport[]): string[] {
  const heading = ["SHARE", "SAMPLES", "BLOCKED", "PREEMPTED", "WAITS", "PID", "TID"];
  const rows = threads.map(({ percent, samples, blocked, preempted, waits, pid, tid, name }) => [
    ...[percentText(percent), String(samples), durationText(blocked), durationText(preempted)],
    ...[waits, pid, tid, name ?? ""].map(String),
  ]);
  return tableOf(heading.length, [[...heading, "NAME"], ...rows]);
}

const withoutStack = ({ state }: WaitReport): string =>
  state === "preempted" ? "(preempted: ready to run, but without a processor)" : "(blocked; the stack was not seen)";
const threadText = ({ tid, name }: WaitReport): string => (name === null ? String(tid) : `${tid} ${name}`);

export function longestWaitLines(reports: readonly WaitReport[]): string[] {
  const merged = acrossThreads(reports);
  const rows = merged.slice(0, LONGEST_WAITS).map((report) => {
    const names = report.stack.map((level) => level.function);
    const shown = [...names.slice(0, LEVELS_IN_A_LINE), ...(names.length > LEVELS_IN_A_LINE ? ["..."] : [])];
    const threads = report.threads > 1 ? count(report.threads, "thread") : threadText(report);
    return [durationText(report.total), String(report.waits), threads, shown.join(" < ") || withoutStack(report)];
  });
  const more = merged.length > LONGEST_WAITS ? [`and ${merged.length - LONGEST_WAITS} more; --waits shows all`] : [];
  return [...tableOf(2, [["OFF CPU", "WAITS", "THREAD", "WHERE"], ...rows]), ...more];
}

export function waitLines(reports: readonly WaitReport[]): string[] {
  return byThread(reports).flatMap((own, index) => [
    ...(index > 0 ? [""] : []),
    `thread ${threadText(own[0]!)}: ${durationText(own.reduce((sum, { total }) => sum + total, 0)).trimEnd()} off the CPU`,
    ...own.flatMap((report) => [
      `  ${durationText(report.total).trimEnd()} in ${count(report.waits, "wait")}${report.stack.length === 0 ? ` ${withoutStack(report)}` : ""}`,
      ...report.stack.map(
        (level) => `    ${level.function}${level.file === null ? "" : ` at ${level.file}:${level.line}`}`,
      ),
    ]),
  ]);
}
