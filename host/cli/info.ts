import { count } from "../model/words.js";
import type { TraceInfo } from "../trace/info.js";
import { type ReaderFlags, withTrace } from "./reading.js";
import { countMissing, STOP_WORDS } from "./stop-words.js";
import { printJson, printLines } from "./streams.js";
import { describeSite } from "./sites.js";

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

export async function run(path: string, flags: ReaderFlags & { readonly json?: boolean }): Promise<void> {
  await withTrace(
    path,
    (file) => (flags.json ? printJson([file.info()]) : printLines(describeRun(file.info()))),
    flags,
  );
}
