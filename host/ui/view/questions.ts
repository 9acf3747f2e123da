// The page's questions: their parameters, who answers each, and the two that describe the whole trace.

import { basename } from "node:path";
import { STOP_WORDS } from "../../command/run-words.js";
import type { Collected } from "../../model/collection.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { errors } from "./errors.js";
import { flameOf } from "./flame.js";
import { latenciesOf } from "./latency.js";
import { memoryOf } from "./memory.js";
import { isNumeric, plotOf } from "./plot.js";
import type { AnswerTo, FlameKind, Outline, Overview, Picture, Question, TimelineKind, Window } from "./protocol.js";
import type { Scan } from "./scan.js";
import { detailsOf, rankOf, rowsOf, sourceOf, stepFrom, valueOf } from "./snapshots.js";
import { timelineOf } from "./timeline.js";
import type { ViewedTrace } from "./viewed-trace.js";

const MAX_SUGGESTIONS = 100;

function numbersIn(item: Collected): string[] {
  if (item.kind !== "value") return [];
  const { type } = item.value;
  if (type.kind !== "struct") return isNumeric(type) ? [item.name] : [];
  const pointer = /^\*(\w+)$/.exec(item.name)?.[1];
  const prefix = pointer ? `${pointer}->` : /^\w+$/.test(item.name) ? `${item.name}.` : `(${item.name}).`;
  return type.members.filter((member) => member.name && isNumeric(member.type)).map(({ name }) => `${prefix}${name}`);
}

function flamesOf({ file, sites, sampled }: ViewedTrace): FlameKind[] {
  const isHeap = isHeapTrace(file);
  const offered: Record<FlameKind, boolean> = {
    peak: isHeap,
    live: isHeap,
    allocated: isHeap,
    samples: sampled.event !== undefined,
    waits: sampled.hasWaits,
    calls: sites.hasReturns,
    stacks: sites.sites.some(({ hasStack, role }) => hasStack && role !== "sampled"),
  };
  return (Object.keys(offered) as FlameKind[]).filter((kind) => offered[kind]);
}

function overviewOf(trace: ViewedTrace): Overview {
  const { file, info, path, sampled } = trace;
  const collected = file.probes.flatMap(({ collection }) => collection.collected);
  return {
    file: forTerminal(basename(path)),
    command: forTerminal(info.command.join(" ")),
    host: forTerminal(info.host),
    started: info.started,
    duration: info.duration,
    stop: STOP_WORDS[info.stop],
    frames: info.frames,
    lost: info.lost,
    overwritten: info.overwritten,
    frameLimit: file.frameCount,
    span: trace.span,
    hasCalls: trace.sites.hasReturns,
    flames: flamesOf(trace),
    isHeap: isHeapTrace(file),
    profile: sampled.event === undefined ? null : { event: forTerminal(sampled.event), isByTime: sampled.isByTime },
    numbers: [...new Set(collected.flatMap(numbersIn))].slice(0, MAX_SUGGESTIONS).map(forTerminal),
    tracepoints: info.tracepoints.map(({ number, spec, hits, frames, lost, sites }) => {
      return { number, spec: forTerminal(spec), hits, frames, lost, sites: sites.length };
    }),
  };
}

function* outlineOf(trace: ViewedTrace, of: TimelineKind): Scan<Outline> {
  const threadIndex = yield* trace.threadIndex.result();
  const { tracks, summary } = of === "calls" ? yield* trace.callIndex.result() : threadIndex;
  const { losses, threadNames } = trace.file.catalogue;
  return {
    threads: tracks.map(({ pid, lane, depth }) => {
      const name = threadNames.get(lane);
      return {
        pid,
        lane,
        name: name === undefined ? null : forTerminal(name),
        isSampled: threadIndex.samples.threads.get(pid, lane).frames > 0,
        frames: threadIndex.summary.threads.get(pid, lane).frames,
        levels: depth,
      };
    }),
    span: {
      from: Math.min(trace.span.from, summary.earliest, threadIndex.samples.earliest, losses[0]?.to ?? Infinity),
      to: Math.max(trace.span.to, losses.at(-1)?.to ?? 0),
    },
    damage: trace.file.damage,
  };
}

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

const ANSWERS: { [Q in Question]: (trace: ViewedTrace, asked: Parameters) => Scan<AnswerTo<Q>> } = {
  overview: (trace) => atOnce(overviewOf(trace)),
  outline: (trace, asked) => outlineOf(trace, asked.choice("of", TIMELINE_KINDS)),
  count: (trace, asked) => rankOf(trace, asked.text("where"), Infinity),
  rank: (trace, asked) => rankOf(trace, asked.text("where"), asked.integer("frame")),
  rows: (trace, asked) =>
    rowsOf(trace, asked.text("where"), asked.integer("first"), asked.integer("count", 1, MAX_COUNT)),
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
