// A snapshot as JSON text, as JavaScript values, and as a line for people.

import { NATIVE } from "../../generated/layout.js";
import { type ByteWriter, codeOf, Literal, textOf } from "../../model/byte-writer.js";
import { onceEach, onceEachInRuns } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { laneOf, taskAt } from "../../model/task.js";
import { NS_A_SECOND } from "../../model/time.js";
import { entryJson, objectOf, type SnapshotValue, writeObject } from "./json.js";
import { Notes, writeNotes } from "./json-notes.js";
import { type HitPlace, Machine } from "./machine.js";
import { printfLineAt } from "./printf-line.js";
import { readingsAt } from "./reader.js";
import type { StackReading } from "./reading.js";
import type { SnapshotOf } from "./snapshot-type.js";
import { type StackEntry, stackEntry } from "./stack.js";
import { entryText, stackLines, writeNamed } from "./text.js";

export type { SnapshotValue, StackEntry };

/** One hit of a tracepoint, as `dump --json` prints it. */
export type Snapshot = SnapshotOf<SnapshotValue>;

/** What every snapshot at one place shows alike. */
const headingOf = onceEachInRuns(({ probe, position, pc }: HitPlace) => {
  const entry = stackEntry(position, pc);
  // The pc of a store does not tell which watchpoint was hit.
  const watch = probe.kind === "watch" ? ` (tracepoint ${probe.tracepoint})` : "";
  return {
    entry,
    beforeTime: new Literal(`,"tracepoint":${probe.tracepoint},"time":`),
    json: new Literal(`,${entryJson(entry).slice(1, -1)}`),
    text: new Literal(`] ${entryText(entry)}${watch}`),
  };
});

/** These two are 0 where there is none. */
export const callAt = (machine: Machine): number => Math.floor(machine.callNumber / NATIVE.CALL_NUMBER_STEP) || 0;
const taskIn = ({ probe, goroutine, tid }: Machine): number => taskAt(probe, laneOf(goroutine, tid)) || 0;

export function snapshotAt(machine: Machine): Snapshot {
  const { number: frame, time, pid, tid, hitPlace } = machine;
  const { function: name, file, line, pc } = headingOf(hitPlace).entry;
  const { tracepoint } = hitPlace.probe;
  const [task, call, readings] = [taskIn(machine) || null, callAt(machine), readingsAt(machine)];
  const values = objectOf(readings);
  const snapshot: { -readonly [Key in keyof Snapshot]: Snapshot[Key] } = call
    ? { frame, tracepoint, time, pid, tid, task, function: name, file, line, pc, call, values }
    : { frame, tracepoint, time, pid, tid, task, function: name, file, line, pc, values };
  const { missing, truncated, bytes, symbols } = new Notes(readings);
  if (missing.length > 0) snapshot.missing = Object.fromEntries(missing);
  if (truncated.length > 0) snapshot.truncated = truncated;
  if (bytes.length > 0) snapshot.bytes = Object.fromEntries(bytes);
  if (symbols.length > 0) snapshot.symbols = Object.fromEntries(symbols);
  return snapshot;
}

/** Writes the snapshot that a machine is at, without a line end after it. */
export type SnapshotWriter = (out: ByteWriter, machine: Machine) => void;

const [END, HASH, SPACE, POINT] = [codeOf("}"), codeOf("#"), codeOf(" "), codeOf(".")];
const [COLON, COMMA] = [new Literal(": "), new Literal(", ")];
const keyOf = (name: string): Literal => new Literal(`,"${name}":`);
// prettier-ignore
const KEYS = {
  frame: new Literal('{"frame":'), call: keyOf("call"),
  values: keyOf("values"),
};

/** Threads whose ids leave the same remainder take turns at an entry. */
const THREADS_KEPT = 1024;

/** Remembers what `make` gives for the thread of a snapshot. */
export function onceEachThread<T>(make: (pid: number, tid: number) => T): (machine: Machine) => T {
  const threads = new Array<{ pid: number; tid: number; value: T } | undefined>(THREADS_KEPT).fill(undefined);
  return ({ pid, tid }) => {
    const index = tid & (THREADS_KEPT - 1);
    const known = threads[index];
    return (known?.tid === tid && known.pid === pid ? known : (threads[index] = { pid, tid, value: make(pid, tid) }))
      .value;
  };
}

/** What names a thread in each format. */
const threadTextsAt = onceEachThread((pid, tid) => {
  const json = `,"pid":${pid},"tid":${tid},"task":`;
  // `withTask` is for a hit whose task is the thread.
  return { tid, beforeTask: new Literal(json), withTask: new Literal(`${json}${tid}`), text: new Literal(`s [${tid}`) };
});

function writeOrigin(out: ByteWriter, machine: Machine): void {
  const texts = threadTextsAt(machine);
  const task = taskIn(machine);
  if (task === texts.tid && task) return out.literal(texts.withTask);
  out.literal(texts.beforeTask);
  if (task) out.decimal(task);
  else out.text("null");
}

/** One line, with every digit of every number. */
export const writeSnapshotJson: SnapshotWriter = (out, machine) => {
  const heading = headingOf(machine.hitPlace);
  out.literal(KEYS.frame);
  out.decimal(machine.number);
  out.literal(heading.beforeTime);
  out.decimal(machine.time);
  writeOrigin(out, machine);
  out.literal(heading.json);
  const call = callAt(machine);
  if (call) {
    out.literal(KEYS.call);
    out.decimal(call);
  }
  out.literal(KEYS.values);
  const readings = readingsAt(machine);
  if (writeObject(out, readings)) writeNotes(out, readings);
  out.byte(END);
};

/** Only the first line of a snapshot starts at the margin. */
const NEXT_LINE = "\n    ";

const linesOfStack = onceEach(({ entries, cut }: StackReading) =>
  Buffer.from([...stackLines(entries), ...(cut ? ["..."] : [])].map((line) => NEXT_LINE + line).join("")),
);

/** For people, and safe for a terminal: one line, and one more for each frame of a stack. */
export const writeSnapshotText: SnapshotWriter = (out, machine) => {
  const { time } = machine;
  const seconds = Math.floor(time / NS_A_SECOND);
  out.byte(HASH);
  out.decimal(machine.number);
  out.byte(SPACE);
  out.decimal(seconds);
  out.byte(POINT);
  out.nineDigits(Math.max(0, time - seconds * NS_A_SECOND) | 0);
  out.literal(threadTextsAt(machine).text);
  out.literal(headingOf(machine.hitPlace).text);
  const readings = readingsAt(machine);
  const line = printfLineAt(machine);
  if (line) out.text(`: ${line.replaceAll("\n", NEXT_LINE)}`);
  let shown = 0;
  for (let index = 0; line === undefined && index < readings.length; index++) {
    const named = readings[index]!;
    if (named[1].kind === "stack") continue;
    out.literal(shown++ === 0 ? COLON : COMMA);
    writeNamed(out, named);
  }
  if (shown === readings.length) return;
  for (const [, reading] of readings) if (reading.kind === "stack") out.bytes(linesOfStack(reading));
};

export const snapshotJson = (frame: RawSnapshot): string => textOf((out) => writeSnapshotJson(out, new Machine(frame)));
export const snapshotOf = (frame: RawSnapshot): Snapshot => snapshotAt(new Machine(frame));
