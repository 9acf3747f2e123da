import { count } from "../model/words.js";
import type { TraceInfo } from "../trace/info.js";
import { withTrace } from "./reading.js";
import { STOP_WORDS } from "./stop-words.js";
import { printJson, printLines } from "./streams.js";
import { describeSite } from "./sites.js";

function* describe(info: TraceInfo): Generator<string> {
  yield `process ${info.pid} on ${info.host}: ${info.command.join(" ")}`;
  yield `began ${info.started}, and lasted ${(info.duration / 1e9).toFixed(3)} s: ${STOP_WORDS[info.stop]}`;
  yield `${count(info.frames, "snapshot")}, ${info.lost} lost`;
  for (const { number, spec, hits, frames, lost, undecided, sites } of info.tracepoints) {
    const doubt = undecided > 0 ? `; the condition could not be evaluated ${count(undecided, "time")}` : "";
    yield "";
    yield `tracepoint ${number}: ${spec}`;
    yield `  ${count(hits, "hit")}, ${count(frames, "snapshot")}, ${lost} lost${doubt}`;
    for (const site of sites) yield `  ${describeSite(site)}`;
  }
}

export async function run(path: string, flags: { readonly json?: boolean }): Promise<void> {
  await withTrace(path, (file) => (flags.json ? printJson([file.info()]) : printLines(describe(file.info()))));
}
