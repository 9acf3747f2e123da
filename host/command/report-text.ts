import { type Comparison, type FunctionReport, labelsOf } from "../analysis/report.js";
import { durationText } from "../model/time.js";
import { count } from "../model/words.js";
import { tableLines } from "./table.js";

const TIMES = ["total", "self", "p50", "p90", "p99", "max"] as const;
const COMPARED_TIMES = ["total", "self", "p50", "p99"] as const;
const UNKNOWN = "-";

const timeText = (time: number | null | undefined): string => (typeof time === "number" ? durationText(time) : UNKNOWN);

export function functionLines(reports: readonly FunctionReport[]): string[] {
  const times = reports.some(({ total }) => total !== null) ? TIMES : [];
  const labels = labelsOf(reports);
  const rows = reports.map((report, index) => [
    ...[report.calls, report.hits].map(String),
    ...times.map((key) => timeText(report[key])),
    labels[index]! + (report.incomplete > 0 ? ` (${report.incomplete} incomplete)` : ""),
  ]);
  return tableLines([["calls", "hits", ...times, "function"].map((name) => name.toUpperCase()), ...rows]);
}

function percentText(percent: number): string {
  return percent < 1 ? "<1%" : percent > 99 && percent < 100 ? ">99%" : `${Math.round(percent)}%`;
}

export function callerLines(reports: readonly FunctionReport[]): string[] {
  const labels = labelsOf(reports);
  return reports.flatMap(({ calls, hits, total, callers = [] }, index) => {
    const rows = callers.map((caller) => [
      ...[String(caller.calls), percentText(caller.percent)],
      ...(total === null ? [] : [timeText(caller.total)]),
      caller.function ?? "(unknown)",
    ]);
    const heading = `${labels[index]}: ${calls > 0 ? count(calls, "call") : count(hits, "hit")}`;
    return [...(index > 0 ? [""] : []), heading, ...tableLines(rows).map((line) => `  ${line}`)];
  });
}

function changeText(before: number | null | undefined, after: number | null | undefined): string {
  if (!before || typeof after !== "number") return "";
  const percent = Math.round((100 * (after - before)) / before);
  return `${percent > 0 ? "+" : ""}${percent}%`;
}

export function comparisonLines(comparisons: readonly Comparison[]): string[] {
  const rows = comparisons.flatMap(({ function: name, old, new: now }) => {
    const counted = old?.calls || now?.calls ? "calls" : "hits";
    const [before, after] = [old?.[counted] ?? 0, now?.[counted] ?? 0];
    const times = COMPARED_TIMES.filter((key) => typeof (old?.[key] ?? now?.[key]) === "number");
    return [
      [counted, String(before), String(after), changeText(before, after), name],
      ...times.map((key) => [key, timeText(old?.[key]), timeText(now?.[key]), changeText(old?.[key], now?.[key]), ""]),
    ];
  });
  return tableLines([["", "OLD", "NEW", "CHANGE", "FUNCTION"], ...rows]);
}
