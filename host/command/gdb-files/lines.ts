// The text of a command file, cut into commands and their parts.

import { cutAt } from "../../compile/language/splitting.js";
import { readAtMost } from "../../system/bounded-read.js";
import { errors } from "./errors.js";

const MAX_FILE_BYTES = 8 * 1024 * 1024;

export interface CommandLine {
  /** `FILE:LINE` */
  readonly origin: string;
  readonly word: string;
  readonly rest: string;
}

function readText(path: string): string {
  let bytes: Buffer | undefined;
  try {
    bytes = readAtMost(path, MAX_FILE_BYTES);
  } catch (error) {
    throw errors.unreadable(path, error);
  }
  if (!bytes) throw errors.tooLarge(path, MAX_FILE_BYTES);
  const text = new TextDecoder().decode(bytes);
  if (text.includes("\0")) throw errors.notText(path);
  return text;
}

export function lineOf(text: string, origin: string): CommandLine {
  const word = /^[\w-]+|^\S*/.exec(text)![0];
  return { origin, word, rest: text.slice(word.length).trim() };
}

export function readLines(path: string): CommandLine[] {
  const lines: CommandLine[] = [];
  let pending: string[] = [];
  [...readText(path).split(/\r\n?|\n/), ""].forEach((physical, index) => {
    const isContinued = physical.endsWith("\\");
    pending.push(isContinued ? physical.slice(0, -1) : physical);
    if (isContinued) return;
    const [text] = cutAt(pending.join("").trim(), /(^|\s)#/);
    if (text) lines.push(lineOf(text, `${path}:${index + 2 - pending.length}`));
    pending = [];
  });
  return lines;
}

/** `tr|ace` gives `trace`. */
export type FullName<Marked extends string> = Marked extends `${infer Least}|${infer Rest}`
  ? `${Least}${Rest}`
  : Marked;

export const fullName = <Marked extends string>(marked: Marked): FullName<Marked> =>
  marked.replace("|", "") as FullName<Marked>;

/** The name that `word` abbreviates. In each of `names`, a `|` follows the least that GDB takes. */
export function unabbreviated<Marked extends string>(
  word: string,
  names: readonly Marked[],
): FullName<Marked> | undefined {
  const found = names.find((name) => word.startsWith(name.split("|")[0]!) && fullName(name).startsWith(word));
  return found === undefined ? undefined : fullName(found);
}

/** An integer as C writes it. */
export function integerIn(text: string, what: string): bigint {
  const [, sign, digits] = /^([-+]?)\s*(0x[\da-f]+|0[0-7]*|[1-9]\d*)u?l{0,2}$/i.exec(text) ?? [];
  if (digits === undefined) throw errors.expected(what, text);
  const magnitude = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  return sign === "-" ? -magnitude : magnitude;
}

export function countIn(text: string, what: string, least = 0): number {
  const value = integerIn(text, what);
  if (value < least || value > Number.MAX_SAFE_INTEGER) throw errors.expected(what, text);
  return Number(value);
}

/** The state variable in which GDB's agent gives the time. */
export const TIMESTAMP = "trace_timestamp";
