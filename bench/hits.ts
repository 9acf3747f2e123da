// What a hit costs, as the workload itself times it. Rounds are interleaved, so that drift touches every row alike.

import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { openTrace } from "tracepin";
import { measureInterceptor } from "./interceptor.js";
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
  readonly program: "hot" | "deep" | "structs";
  readonly tracepoint: string;
  readonly hits: number;
  readonly flags?: readonly string[];
  readonly threads?: number;
  /** Where it is not `hits` for each thread. */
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
const ROOM_FOR_BURST = ["--buffer-size", "512M"];
const DEFAULTS: Work = {
  name: "two arguments, 20 million, default options",
  program: "hot",
  tracepoint: BOTH,
  hits: 20e6,
};
const LONG: Work = { ...DEFAULTS, name: "two arguments, 20 million, --on-full wait", flags: WAIT };
const BURST: Work = { ...DEFAULTS, name: "one thread, a burst of 3 million", hits: 3e6, flags: ROOM_FOR_BURST };
const TWO_THREADS: Work = { ...BURST, name: "two threads, 3 million each", threads: 2 };
const FALSE: Work = { ...DEFAULTS, name: "a false condition", tracepoint: "work if amount < 0", frames: 0 };
const STRING: Work = {
  name: "a 32-byte string",
  program: "deep",
  tracepoint: "leaf collect text",
  hits: 5e6,
  flags: WAIT,
};
const STACK: Work = { ...STRING, name: "$stack, 10 frames", tracepoint: "leaf collect $stack", hits: 2e6 };
const STRUCT: Work = {
  name: "a struct with text, 30 million",
  program: "structs",
  tracepoint: "load collect *cargo",
  hits: 30e6,
};
/** The program waits for the host, so the host's lag is in the figure. */
const SUSTAINED: Work = { ...STRUCT, name: "the same, --on-full wait", flags: WAIT };
const within = (condition: string): string[] => [...WAIT, "--within", `load if ${condition}`];
const NONE_WITHIN: Work = {
  ...STRUCT,
  name: "the same, --within, no match",
  flags: within("$duration > 10s"),
  frames: 0,
};
/** Each match has an entry and a return. */
const FEW_WITHIN: Work = {
  ...STRUCT,
  name: "the same, one match in 1,000",
  flags: within("$retval % 1000 == 0"),
  frames: (2 * STRUCT.hits) / 1000,
};
const TRAP: Work = { ...DEFAULTS, name: "a trap", hits: 100e3, flags: ["--method", "trap"] };
const WORKS = [
  DEFAULTS,
  LONG,
  BURST,
  TWO_THREADS,
  FALSE,
  STRING,
  STACK,
  STRUCT,
  SUSTAINED,
  NONE_WITHIN,
  FEW_WITHIN,
  TRAP,
];
const TEN_TIMES: Work = { ...LONG, hits: 10 * LONG.hits };
/** Peaks differ by this much from one run to the next. */
const SAME_MEMORY = 1.1;

function record(program: string, work: Work): Recorded {
  const { name, tracepoint, hits, flags = [], threads = 1, frames = hits * threads } = work;
  const file = join(SCRATCH, "trace.tpin");
  // A run that records nothing would leave the earlier trace in place.
  rmSync(file, { force: true });
  const { stderr, megabytes } = tracepin(
    "record",
    "-o",
    file,
    "-e",
    tracepoint,
    ...flags,
    "--",
    program,
    String(hits),
    String(threads),
  );
  const trace = openTrace(file);
  const info = trace.info();
  const [last] = trace.snapshots({ from: frames - 1 });
  trace.close();
  if (info.frames + info.lost !== frames) throw new Error(`${name}: ${info.frames} + ${info.lost} hits, not ${frames}`);
  if (tracepoint === BOTH && info.lost === 0 && last?.values.id !== hits - 1) throw new Error(`${name}: wrong values`);
  return {
    nanoseconds: nanosecondsIn(stderr),
    lost: info.lost,
    megabytes,
    bytesAHit: statSync(file).size / hits / threads,
  };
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

function judgeRatio(what: string, ratio: number, most: number): void {
  judge(`${what}, at most ${Number(most.toFixed(3))}`, ratio.toFixed(3), ratio <= most);
}

export async function benchmarkHits(): Promise<void> {
  const programs = {
    hot: compile(join(PEERS, "hot.c"), "hot"),
    deep: compile(join(ROOT, "bench/deep.c"), "deep"),
    structs: compile(join(ROOT, "bench/structs.c"), "structs"),
  };
  const trap = compile(join(ROOT, "bench/trap.c"), "trap");
  const rounds = Array.from({ length: ROUNDS }, () => ({
    untraced: nanosecondsIn(run([programs.hot, String(LONG.hits)]).stderr),
    floor: measurePeer(FLOOR),
    twoFloors: measurePeer({ ...FLOOR, hits: BURST.hits }, 2),
    emptyTrap: nanosecondsIn(run([trap, String(TRAP.hits)]).stderr),
    lttng: measurePeer(LTTNG),
    works: new Map(WORKS.map((work) => [work, record(programs[work.program], work)])),
  }));
  const floor = Number(medianOf(rounds.map((round) => round.floor)));
  const lttng = medianOf(rounds.map((round) => round.lttng));
  const untraced = median(rounds.map((round) => round.untraced));
  const emptyTrap = median(rounds.map((round) => round.emptyTrap));
  const figures = (work: Work, name: keyof Recorded): number[] => rounds.map((round) => round.works.get(work)![name]);
  const cost = (work: Work): number => median(figures(work, "nanoseconds"));

  console.log(`${`medians of ${ROUNDS}`.padEnd(52)}  ns/call  of floor`);
  printRow("untraced", untraced, floor);
  printRow(FLOOR.name, floor, floor);
  printRow("the floor, two threads", medianOf(rounds.map((round) => round.twoFloors)), floor);
  printRow("int3 and an empty handler", emptyTrap, floor);
  for (const work of WORKS) {
    const remark = `${median(figures(work, "bytesAHit")).toFixed(1)} bytes a hit`;
    printRow(`tracepin: ${work.name}`, cost(work), floor, remark);
  }
  printRow(LTTNG.name, lttng, floor);
  printRow("Frida's Interceptor, a C callback (one run)", await measureInterceptor(programs.hot), floor);
  for (const peer of OTHER_PEERS) printRow(`${peer.name} (one run)`, measurePeer(peer), floor);
  console.log();

  for (const work of [DEFAULTS, STRUCT]) {
    const lost = Math.max(...figures(work, "lost"));
    judge(`${work.name}, loses none`, `${lost} in the worst round`, lost === 0);
  }
  judgeRatio(`${LONG.name}, times the floor`, cost(LONG) / floor, 1.2);
  if (typeof lttng === "number") judgeRatio("the same, of LTTng-UST", cost(LONG) / lttng, 1 / 8);
  judgeRatio("the same, bytes a hit", median(figures(LONG, "bytesAHit")), 6);
  judgeRatio("two threads, times one thread's cost", cost(TWO_THREADS) / cost(BURST), 1.25);
  judgeRatio("what a false condition adds, of the floor", (cost(FALSE) - untraced) / floor, 1 / 3);
  judgeRatio(`${STRING.name}, times the floor`, cost(STRING) / floor, 3);
  judgeRatio(`${STACK.name}, times the floor`, cost(STACK) / floor, 30);
  judgeRatio(`${STRUCT.name}, sustained, times the floor`, cost(SUSTAINED) / floor, 3);
  judgeRatio("the same, bytes a hit", median(figures(SUSTAINED, "bytesAHit")), 16);
  judgeRatio("the same under --within, no match, times the floor", cost(NONE_WITHIN) / floor, 4);
  judgeRatio("the same with one match in 1,000", cost(FEW_WITHIN) / floor, 4);
  judgeRatio("a trap, times an empty handler", cost(TRAP) / emptyTrap, 1.3);

  const megabytes = Math.max(...figures(LONG, "megabytes"));
  const longer = record(programs.hot, TEN_TIMES).megabytes;
  judge(
    `the host under ${MEMORY_TARGET_MB} MB, and the same at ten times the hits`,
    `${megabytes.toFixed(0)} and ${longer.toFixed(0)} MB`,
    Math.max(megabytes, longer) < MEMORY_TARGET_MB && longer <= megabytes * SAME_MEMORY,
  );
}
