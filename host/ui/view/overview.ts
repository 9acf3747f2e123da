import { basename } from "node:path";
import { STOP_WORDS } from "../../command/run-words.js";
import type { Collected } from "../../model/collection.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { isNumeric } from "./numbers.js";
import type { FlameKind, Outline, Overview, TimelineKind } from "./protocol.js";
import type { Scan } from "./scan.js";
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

export function overviewOf(trace: ViewedTrace): Overview {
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

export function* outlineOf(trace: ViewedTrace, of: TimelineKind): Scan<Outline> {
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
