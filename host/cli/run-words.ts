// A run, in words.

import { count } from "../model/words.js";
import type { SiteInfo, TraceInfo } from "../trace/info.js";
import { describeSite } from "./sites.js";
import { STOP_WORDS } from "./stop-words.js";
import { say, warn } from "./streams.js";

function countMissing({ lost, overwritten }: Pick<TraceInfo, "lost" | "overwritten">): string {
  return `${lost} lost${overwritten > 0 ? `, ${overwritten} overwritten` : ""}`;
}

export function describeSites(sites: readonly SiteInfo[]): string {
  const traps = sites.filter((site) => site.method === "trap").length;
  return `${count(sites.length, "site")} (${count(sites.length - traps, "jump")}, ${count(traps, "trap")})`;
}

export function* describeRun(info: TraceInfo, outcome = STOP_WORDS[info.stop]): Generator<string> {
  for (const { pid, command } of info.processes) yield `process ${pid} on ${info.host}: ${command.join(" ")}`;
  yield `began ${info.started}, and lasted ${(info.duration / 1e9).toFixed(3)} s: ${outcome}`;
  yield `${count(info.frames, "snapshot")}, ${countMissing(info)}`;
  for (const tracepoint of info.tracepoints) {
    const { number, spec, enabled, hits, frames, undecided, sites } = tracepoint;
    const doubt = undecided > 0 ? `; the condition could not be evaluated ${count(undecided, "time")}` : "";
    yield "";
    yield `tracepoint ${number}${enabled ? "" : " (disabled)"}: ${spec}`;
    yield `  ${count(hits, "hit")}, ${count(frames, "snapshot")}, ${countMissing(tracepoint)}${doubt}`;
    for (const site of sites) yield `  ${describeSite(site)}`;
  }
  if (info.variables.length > 0) yield "";
  for (const { name, initial, value } of info.variables) yield `$${name} = ${value ?? "<unknown>"}, from ${initial}`;
}

export function summarize(info: TraceInfo, { output, onFull }: { output?: string; onFull?: string }): void {
  const mends = [onFull !== "wait" && "--on-full wait loses none", "a larger --buffer-size takes longer bursts"];
  const where = output === undefined ? "" : ` in ${output}`;
  say(
    `recorded ${count(info.frames, "snapshot")}${where}, ${countMissing(info)}: ${STOP_WORDS[info.stop]}`,
    info.lost > 0 ? [`the buffer was full: ${mends.filter(Boolean).join(", and ")}`] : [],
  );
  for (const { number, undecided } of info.tracepoints.filter((tracepoint) => tracepoint.undecided > 0)) {
    warn(`the condition of tracepoint ${number} could not be evaluated ${count(undecided, "time")}`);
  }
}
