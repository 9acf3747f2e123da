// What the run was, and what its trace lacks.

import type { Overview, TracepointSummary } from "../host/ui/view/protocol.js";
import { byId, element, showText } from "./dom.js";
import { applyFilter } from "./filter.js";
import { counted, durationText, grouped } from "./format.js";
import { overview, state, update, watch } from "./state.js";

const DAMAGES_NAMED = 3;

function warningsOf({ lost, overwritten, isHeap, isUnfinished }: Overview, damage: readonly string[]): string {
  const more = damage.length > DAMAGES_NAMED ? `; and ${counted(damage.length - DAMAGES_NAMED, "more fault")}` : "";
  return [
    isUnfinished && "So far, the trace ends before its run did. If the run is going on, this page follows it.",
    lost > 0 && `The run lost ${counted(lost, "snapshot")}; the timeline shows when, in red.`,
    overwritten > 0 && `It kept only its newest snapshots, and overwrote ${grouped(overwritten)}.`,
    damage.length > 0 && `This trace is not whole: ${damage.slice(0, DAMAGES_NAMED).join("; ")}${more}.`,
    isHeap &&
      lost + overwritten + damage.length > 0 &&
      "Where records are missing, the heap's bytes may be too high or too low.",
  ]
    .filter(Boolean)
    .join(" ");
}

function tracepointRow({ number, spec, sites, hits, frames, lost }: TracepointSummary): HTMLElement {
  const onclick = (): void => void applyFilter(`$tracepoint == ${number}`).then(() => update({ tab: "snapshots" }));
  return element(
    "tr",
    {},
    element("td", {}, String(number)),
    element("td", {}, element("button", { className: "link", title: "Show only its snapshots", onclick }, spec)),
    ...[sites, hits, frames].map((count) => element("td", {}, grouped(count))),
    element("td", lost > 0 ? "lost" : "", grouped(lost)),
  );
}

function showRun({ file, command, host, started, duration, stop, tracepoints }: Overview): void {
  document.title = `${file} · tracepin`;
  byId("file").textContent = file;
  Object.assign(byId("summary"), { textContent: `${durationText(duration)} of ${command}`, title: command });
  const headings = ["#", "Tracepoint", "Sites", "Hits", "Snapshots", "Lost"].map((text) => element("th", {}, text));
  byId("tracepoints").replaceChildren(
    element("p", "", element("code", "", command), ` on ${host}`),
    element("p", "quiet", `Began ${started}, and lasted ${durationText(duration)}: ${stop}.`),
    element("table", {}, element("tr", {}, ...headings), ...tracepoints.map(tracepointRow)),
  );
}

export function startSummary(): void {
  watch(["overview"], () => showRun(overview()));
  watch(["overview", "outline"], () => showText(byId("warnings"), warningsOf(overview(), state.outline?.damage ?? [])));
}
