// What a D clause costs a hit, beside bpftrace on the same workload.

import { join } from "node:path";
import { compile, judge, median, nanosecondsIn, PEERS, ROUNDS, tracepin } from "./measure.js";
import { measurePeer, type Peer } from "./peers.js";

interface Work {
  readonly name: string;
  readonly clauses: string;
  readonly hits: number;
  /** What the values of its rows add up to, for each hit. */
  readonly each: number;
}

const ENTRY = "pid$target:a.out:work:entry";
const RETURN = "pid$target:a.out:work:return";
const COUNT: Work = { name: "@ = count()", clauses: `${ENTRY} { @ = count(); }`, hits: 20e6, each: 1 };
const WORKS: readonly Work[] = [
  COUNT,
  { name: "a false predicate", clauses: `${ENTRY} /arg1 < 0/ { @[arg1] = count(); }`, hits: 20e6, each: 0 },
  // These are many times what the buffer holds, so that the host's speed is what is measured.
  { name: "@[arg1] = count()", clauses: `${ENTRY} { @[arg1] = count(); }`, hits: 5e6, each: 1 },
  {
    name: "timing a call with self->",
    clauses: `${ENTRY} { self->t = timestamp; } ${RETURN} /self->t/ { @ = sum(timestamp >= self->t); self->t = 0; }`,
    hits: 2e6,
    each: 1,
  },
];

const BPFTRACE: Peer = {
  name: "bpftrace, @ = count()",
  script: "run-uprobe-count.sh",
  command: "bpftrace",
  hits: 50e3,
  needsRoot: true,
};
const TIMES_CHEAPER = 20;
const SMALL_BUFFER = "--buffer-size=4M";

function measure(hot: string, { clauses, hits, each }: Work): number {
  const { stdout, stderr } = tracepin("script", "--json", SMALL_BUFFER, "-n", clauses, "--", hot, String(hits));
  const rows = stdout.split("\n").flatMap((line) => (line === "" ? [] : [JSON.parse(line) as { value: number }]));
  const total = rows.reduce((sum, { value }) => sum + value, 0);
  if (total !== hits * each) throw new Error(`${clauses} counted ${total} of ${hits * each}`);
  return nanosecondsIn(stderr);
}

export function benchmarkScript(): void {
  const hot = compile(join(PEERS, "hot.c"), "hot");
  const measured = Array.from({ length: ROUNDS }, () => ({
    own: WORKS.map((work) => measure(hot, work)),
    peer: measurePeer(BPFTRACE),
  }));
  const costs = WORKS.map((_, index) => median(measured.map(({ own }) => own[index]!)));
  const failure = measured.find(({ peer }) => typeof peer === "string")?.peer;
  const peer = failure ?? median(measured.map((it) => it.peer as number));
  console.table({
    ...Object.fromEntries(WORKS.map(({ name }, index) => [name, { "ns a call": costs[index] }])),
    [BPFTRACE.name]: { "ns a call": peer },
  });
  const ratio = Number(peer) / costs[WORKS.indexOf(COUNT)]!;
  const outcome = typeof peer === "string" ? peer : `1/${ratio.toFixed(0)}`;
  judge(`@ = count() costs at most 1/${TIMES_CHEAPER} of bpftrace's`, outcome, ratio >= TIMES_CHEAPER);
}
