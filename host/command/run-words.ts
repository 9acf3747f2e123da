// A run, in words.

import { NS_A_SECOND } from "../model/time.js";
import { count } from "../model/words.js";
import type { SiteInfo, TraceInfo, TracepointInfo } from "../trace/info.js";
import type { StopReason } from "../trace/notes.js";
import { say, warn } from "./streams.js";

export const STOP_WORDS: Record<StopReason, string> = {
  exited: "the program ended",
  exec: "the process became another program by exec",
  duration: "the time was up",
  limit: "a tracepoint reached its limit",
  interrupted: "the run was stopped",
  "max-size": "the trace reached --max-size",
  "buffer-full": "the buffer filled",
  seccomp: "the program was about to install a seccomp filter that forbids a call which tracing needs",
  failed: "tracepin failed",
  killed: "tracepin was killed",
  cut: "the trace is cut short",
  running: "the run was still going",
};

type Site = Omit<SiteInfo, "method"> & { readonly method: string | null };

export function describeSite({ address, function: name, file, line, module, method, reason }: Site): string {
  const place = file === null ? `in ${module}` : `at ${file}:${line}`;
  return `${address} ${name ?? "??"} ${place}: ${method ?? "cannot be patched"} (${reason})`;
}

const PROFILE_NOUNS = [
  [/^profile:waits$/, "wait"],
  [/^profile:[\w-]+(:[uk])?$/, "sample"],
] as const;

const inSeconds = (nanoseconds: number): string => `${(nanoseconds / NS_A_SECOND).toFixed(3)} s`;

export function countMissing({ lost, overwritten }: Pick<TraceInfo, "lost" | "overwritten">): string {
  return `${lost} lost${overwritten > 0 ? `, ${overwritten} overwritten` : ""}`;
}

/** What --max-overhead did to a tracepoint, if anything. */
function describeSampling({ hits, frames, unsampled, withdrawn }: TracepointInfo): string[] {
  const ratio = frames > 0 && hits > unsampled ? `, to keep 1 hit in ${(hits / frames).toFixed(1)}` : "";
  const removal = `${count(withdrawn, "site")} taken out, too hot for --max-overhead even to count`;
  return [
    ...(unsampled > 0 ? [`sampled down by --max-overhead${ratio}: ${unsampled} went by unexamined`] : []),
    ...(withdrawn > 0 ? [`${removal}: later hits there are in none of these figures`] : []),
  ];
}

export const processesText = (pids: readonly number[], host?: string): string =>
  `${pids.length > 1 ? "processes" : "process"} ${pids.join(", ")}${host === undefined ? "" : ` on ${host}`}`;

export function describeSites(sites: readonly SiteInfo[]): string {
  const traps = sites.filter((site) => site.method === "trap").length;
  return `${count(sites.length, "site")} (${count(sites.length - traps, "jump")}, ${count(traps, "trap")})`;
}

/** What became of a tracepoint that is not enabled. */
export const whyOff = ({ deleted }: Pick<TracepointInfo, "deleted">): string => (deleted ? "deleted" : "disabled");

export function* describeRun(info: TraceInfo, outcome = STOP_WORDS[info.stop]): Generator<string> {
  for (const { pid, command } of info.processes) yield `process ${pid} on ${info.host}: ${command.join(" ")}`;
  yield `began ${info.started}, and lasted ${inSeconds(info.duration)}: ${outcome}`;
  yield `${count(info.frames, "snapshot")}, ${countMissing(info)}`;
  for (const damage of info.damage) yield `damage: ${damage}`;
  for (const tracepoint of info.tracepoints) {
    const { number, spec, enabled, hits, frames, undecided, sites } = tracepoint;
    const doubt = undecided > 0 ? `; the condition could not be evaluated ${count(undecided, "time")}` : "";
    yield "";
    yield `tracepoint ${number}${enabled ? "" : ` (${whyOff(tracepoint)})`}: ${spec}`;
    const kept = PROFILE_NOUNS.find(([pattern]) => pattern.test(spec))?.[1];
    const amounts = kept ? count(frames, kept) : `${count(hits, "hit")}, ${count(frames, "snapshot")}`;
    yield `  ${amounts}, ${countMissing(tracepoint)}${doubt}`;
    for (const line of describeSampling(tracepoint)) yield `  ${line}`;
    for (const site of sites) {
      const removal = site.withdrawnAt === undefined ? "" : `; taken out after ${inSeconds(site.withdrawnAt)}`;
      yield `  ${describeSite(site)}${removal}`;
    }
  }
  if (info.variables.length > 0) yield "";
  for (const { name, initial, value } of info.variables) yield `$${name} = ${value ?? "<unknown>"}, from ${initial}`;
}

export function summarize(info: TraceInfo, { output, onFull }: { output?: string; onFull?: string }): void {
  const mends = [onFull !== "wait" && "--on-full wait loses none", "a larger --buffer-size takes longer bursts"];
  // A script's losses have warnings of their own.
  const unhandled = info.tracepoints.reduce((sum, tracepoint) => sum + (tracepoint.unhandled ?? 0), 0);
  const where = output === undefined ? "" : ` in ${output}`;
  say(`recorded ${count(info.frames, "snapshot")}${where}, ${countMissing(info)}: ${STOP_WORDS[info.stop]}`, [
    ...(info.lost > unhandled ? [`the buffer was full: ${mends.filter(Boolean).join(", and ")}`] : []),
    ...(info.stop === "exec" ? ["--follow-forks follows it into the next program"] : []),
  ]);
  for (const tracepoint of info.tracepoints)
    for (const line of describeSampling(tracepoint)) warn(`tracepoint ${tracepoint.number}: ${line}`);
  for (const { number, undecided } of info.tracepoints.filter((tracepoint) => tracepoint.undecided > 0)) {
    warn(`the condition of tracepoint ${number} could not be evaluated ${count(undecided, "time")}`);
  }
}
