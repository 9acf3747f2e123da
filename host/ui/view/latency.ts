import { GRADE } from "../../analysis/call-filter.js";
import type { Columns } from "../../analysis/columns.js";
import { Distribution } from "../../analysis/distribution.js";
import { cached } from "../../model/memo.js";
import { forTerminal } from "../../trace/values/terminal.js";
import type { Asks, LatencyHistogram, Latencies, LatencyKind } from "./protocol.js";
import type { Scan } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

const BUCKETS_AN_OCTAVE = 16;
const MAX_BARS = 48;

const bucketOf = (time: number): number => (time < 1 ? -1 : Math.floor(Math.log2(time) * BUCKETS_AN_OCTAVE));
const boundOf = (bucket: number): number => (bucket < 0 ? 0 : 2 ** (bucket / BUCKETS_AN_OCTAVE));

interface Bucket {
  count: number;
  slowest: number;
  frame: number;
}

class Times {
  total = 0;
  readonly distribution = new Distribution();
  readonly #buckets = new Map<number, Bucket>();
  /** By thread: the time of its last snapshot here. */
  readonly #previous = new Map<number, number>();

  constructor(
    private readonly name: string,
    private readonly origin: string,
  ) {}

  add(time: number, frame: number): void {
    this.distribution.add(time);
    this.total += time;
    const index = bucketOf(time);
    const bucket = this.#buckets.get(index);
    if (!bucket) return void this.#buckets.set(index, { count: 1, slowest: time, frame });
    bucket.count++;
    if (time <= bucket.slowest) return;
    bucket.slowest = time;
    bucket.frame = frame;
  }

  sinceLast(tid: number, time: number): number {
    const previous = this.#previous.get(tid) ?? NaN;
    this.#previous.set(tid, time);
    return time - previous;
  }

  histogram(): LatencyHistogram {
    const { name, origin, total, distribution } = this;
    const sorted = [...this.#buckets].sort(([a], [b]) => a - b);
    const [low, high] = [sorted[0]![0], sorted.at(-1)![0]];
    const stride = Math.ceil((high - low + 1) / MAX_BARS);
    const bars = Array.from({ length: Math.floor((high - low) / stride) + 1 }, (_, bar) => {
      const first = low + bar * stride;
      const within = sorted.filter(([index]) => index >= first && index < first + stride).map(([, bucket]) => bucket);
      const count = within.reduce((sum, bucket) => sum + bucket.count, 0);
      return { from: boundOf(first), to: boundOf(first + stride), count, frame: within.at(-1)?.frame ?? null };
    });
    const [least = 0, p50 = 0, p99 = 0, most = 0] = distribution.percentiles([0, 50, 99, 100]);
    const label = { name: forTerminal(name), origin: forTerminal(origin) };
    return { ...label, count: distribution.count, total, least, p50, p99, most, bars };
  }
}

/** The histogram that a row belongs in, if any, and the time that it adds there. */
interface Timing {
  timesOf(columns: Columns, row: number): Times | undefined;
  timeOf(columns: Columns, row: number, times: Times): number;
}

function timingOf({ sites: { sites }, sampled, file }: ViewedTrace, of: LatencyKind, all: Map<string, Times>): Timing {
  const timesNamed = (key: string, name: string, origin: string): Times =>
    cached(all, key, () => new Times(name, origin));
  if (of === "waits") {
    const [blocked, preempted] = ["blocked", "preempted"].map((name) => timesNamed(name, name, ""));
    return {
      timesOf: (columns, row) =>
        sampled.kindOf(columns, row) !== "wait" ? undefined : sampled.isPreempted(columns, row) ? preempted : blocked,
      timeOf: (columns, row) => sampled.weightOf(columns, row),
    };
  }
  const byProbe = sites.map(({ role, hasVaryingPc, function: { index, name, module }, probe: { tracepoint } }) => {
    if (of === "calls") return role === "return" ? timesNamed(`${index}`, name, module) : undefined;
    const origin = `tracepoint ${tracepoint}`;
    if (!hasVaryingPc) return timesNamed(`${index} ${origin}`, name, origin);
    // The tracepoint is in no one function, so it goes by its location as typed.
    return timesNamed(origin, file.catalogue.run.tracepoints[tracepoint - 1]?.split(/\s/)[0] ?? name, origin);
  });
  return {
    timesOf: (columns, row) => byProbe[columns.probe[row]!],
    timeOf: (columns, row, times) =>
      of === "calls" ? columns.duration[row]! : times.sinceLast(columns.tid[row]!, columns.time[row]!),
  };
}

/** How long each function's calls or a profile's waits took, or how long a thread went between its snapshots. */
export function* latenciesOf(trace: ViewedTrace, asked: Asks<"latency">): Scan<Latencies> {
  const all = new Map<string, Times>();
  const timing = timingOf(trace, asked.of, all);

  function latencies(): Latencies {
    const sorted = [...all.values()]
      .filter(({ distribution }) => distribution.count > 0)
      .sort((a, b) => b.total - a.total);
    const histograms = sorted.slice(0, asked.count).map((times) => times.histogram());
    return { histograms, leftOut: sorted.length - histograms.length };
  }

  function visit(columns: Columns, row: number): void {
    const times = timing.timesOf(columns, row);
    if (!times) return;
    const time = timing.timeOf(columns, row, times);
    if (!Number.isNaN(time)) times.add(time, columns.firstFrame + row);
  }

  yield* trace.scan(asked, asked.of === "calls" ? GRADE.inPassingCall : GRADE.chosen, visit, latencies);
  return latencies();
}
