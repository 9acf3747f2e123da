// A snapshot as JSON text, as JavaScript values, and as a line for people.

import { NATIVE } from "../../generated/layout.js";
import type { LiveAddress } from "../../model/address.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import { metadataOf, type ProbeDescription, type RawSnapshot } from "../../model/raw-snapshot.js";
import { taskOf } from "../../model/task.js";
import { NS_A_SECOND } from "../../model/time.js";
import { type Reading, readingsOf, tupleFields } from "./reading.js";
import { decoded, meaningOf, REPLACEMENT_CHARACTER } from "./scalars.js";
import { type StackEntry, stackEntry } from "./stack.js";
import { forTerminal, quoted } from "./terminal.js";
import { entryText, readingText, stackLines } from "./text.js";

export type SnapshotValue =
  | null
  | boolean
  | number
  | bigint
  | string
  | readonly SnapshotValue[]
  | readonly StackEntry[]
  | { readonly [member: string]: SnapshotValue };

interface JsonBuilder<T> {
  plain(value: null | boolean | number | string): T;
  integer(value: bigint): T;
  float(digits: string): T;
  array(items: T[]): T;
  object(members: (readonly [string, T])[]): T;
}

export const AS_TEXT: JsonBuilder<string> = {
  plain: (value) => (typeof value === "string" ? quoted(value) : String(value)),
  integer: String,
  float: (digits) => digits,
  array: (items) => `[${items.join()}]`,
  object: (members) => `{${members.map(([name, value]) => `${quoted(name)}:${value}`).join()}}`,
};

const AS_VALUES: JsonBuilder<SnapshotValue> = {
  plain: (value) => value,
  integer: (value) => (Number.isSafeInteger(Number(value)) ? Number(value) : value),
  float: (digits) => (digits === "-0" || String(Number(digits)) === digits ? Number(digits) : digits),
  array: (items) => items,
  object: Object.fromEntries,
};

/** Converts the readings of one snapshot, and notes by its path each part that JSON cannot show as it is. */
export class JsonConversion<T> {
  readonly #missing: [string, T][] = [];
  readonly #truncated: T[] = [];
  readonly #bytes: [string, T][] = [];

  constructor(private readonly build: JsonBuilder<T>) {}

  /** The keys that follow `values` in a snapshot. */
  get notes(): [string, T][] {
    const notes: [string, T][] = [];
    if (this.#missing.length > 0) notes.push(["missing", this.build.object(this.#missing)]);
    if (this.#truncated.length > 0) notes.push(["truncated", this.build.array(this.#truncated)]);
    if (this.#bytes.length > 0) notes.push(["bytes", this.build.object(this.#bytes)]);
    return notes;
  }

  convert(reading: Reading, path: string): T {
    const { build } = this;
    if ("cut" in reading && reading.cut) this.#truncated.push(build.plain(path));
    switch (reading.kind) {
      case "scalar": {
        const meaning = meaningOf(reading.type, reading.bits);
        if (meaning.kind === "integer") return build.integer(meaning.value);
        if (meaning.kind === "float") return build.float(meaning.digits);
        return build.plain(meaning.kind === "boolean" ? meaning.value : meaning.text);
      }
      case "text": {
        const text = decoded(reading);
        if (text.includes(REPLACEMENT_CHARACTER)) {
          this.#bytes.push([path, build.plain(Buffer.from(reading.bytes).toString("hex"))]);
        }
        return build.plain(text);
      }
      case "array":
        return build.array(reading.items.map((item, index) => this.convert(item, `${path}[${index}]`)));
      case "record": {
        const members = reading.members.map(
          ([name, member]) => [name, this.convert(member, `${path}.${name}`)] as const,
        );
        return tupleFields(reading) ? build.array(members.map(([, member]) => member)) : build.object(members);
      }
      case "variant":
        return this.#variant(reading.name, reading.fields, `${path}.${reading.name}`);
      case "stack":
        return build.array(reading.entries.map((entry) => build.object(this.plainMembers({ ...entry }))));
      case "missing":
        this.#missing.push([path, build.plain(reading.why)]);
        return build.plain(null);
    }
  }

  plainMembers(members: Record<string, null | number | string>): [string, T][] {
    return Object.entries(members).map(([name, value]) => [name, this.build.plain(value)]);
  }

  #variant(name: string, fields: Reading, path: string): T {
    if (fields.kind === "record" && fields.members.length === 0) return this.build.plain(name);
    const [only, second] = tupleFields(fields) ?? [];
    return this.build.object([[name, only && !second ? this.convert(only, `${path}.0`) : this.convert(fields, path)]]);
  }
}

export type { StackEntry };

/**
 * One hit of a tracepoint, as `dump --json` prints it.
 *
 * A *path* is a key of `values`, followed by `.member` and `[index]` for a part of that value.
 */
export interface Snapshot {
  /** Its number in the trace, from 0, in the order of time. */
  readonly frame: number;
  /** Tracepoints are numbered from 1. */
  readonly tracepoint: number;
  /** Nanoseconds since the run began. */
  readonly time: number;
  readonly pid: number;
  readonly tid: number;
  /** In Go code the goroutine's id, as Go prints it; elsewhere the thread's. Null where the trace does not have it. */
  readonly task: number | null;
  /** `function`, `file` and `line` are null where they are not known. */
  readonly function: string | null;
  readonly file: string | null;
  readonly line: number | null;
  /** The address of the site, in hex. */
  readonly pc: string;
  /** The same at the entry and the return of one call, and at no other call's. Absent unless the run traced both. */
  readonly call?: number;
  /**
   * By the expression as typed; `$args`, `$locals` and `$regs` spread into one key a name.
   *
   * Integers are numbers, and bigints beyond 2^53. Floats are numbers, but for `"nan"`, `"inf"` and `"-inf"`, and a
   * long double with more digits than a number holds, which is a string of them. Pointers are hex strings, strings
   * are text, enums are names, structs are objects, and arrays and containers are arrays. What is missing is null.
   */
  readonly values: { readonly [expression: string]: SnapshotValue };
  /** The reason for each null, by its path. Absent where there is none. */
  readonly missing?: { readonly [path: string]: string };
  /** The paths of texts, arrays, structs and stacks that go on past what is shown. Absent where there is none. */
  readonly truncated?: readonly string[];
  /** By path, the exact bytes in hex of each text that shows U+FFFD, as bytes that are not UTF-8 do. */
  readonly bytes?: { readonly [path: string]: string };
}

const NANOSECOND_DIGITS = 9;

function describeSite(position: SourcePosition, pc: LiveAddress): { entry: StackEntry; json: string; text: string } {
  const entry = stackEntry(position, pc);
  const json = AS_TEXT.object(new JsonConversion(AS_TEXT).plainMembers({ ...entry })).slice(1, -1);
  return { entry, json, text: entryText(entry) };
}

const fixedSiteOf = onceEach(({ position, address }: ProbeDescription) => describeSite(position, address));

const siteOf = ({ probe, position, pc }: RawSnapshot): ReturnType<typeof describeSite> =>
  position === probe.position ? fixedSiteOf(probe) : describeSite(position, pc);

/** `values`, and the keys after it. */
function contents<T>(frame: RawSnapshot, build: JsonBuilder<T>): (readonly [string, T])[] {
  const conversion = new JsonConversion(build);
  const values = build.object(readingsOf(frame).map(([name, reading]) => [name, conversion.convert(reading, name)]));
  return [["values", values], ...conversion.notes];
}

function callOf(frame: RawSnapshot): number | undefined {
  return Math.floor(metadataOf(frame, "callNumber") / NATIVE.CALL_NUMBER_STEP) || undefined;
}

export function snapshotOf(frame: RawSnapshot): Snapshot {
  const { number, time, pid, tid, probe } = frame;
  const rest = Object.fromEntries(contents(frame, AS_VALUES)) as Pick<Snapshot, "values">;
  const [call, { entry }] = [callOf(frame), siteOf(frame)];
  return { frame: number, tracepoint: probe.tracepoint, time, pid, tid, task: taskOf(frame), ...entry, ...(call && { call }), ...rest };
}

/** One line, with every digit of every number. */
export function snapshotJson(frame: RawSnapshot): string {
  const { number, time, pid, tid, probe } = frame;
  let json = `{"frame":${number},"tracepoint":${probe.tracepoint},"time":${time},"pid":${pid},"tid":${tid},`;
  json += `"task":${taskOf(frame)},${siteOf(frame).json}`;
  const call = callOf(frame);
  if (call) json += `,"call":${call}`;
  for (const [name, value] of contents(frame, AS_TEXT)) json += `,"${name}":${value}`;
  return `${json}}`;
}

/** For people, and safe for a terminal: one line, and one more for each frame of a stack. */
export function snapshotText(frame: RawSnapshot): string {
  const { number, time, tid, probe } = frame;
  const values: string[] = [];
  const stack: string[] = [];
  for (const [name, reading] of readingsOf(frame)) {
    if (reading.kind === "stack") stack.push(...stackLines(reading.entries), ...(reading.cut ? ["..."] : []));
    else values.push(`${forTerminal(name)} = ${readingText(reading)}`);
  }
  const seconds = (time / NS_A_SECOND).toFixed(NANOSECOND_DIGITS);
  // The pc of a store does not tell which watchpoint was hit.
  const watch = probe.kind === "watch" ? ` (tracepoint ${probe.tracepoint})` : "";
  const heading = `#${number} ${seconds}s [${tid}] ${siteOf(frame).text}${watch}`;
  return [values.length > 0 ? `${heading}: ${values.join(", ")}` : heading, ...stack].join("\n    ");
}
