import type { LiveAddress } from "../../model/address.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot, ProbeDescription } from "../../model/raw-snapshot.js";
import { NS_A_SECOND } from "../../model/time.js";
import { readingsOf } from "./reading.js";
import { AS_TEXT, AS_VALUES, type JsonBuilder, JsonConversion, type SnapshotValue } from "./json.js";
import { type StackEntry, stackEntry } from "./stack.js";
import { forTerminal } from "./terminal.js";
import { placeText, readingText, stackLines } from "./text.js";

export { frameFilter } from "./filter.js";
export type { SnapshotValue, StackEntry };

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
  /** `function`, `file` and `line` are null where they are not known. */
  readonly function: string | null;
  readonly file: string | null;
  readonly line: number | null;
  /** The address of the site, in hex. */
  readonly pc: string;
  /**
   * By the expression as typed; `$args`, `$locals` and `$regs` spread into one key a name.
   *
   * Integers are numbers, and bigints beyond 2^53. Floats are numbers, but for `"nan"`, `"inf"` and `"-inf"`, and a
   * long double with more digits than a number holds, which is a string of them. Pointers are hex strings, strings
   * are text, enums are names, structs are objects, and arrays and containers are arrays. What could not be had is null.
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
  return { entry, json, text: entry.function === null ? entry.pc : placeText(entry) };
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

export function snapshotOf(frame: RawSnapshot): Snapshot {
  const { number, time, pid, tid, probe } = frame;
  const rest = Object.fromEntries(contents(frame, AS_VALUES)) as Pick<Snapshot, "values">;
  return { frame: number, tracepoint: probe.tracepoint, time, pid, tid, ...siteOf(frame).entry, ...rest };
}

/** One line, with every digit of every number. */
export function snapshotJson(frame: RawSnapshot): string {
  const { number, time, pid, tid, probe } = frame;
  let json = `{"frame":${number},"tracepoint":${probe.tracepoint},"time":${time},"pid":${pid},"tid":${tid},`;
  json += siteOf(frame).json;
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
  // The place of a store does not tell which watch it was.
  const watch = probe.kind === "watch" ? ` (tracepoint ${probe.tracepoint})` : "";
  const heading = `#${number} ${seconds}s [${tid}] ${siteOf(frame).text}${watch}`;
  return [values.length > 0 ? `${heading}: ${values.join(", ")}` : heading, ...stack].join("\n    ");
}
