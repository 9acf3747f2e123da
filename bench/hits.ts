// What a hit costs, as the workload itself times it. Rounds are interleaved, so that drift touches every row alike.

import { statSync } from "node:fs";
import { join } from "node:path";
import { openTrace } from "tracepin";
import {
  compile,
  judge,
  median,
  MEMORY_TARGET_MB,
  nanosecondsIn,
  PEERS,
  ROOT,
  ROUNDS,
  run,
  SCRATCH,
  tracepin,
} from "./measure.js";
import { FLOOR, LTTNG, measurePeer, OTHER_PEERS } from "./peers.js";

interface Work {
  readonly name: string;
  readonly program: "hot" | "deep";
  readonly tracepoint: string;
  readonly hits: number;
  readonly flags?: readonly string[];
  /** Where it is not `hits`. */
  readonly frames?: number;
}

interface Recorded {
  readonly nanoseconds: number;
  readonly lost: number;
  readonly megabytes: number;
  readonly bytesAHit: number;
}

const WAIT = ["--on-full", "wait"];
const BOTH = "work collect id, amount";
const DEFAULTS: Work = {
  name: "two arguments, 2 million, default options",
  program: "hot",
  tracepoint: BOTH,
  hits: 2e6,
};
const LONG: Work = { ...DEFAULTS, name: "two arguments, 20 million, --on-full wait", hits: 20e6, flags: WAIT };
const WORKS: readonly Work[] = [
  DEFAULTS,
  LONG,
  { name: "a false condition", program: "hot", tracepoint: "work if amount < 0", hits: 20e6, frames: 0 },
  { name: "a 32-byte string", program: "deep", tracepoint: "leaf collect text", hits: 500e3, flags: WAIT },
  { name: "$stack, 10 frames", program: "deep", tracepoint: "leaf collect $stack", hits: 300e3, flags: WAIT },
  { name: "a trap", program: "hot", tracepoint: BOTH, hits: 100e3, flags: ["--method", "trap"] },
];
const LTTNG_SHARE = 1 / 4;

function record(program: string, { name, tracepoint, hits, flags = [], frames = hits }: Work): Recorded {
  const file = join(SCRATCH, "trace.tpin");
  const { stderr, megabytes } = tracepin("record", "-o", file, "-e", tracepoint, ...flags, "--", program, String(hits));
  const trace = openTrace(file);
  const info = trace.info();
  const [last] = trace.snapshots({ from: frames - 1 });
  trace.close();
  if (info.frames + info.lost !== frames) throw new Error(`${name}: ${info.frames} + ${info.lost} hits, not ${frames}`);
  if (tracepoint === BOTH && info.lost === 0 && last?.values.id !== hits - 1) throw new Error(`${name}: wrong values`);
  return { nanoseconds: nanosecondsIn(stderr), lost: info.lost, megabytes, bytesAHit: statSync(file).size / hits };
}

function printRow(name: string, cost: number | string, floor: number, remark = ""): void {
  const figures =
    typeof cost === "string"
      ? `not run: ${cost}`
      : `${cost.toFixed(1).padStart(9)} ${(cost / floor).toFixed(2).padStart(9)}`;
  console.log(`${name.padEnd(52)}${figures}  ${remark}`.trimEnd());
}

function medianOf(results: readonly (number | string)[]): number | string {
  const figures = results.filter((result) => typeof result === "number");
  return figures.length > 0 ? median(figures) : results[0]!;
}

export function benchmarkHits(): void {
  const programs = { hot: compile(join(PEERS, "hot.c"), "hot"), deep: compile(join(ROOT, "bench/deep.c"), "deep") };
  const rounds = Array.from({ length: ROUNDS }, () => ({
    untraced: nanosecondsIn(run([programs.hot, String(LONG.hits)]).stderr),
    floor: measurePeer(FLOOR),
    lttng: measurePeer(LTTNG),
    works: new Map(WORKS.map((work) => [work, record(programs[work.program], work)])),
  }));
  const floor = Number(medianOf(rounds.map((round) => round.floor)));
  const lttng = medianOf(rounds.map((round) => round.lttng));
  const figures = (work: Work, name: keyof Recorded): number[] => rounds.map((round) => round.works.get(work)![name]);

  console.log(`${`medians of ${ROUNDS}`.padEnd(52)}  ns/call  of floor`);
  printRow("untraced", median(rounds.map((round) => round.untraced)), floor);
  printRow(FLOOR.name, floor, floor);
  for (const work of WORKS) {
    const remark = `${median(figures(work, "bytesAHit")).toFixed(1)} bytes a hit`;
    printRow(`tracepin: ${work.name}`, median(figures(work, "nanoseconds")), floor, remark);
  }
  printRow(LTTNG.name, lttng, floor);
  for (const peer of OTHER_PEERS) printRow(`${peer.name} (one run)`, measurePeer(peer), floor);
  console.log();

  for (const work of [DEFAULTS, LONG]) {
    const lost = Math.max(...figures(work, "lost"));
    judge(`${work.name}, loses none`, `${lost} in the worst round`, lost === 0);
    if (typeof lttng === "string") continue;
    const share = median(figures(work, "nanoseconds")) / lttng;
    judge(`${work.name}, at most ${LTTNG_SHARE} of LTTng-UST`, share.toFixed(3), share <= LTTNG_SHARE);
  }
  const megabytes = Math.max(...figures(LONG, "megabytes"));
  judge(`${LONG.name}, host under ${MEMORY_TARGET_MB} MB`, `${megabytes.toFixed(0)} MB`, megabytes < MEMORY_TARGET_MB);
}
