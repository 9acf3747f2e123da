// The page's questions: their parameters, who answers each, and the two that describe the whole trace.

import { basename } from "node:path";
import { STOP_WORDS } from "../../command/run-words.js";
import type { Collected } from "../../model/collection.js";
import { goroutineName, isGoroutineLane, taskNoun } from "../../model/task.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { detailsOf, rankOf, rowsOf, sourceOf, stepFrom, valueOf } from "./details.js";
import { errors } from "./errors.js";
import { flameOf } from "./flame.js";
import { latenciesOf } from "./latency.js";
import { memoryOf } from "./memory.js";
import { isNumeric, plotOf } from "./plot.js";
import type { AnswerTo, Asks, FlameKind, Outline, Overview, Question, TimelineKind } from "./protocol.js";
import type { Scan } from "./scan.js";
import { timelineOf } from "./timeline.js";
import type { ViewedTrace } from "./viewed-trace.js";

const MAX_SUGGESTIONS = 100;
/** The page tells of this in its own way. */
const UNFINISHED = "the trace ends before its run did";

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
    isUnfinished: info.stop === "cut",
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
  const hasAsyncTasks = taskNoun(trace.file.probes) === "task";
  return {
    threads: tracks.map(({ pid, lane, depth }) => {
      const name = threadNames.get(lane);
      return {
        pid,
        lane,
        name: isGoroutineLane(lane) ? goroutineName(lane) : name === undefined ? null : forTerminal(name),
        ...(isGoroutineLane(lane) && hasAsyncTasks && { isAsyncTask: true }),
        isSampled: threadIndex.samples.threads.get(pid, lane).frames > 0,
        frames: threadIndex.summary.threads.get(pid, lane).frames,
        levels: depth,
      };
    }),
    span: {
      from: Math.min(trace.span.from, summary.earliest, threadIndex.samples.earliest, losses[0]?.to ?? Infinity),
      to: Math.max(trace.span.to, losses.at(-1)?.to ?? 0),
    },
    damage: trace.file.damage.filter((fault) => fault !== UNFINISHED),
  };
}

/** Wider than any screen. */
const MAX_WIDTH = 16_384;

/** More rows, threads or histograms than any screen shows. */
const MAX_COUNT = 500;

/** Checks one parameter of a request. */
type Check<T> = (text: string, name: string, query: URLSearchParams) => T;

const text: Check<string> = (given) => given;
const number = (given: string | null): number => Number(given || NaN);

const afterFrom: Check<number> = (given, name, query) => {
  const length = number(given) - number(query.get("from"));
  if (length > 0 && length < Infinity) return number(given);
  throw errors.badParameter(name, "a time after `from`");
};

function whole(least = 0, most = Number.MAX_SAFE_INTEGER): Check<number> {
  return (given, name) => {
    const value = number(given);
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw errors.badParameter(name, `a whole number from ${least} to ${most}`);
  };
}

function oneOf<T extends string>(...choices: T[]): Check<T> {
  return (given, name) => {
    if (!choices.includes(given as T)) throw errors.badParameter(name, `one of ${choices.join(", ")}`);
    return given as T;
  };
}

const WINDOW = { from: number, to: afterFrom };
const PICTURE = { ...WINDOW, where: text, width: whole(1, MAX_WIDTH) };
const TIMELINE_KIND = oneOf("snapshots", "calls");

const PARAMETERS: { [Q in Question]: { [Name in keyof Asks<Q>]: Check<Asks<Q>[Name]> } } = {
  overview: {},
  outline: { of: TIMELINE_KIND },
  count: { where: text },
  rank: { where: text, frame: whole() },
  rows: { where: text, first: whole(), count: whole(1, MAX_COUNT) },
  step: {
    where: text,
    frame: whole(-1),
    by: whole(-MAX_COUNT, MAX_COUNT),
    within: oneOf("trace", "thread", "tracepoint"),
  },
  snapshot: { frame: whole() },
  value: { frame: whole(), expression: text, path: text },
  source: { frame: whole(), level: whole() },
  timeline: { ...PICTURE, of: TIMELINE_KIND, first: whole(), count: whole(0, MAX_COUNT) },
  plot: { ...PICTURE, expression: text },
  memory: { ...WINDOW, width: PICTURE.width },
  latency: { ...WINDOW, where: text, of: oneOf("calls", "waits", "intervals"), count: whole(1, MAX_COUNT) },
  flame: { ...PICTURE, of: oneOf("calls", "stacks", "samples", "waits", "live", "peak", "allocated"), focus: text },
};
function* atOnce<T>(answer: T): Scan<T> {
  yield;
  return answer;
}

const ANSWERS: { [Q in Question]: (trace: ViewedTrace, asked: Asks<Q>) => Scan<AnswerTo<Q>> } = {
  overview: (trace) => atOnce(overviewOf(trace)),
  outline: (trace, { of }) => outlineOf(trace, of),
  count: (trace, { where }) => rankOf(trace, where, Infinity),
  rank: (trace, { where, frame }) => rankOf(trace, where, frame),
  rows: rowsOf,
  step: stepFrom,
  snapshot: (trace, { frame }) => detailsOf(trace, trace.frame(frame)),
  value: (trace, { frame, expression, path }) => atOnce(valueOf(trace.frame(frame), expression, path)),
  source: (trace, { frame, level }) => atOnce(sourceOf(trace, trace.frame(frame), level)),
  timeline: timelineOf,
  plot: plotOf,
  memory: memoryOf,
  latency: latenciesOf,
  flame: flameOf,
};

export function isQuestion(name: string): name is Question {
  return Object.hasOwn(ANSWERS, name);
}

export function* answer(trace: ViewedTrace, question: Question, query: URLSearchParams): Scan<unknown> {
  const checks = Object.entries(PARAMETERS[question] as Record<string, Check<unknown>>);
  const asked = Object.fromEntries(checks.map(([name, check]) => [name, check(query.get(name) ?? "", name, query)]));
  return yield* ANSWERS[question](trace, asked as never);
}
