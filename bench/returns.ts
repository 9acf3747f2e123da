// What a call costs when its entry and its return are both traced, beside uftrace doing the same.

import { join } from "node:path";
import { openTrace } from "tracepin";
import { compile, judge, median, nanosecondsIn, PEERS, ROUNDS, SCRATCH, tracepin } from "./measure.js";
import { measurePeer, UFTRACE } from "./peers.js";

const UFTRACE_SHARE = 1 / 4;
const CALLS = UFTRACE.hits;
/** Many times what the buffer holds, so that the host sets the pace. */
const SUSTAINED_CALLS = 10e6;

/** Each has the two arguments, the start and the end of every call, as uftrace does. */
const WAYS: Record<string, readonly string[]> = {
  "one snapshot a call": ["work%return collect id, amount, $duration"],
  "two snapshots a call": ["work collect id, amount", "work%return collect $duration"],
};

function measure(program: string, tracepoints: readonly string[], calls = CALLS): number {
  const file = join(SCRATCH, "returns.tpin");
  const flags = ["--on-full", "wait", ...tracepoints.flatMap((tracepoint) => ["-e", tracepoint])];
  const { stderr } = tracepin("record", "-o", file, ...flags, "--", program, String(calls));
  const trace = openTrace(file);
  const { frames } = trace.info();
  trace.close();
  if (frames !== calls * tracepoints.length) throw new Error(`${frames} snapshots of ${calls} calls`);
  return nanosecondsIn(stderr);
}

export function benchmarkReturns(): void {
  const program = compile(join(PEERS, "hot.c"), "hot");
  const rounds = Array.from({ length: ROUNDS }, () => ({
    uftrace: measurePeer(UFTRACE),
    ours: Object.values(WAYS).map((tracepoints) => measure(program, tracepoints)),
  }));
  const failure = rounds.find(({ uftrace }) => typeof uftrace === "string");
  if (failure) throw new Error(`uftrace: ${failure.uftrace}`);
  const uftrace = median(rounds.map((round) => Number(round.uftrace)));
  Object.keys(WAYS).forEach((name, index) => {
    const ours = median(rounds.map((round) => round.ours[index]!));
    const measured = `${ours.toFixed(1)} ns against ${uftrace.toFixed(1)}: ${(ours / uftrace).toFixed(3)}`;
    judge(`entry with return, ${name}, at most ${UFTRACE_SHARE} of uftrace`, measured, ours / uftrace <= UFTRACE_SHARE);
    console.log(`        over ${SUSTAINED_CALLS} calls, once: ${measure(program, WAYS[name]!, SUSTAINED_CALLS)} ns`);
  });
}
