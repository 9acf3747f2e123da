import { detailsOf, sourceOf, valueOf } from "./details.js";
import { errors } from "./errors.js";
import { flameOf } from "./flame.js";
import { latenciesOf } from "./latency.js";
import { memoryOf } from "./memory.js";
import { outlineOf, overviewOf } from "./overview.js";
import { plotOf } from "./plot.js";
import type { Answer, Picture, Question, Window } from "./protocol.js";
import type { Scan } from "./scan.js";
import { rankOf, rowsOf, stepFrom } from "./table.js";
import { timelineOf } from "./timeline.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** Wider than any screen. */
const MAX_WIDTH = 16_384;

/** The parameters of a request, each checked as it is read. */
class Parameters {
  constructor(private readonly query: URLSearchParams) {}

  text(name: string): string {
    return this.query.get(name) ?? "";
  }

  integer(name: string, least = 0, most = Number.MAX_SAFE_INTEGER): number {
    const value = this.#number(name);
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw errors.badParameter(name, `a whole number from ${least} to ${most}`);
  }

  choice<T extends string>(name: string, choices: readonly T[]): T {
    const chosen = choices.find((choice) => choice === this.text(name));
    if (chosen === undefined) throw errors.badParameter(name, `one of ${choices.join(", ")}`);
    return chosen;
  }

  window(): Window {
    const [from, to] = [this.#number("from"), this.#number("to")];
    if (from < to && Number.isFinite(to - from)) return { from, to };
    throw errors.badParameter("to", "a time after `from`");
  }

  width(): number {
    return this.integer("width", 1, MAX_WIDTH);
  }

  picture(): Picture {
    return { ...this.window(), where: this.text("where"), width: this.width() };
  }

  #number(name: string): number {
    return Number(this.text(name) || NaN);
  }
}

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
