// Which values differ from those of the tracepoint's previous snapshot.

import type { RawSnapshot, ProbeDescription } from "../../model/raw-snapshot.js";
import { readingsOf } from "../../trace/values/collected.js";
import { partsOf, pathTo } from "../../trace/values/parts.js";
import type { Reading } from "../../trace/values/reading.js";
import { shortened } from "../../trace/values/terminal.js";
import { readingText } from "../../trace/values/text.js";
import type { Command } from "./command.js";
import { BACKWARDS, type Timeline } from "./timeline.js";

/** After a step. `info changes` shows the whole. */
const BRIEF = { changes: 12, characters: 100 };
const WHOLE = { changes: Infinity, characters: Infinity };

/** A step follows its own thread's last step or hit. A hit follows the last hit, in any thread. */
function previousOf(
  timeline: Timeline,
  { number, tid, probe: own }: RawSnapshot,
  to?: number,
): Promise<RawSnapshot | undefined> {
  const isStep = own.kind === "step";
  const probe = ({ tracepoint, kind }: ProbeDescription): boolean =>
    tracepoint === own.tracepoint && (isStep || kind !== "step");
  return timeline.find(number - 1, BACKWARDS, { probe, tid: isStep ? tid : undefined }, to);
}

interface Change {
  readonly path: string;
  readonly was: string;
  readonly now: string;
}

/** The smallest parts that differ. Where the shapes differ, that is the whole. */
function changesIn(path: string, was: Reading, now: Reading): Change[] {
  const [before, after] = [partsOf(was), partsOf(now)];
  const variantOf = (reading: Reading): string => (reading.kind === "variant" ? reading.name : "");
  const isSameShape =
    after.length > 0 &&
    variantOf(was) === variantOf(now) &&
    before.length === after.length &&
    after.every(({ name }, index) => name === before[index]!.name);
  if (isSameShape) {
    return after.flatMap(({ name, reading }, index) => changesIn(pathTo(path, name), before[index]!.reading, reading));
  }
  const change = { path, was: readingText(was), now: readingText(now) };
  return change.was === change.now ? [] : [change];
}

function changesBetween(previous: RawSnapshot, frame: RawSnapshot): Change[] {
  const before = new Map(readingsOf(previous));
  return readingsOf(frame).flatMap(([name, now]) => {
    const was = before.get(name);
    if (!was) return [{ path: name, was: "<not collected>", now: readingText(now) }];
    return changesIn(name, was, now);
  });
}

function describe(previous: RawSnapshot, frame: RawSnapshot, most: typeof BRIEF): string[] {
  const changes = changesBetween(previous, frame);
  if (changes.length === 0) return [`Nothing changed since frame ${previous.number}.`];
  const hidden = changes.length - most.changes;
  const short = (text: string): string => shortened(text, most.characters);
  return [
    `Changed since frame ${previous.number}:`,
    ...changes.slice(0, most.changes).map(({ path, was, now }) => `  ${path} = ${short(now)} (was ${short(was)})`),
    ...(hidden > 0 ? [`  and ${hidden} more, which \`info changes\` shows`] : []),
  ];
}

/** It looks back only as far as it can at once. */
export async function changeLines(timeline: Timeline, frame: RawSnapshot): Promise<string[]> {
  if (frame.probe.collection.collected.length === 0) return [];
  const reach = timeline.reach(frame.number, BACKWARDS);
  const previous = await previousOf(timeline, frame, reach);
  if (previous) return describe(previous, frame, BRIEF);
  return reach === undefined ? [] : ["No earlier frame of this tracepoint is near; `info changes` looks further."];
}

export const infoChanges: Command = {
  name: "changes",
  summary: "Show what changed since the tracepoint's previous frame",
  async run({ timeline, frame }) {
    const previous = await previousOf(timeline, frame);
    return previous ? describe(previous, frame, WHOLE) : ["This is the first frame of its tracepoint."];
  },
};
