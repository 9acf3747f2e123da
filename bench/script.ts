// What a D clause costs a hit, beside the floor and bpftrace on the same machine.

import { join } from "node:path";
import { compile, judge, median, nanosecondsIn, NS_A_MS, PEERS, ROOT, ROUNDS, tracepin } from "./measure.js";
import { FLOOR, measurePeer, type Peer } from "./peers.js";

interface Work {
  readonly name: string;
  readonly program: "hot" | "structs";
  readonly clauses: string;
  readonly hits?: number;
  readonly threads?: number;
  /** What its rows count, for each hit. */
  readonly each?: number;
  /** The most that it may cost. */
  readonly floors?: number;
}

const HITS = 30e6;
const ENTRY = "pid$target:a.out:work:entry";
const RETURN = "pid$target:a.out:work:return";
const BY_NUMBER: Work = {
  name: "@[arg1] = count()",
  program: "hot",
  clauses: `${ENTRY} { @[arg1] = count(); }`,
  floors: 1,
};
const TWO_THREADS: Work = { ...BY_NUMBER, name: "the same on two threads", threads: 2, floors: undefined };
const COUNT: Work = { name: "@ = count()", program: "hot", clauses: `${ENTRY} { @ = count(); }` };
const WORKS: readonly Work[] = [
  { name: "a false predicate", program: "hot", clauses: `${ENTRY} /arg1 < 0/ { @[arg1] = count(); }`, each: 0 },
  COUNT,
  BY_NUMBER,
  TWO_THREADS,
  {
    name: "@[cargo->port] = count()",
    program: "structs",
    clauses: "pid$target:a.out:load:entry { @[cargo->port] = count(); }",
    floors: 3,
  },
  {
    name: "timing each call by self-> into quantize",
    program: "hot",
    clauses: `${ENTRY} { self->t = timestamp; } ${RETURN} /self->t/ { @ = quantize(timestamp - self->t); self->t = 0; }`,
    floors: 4,
  },
  { name: "@[ustack()] = count()", program: "hot", clauses: `${ENTRY} { @[ustack()] = count(); }`, floors: 8 },
  { name: "a clause in the host", program: "hot", clauses: `${ENTRY} { last = arg1; @[last] = count(); }`, hits: 3e6 },
];

const BPFTRACE: Peer = {
  name: "bpftrace, @ = count()",
  script: "run-uprobe-count.sh",
  command: "bpftrace",
  hits: 50e3,
  needsRoot: true,
};
const TIMES_CHEAPER = 20;
const MOST_FOR_TWO_THREADS = 1.25;

/** The whole command, and the loop as it timed itself, in nanoseconds. */
function run(program: string, { clauses, threads = 1, each = 1 }: Work, hits: number): [whole: number, loop: number] {
  const start = performance.now();
  const { stdout, stderr } = tracepin("script", "--json", "-n", clauses, "--", program, String(hits), String(threads));
  const whole = (performance.now() - start) * NS_A_MS;
  const values = stdout
    .split("\n")
    .flatMap((line) => (line === "" ? [] : [(JSON.parse(line) as { value: number | object }).value]));
  const counts = values.flatMap((value) => (typeof value === "number" ? [value] : (Object.values(value) as number[])));
  const total = counts.reduce((sum, count) => sum + count, 0);
  if (total !== hits * threads * each) throw new Error(`${clauses} counted ${total} of ${hits * threads * each}`);
  return [whole, nanosecondsIn(stderr) * hits];
}

/** The host's lag is what the command takes besides the loop, more than it does for one hit. */
function measure(program: string, work: Work): { loop: number; lag: number } {
  const { hits = HITS } = work;
  const [[whole, loop], [least]] = [run(program, work, hits), run(program, work, 1)];
  return { loop: loop / hits, lag: (whole - loop - least) / hits };
}

export function benchmarkScript(): void {
  const programs = {
    hot: compile(join(PEERS, "hot.c"), "hot"),
    structs: compile(join(ROOT, "bench/structs.c"), "structs"),
  };
  const rounds = Array.from({ length: ROUNDS }, () => ({
    own: new Map(WORKS.map((work) => [work, measure(programs[work.program], work)])),
    floor: Number(measurePeer(FLOOR)),
    peer: measurePeer(BPFTRACE),
  }));
  const medianOf = (work: Work, part: "loop" | "lag"): number => median(rounds.map(({ own }) => own.get(work)![part]));
  const costOf = (work: Work): number => medianOf(work, "loop") + Math.max(0, medianOf(work, "lag"));
  const floor = median(rounds.map((round) => round.floor));
  const peer =
    rounds.find((round) => typeof round.peer === "string")?.peer ?? median(rounds.map((it) => it.peer as number));
  const row = (cost: number): object => ({
    "ns a call": Number(cost.toFixed(1)),
    floors: Number((cost / floor).toFixed(2)),
  });
  console.table({
    [FLOOR.name]: row(floor),
    ...Object.fromEntries(WORKS.map((work) => [work.name, row(costOf(work))])),
    [BPFTRACE.name]: typeof peer === "string" ? { "ns a call": peer } : row(peer),
  });
  for (const work of WORKS) {
    const ratio = costOf(work) / floor;
    if (work.floors) judge(`${work.name}, in floors, at most ${work.floors}`, ratio.toFixed(2), ratio <= work.floors);
  }
  const together = costOf(TWO_THREADS) / costOf(BY_NUMBER);
  judge(
    `two threads against one, at most ${MOST_FOR_TWO_THREADS}`,
    together.toFixed(2),
    together <= MOST_FOR_TWO_THREADS,
  );
  const ratio = Number(peer) / costOf(COUNT);
  const outcome = typeof peer === "string" ? peer : `1/${ratio.toFixed(0)}`;
  judge(`@ = count() costs at most 1/${TIMES_CHEAPER} of bpftrace's`, outcome, ratio >= TIMES_CHEAPER);
}
