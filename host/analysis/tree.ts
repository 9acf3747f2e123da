// Calls as the lines of a function graph, in the manner of Ftrace.

import { textOf } from "../model/byte-writer.js";
import type { RawSnapshot } from "../model/raw-snapshot.js";
import { taskAt } from "../model/task.js";
import { durationText } from "../model/time.js";
import { AS_TEXT, plainMembers, writeObject } from "../trace/values/json.js";
import type { NamedReading } from "../trace/values/reading.js";
import { stackEntry } from "../trace/values/stack.js";
import { forTerminal } from "../trace/values/terminal.js";
import { placeText, namedText, readingText } from "../trace/values/text.js";
import { RESULT, valuesAt } from "./call-values.js";
import { type Call, type CallVisitor, type Hit, NO_FRAME } from "./call.js";

export interface TreeOptions {
  /** How many levels of calls are shown. */
  readonly depth?: number | undefined;
  /** In nanoseconds. Shorter calls are left out, and so are snapshots between calls. */
  readonly minDuration?: number | undefined;
}

/** The opening line waits, since a call with nothing to show within it takes one line, or none. */
export interface Branch {
  readonly entry: RawSnapshot | undefined;
  isOpened: boolean;
}

export interface ThreadId {
  readonly pid: number;
  readonly tid: number;
  readonly lane: number;
}

const TID_WIDTH = 7;
const DURATION_WIDTH = 11;
/** Deeper calls show their depth as a number. */
const MOST_INDENTED = 60;

export const TREE_HEADING = `${"TID".padStart(TID_WIDTH)} ${"DURATION".padStart(DURATION_WIDTH)} | CALL`;

/** Less the result, and what a system call's name and success say already. */
function itemsOf(values: readonly NamedReading[]): string[] {
  return values
    .filter(([name, reading]) => name !== RESULT && name !== "$syscall" && reading.kind !== "stack")
    .map(namedText)
    .filter((item) => item !== "$errno = 0");
}

const listed = (values: readonly NamedReading[]): string => itemsOf(values).join(", ");

function resultIn(values: readonly NamedReading[]): string {
  const result = values.find(([name]) => name === RESULT);
  return result ? ` = ${readingText(result[1], result[2]?.format)}` : "";
}

function doubtAbout(call: Call<Branch>): string {
  if (call.returnFrame === NO_FRAME) return call.site.function.returns === "none" ? "" : "no return was recorded";
  return Number.isNaN(call.duration) ? "it began before the run" : "";
}

function comment(...parts: string[]): string {
  const text = parts.filter((part) => part !== "").join(": ");
  return text && `  /* ${text} */`;
}

abstract class TreeVisitor implements CallVisitor<Branch> {
  protected readonly depth: number;
  protected readonly minDuration: number;

  constructor(
    { depth = Infinity, minDuration = 0 }: TreeOptions,
    protected readonly emit: (thread: ThreadId, line: string) => void,
  ) {
    this.depth = depth;
    this.minDuration = minDuration;
  }

  enter(call: Call<Branch>, hit: Hit | undefined): void {
    if (call.depth < this.depth) call.tag = { entry: hit?.snapshot(), isOpened: false };
  }

  leave(call: Call<Branch>, hit: Hit | undefined): void {
    if (call.tag && (call.tag.isOpened || call.elapsed >= this.minDuration)) this.show(call, call.tag, hit?.snapshot());
  }

  protected abstract show(call: Call<Branch>, branch: Branch, exit: RawSnapshot | undefined): void;
}

/** Its lines are safe for a terminal. */
export class TextTree extends TreeVisitor {
  point(hit: Hit, within: Call<Branch> | undefined): void {
    const depth = within ? within.depth + 1 : 0;
    if (this.minDuration > 0 || depth > this.depth) return;
    this.open(within);
    const frame = hit.snapshot();
    const place = placeText(stackEntry(frame.position, frame.pc));
    this.#line(
      within?.thread ?? { pid: hit.pid, tid: hit.tid, lane: hit.lane },
      NaN,
      depth,
      comment(place, listed(valuesAt(frame))).trimStart(),
    );
  }

  /** Shows the opening lines of a call and its callers, where they still wait. */
  open(innermost: Call<Branch> | undefined): void {
    const waiting: Call<Branch>[] = [];
    for (let call = innermost; call && !call.tag?.isOpened; call = call.parent) if (call.tag) waiting.push(call);
    for (const call of waiting.reverse()) {
      call.tag!.isOpened = true;
      this.#line(
        call.thread,
        NaN,
        call.depth,
        `${forTerminal(call.site.function.name)}(${listed(valuesAt(call.tag!.entry))}) {`,
      );
    }
  }

  protected show(call: Call<Branch>, { entry, isOpened }: Branch, exit: RawSnapshot | undefined): void {
    this.open(call.parent);
    const name = forTerminal(call.site.function.name);
    const atExit = valuesAt(exit);
    const [before, after] = [itemsOf(valuesAt(entry)), itemsOf(atExit)];
    const news = after.filter((item) => !before.includes(item)).join(", ");
    const text = isOpened
      ? `}${resultIn(atExit)}${comment(name, news, doubtAbout(call))}`
      : `${name}(${(entry ? before : after).join(", ")})${resultIn(atExit)};${comment(entry ? news : "", doubtAbout(call))}`;
    this.#line(call.thread, call.duration, call.depth, text);
  }

  #line(thread: ThreadId, duration: number, depth: number, text: string): void {
    const time = Number.isNaN(duration) ? "" : durationText(duration);
    const indent = "  ".repeat(Math.min(depth, MOST_INDENTED)) + (depth > MOST_INDENTED ? `[${depth}] ` : "");
    this.emit(thread, `${String(thread.tid).padStart(TID_WIDTH)} ${time.padStart(DURATION_WIDTH)} | ${indent}${text}`);
  }
}

function valuesJson(frame: RawSnapshot | undefined): string {
  return frame ? textOf((out) => writeObject(out, valuesAt(frame))) : "null";
}

/** One object a call, as each ends. */
export class JsonTree extends TreeVisitor {
  protected show(call: Call<Branch>, { entry }: Branch, exit: RawSnapshot | undefined): void {
    const { site, thread, depth, start, duration, self } = call;
    const known = (time: number): number | null => (Number.isNaN(duration) ? null : time);
    const members = plainMembers({
      ...{
        function: site.function.name,
        pid: thread.pid,
        tid: call.tid,
        task: taskAt(site.probe, thread.lane) || null,
        depth,
      },
      ...{ start: entry ? start : known(start), duration: known(duration), self: known(self) },
      ...{ entryFrame: entry?.number ?? null, returnFrame: exit?.number ?? null },
    });
    this.emit(thread, AS_TEXT.object([...members, ["entry", valuesJson(entry)], ["return", valuesJson(exit)]]));
  }
}
