import { detailsOf, sourceOf, valueOf } from "./details.js";
import { flameOf } from "./flame.js";
import { latenciesOf } from "./latency.js";
import { memoryOf } from "./memory.js";
import { outlineOf, overviewOf } from "./overview.js";
import { Parameters } from "./parameters.js";
import { plotOf } from "./plot.js";
import type { Answer, Question } from "./protocol.js";
import type { Scan } from "./scan.js";
import { rankOf, rowsOf, stepFrom } from "./table.js";
import { timelineOf } from "./timeline.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** More rows, threads or histograms than any screen shows. */
const MAX_COUNT = 500;
const TIMELINE_KINDS = ["snapshots", "calls"] as const;
const FLAME_KINDS = ["calls", "stacks", "samples", "waits", "live", "peak", "allocated"] as const;

function* atOnce<T>(answer: T): Scan<T> {
  yield;
  return answer;
}

const ANSWERS: { [Q in Question]: (trace: ViewedTrace, asked: Parameters) => Scan<Answer<Q>> } = {
  overview: (trace) => atOnce(overviewOf(trace)),
  outline: (trace, asked) => outlineOf(trace, asked.choice("of", TIMELINE_KINDS)),
  count: (trace, asked) => rankOf(trace, asked.text("where"), Infinity),
  rank: (trace, asked) => rankOf(trace, asked.text("where"), asked.integer("frame")),
  rows: (trace, asked) =>
    rowsOf(trace, {
      where: asked.text("where"),
      first: asked.integer("first"),
      count: asked.integer("count", 1, MAX_COUNT),
    }),
  step: (trace, asked) =>
    stepFrom(trace, {
      where: asked.text("where"),
      frame: asked.integer("frame", -1),
      by: asked.integer("by", -MAX_COUNT, MAX_COUNT),
      within: asked.choice("within", ["trace", "thread", "tracepoint"]),
    }),
  snapshot: (trace, asked) => atOnce(detailsOf(trace, trace.frame(asked.integer("frame")))),
  value: (trace, asked) =>
    atOnce(valueOf(trace.frame(asked.integer("frame")), asked.text("expression"), asked.text("path"))),
  source: (trace, asked) => atOnce(sourceOf(trace, trace.frame(asked.integer("frame")), asked.integer("level"))),
  timeline: (trace, asked) =>
    timelineOf(trace, {
      ...asked.picture(),
      of: asked.choice("of", TIMELINE_KINDS),
      first: asked.integer("first"),
      count: asked.integer("count", 0, MAX_COUNT),
    }),
  plot: (trace, asked) => plotOf(trace, { ...asked.picture(), expression: asked.text("expression") }),
  memory: (trace, asked) => memoryOf(trace, { ...asked.window(), width: asked.width() }),
  latency: (trace, asked) =>
    latenciesOf(trace, {
      ...asked.window(),
      where: asked.text("where"),
      of: asked.choice("of", ["calls", "waits", "intervals"]),
      count: asked.integer("count", 1, MAX_COUNT),
    }),
  flame: (trace, asked) =>
    flameOf(trace, { ...asked.picture(), of: asked.choice("of", FLAME_KINDS), focus: asked.text("focus") }),
};

export function isQuestion(name: string): name is Question {
  return Object.hasOwn(ANSWERS, name);
}

export function* answer(trace: ViewedTrace, question: Question, query: URLSearchParams): Scan<unknown> {
  return yield* ANSWERS[question](trace, new Parameters(query));
}
