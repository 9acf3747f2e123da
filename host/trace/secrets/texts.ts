// Finds secrets within a text: the password of a URL, and the value after a secret's name in a flag, a query, a header or
// JSON. A text of the program's has one character for each byte. Repeats are bounded, since the program chooses the text.

import { basename } from "node:path";
import { outline } from "../../compile/language/splitting.js";
import { FIRST_NON_ASCII } from "../../model/byte-writer.js";
import { looksSecret, type NameTest } from "./names.js";

export const REDACTED_TEXT = "<redacted>";

export type Stretch = readonly [from: number, to: number];

export const SCHEME_END = "://";

const USER = String.raw`://[^\s\0"/?#@:[]{0,256}:(?!\d+[/?#\s\0"])`;
/** A password may hold `@` and `/` as they are, so it ends at the last `@` before a query or another URL. */
const URL_SECRETS = [
  new RegExp(String.raw`${USER}([^\s\0"@]{1,2048}(?:@(?:(?!://)[^\s\0"?]){0,256})?)@`, "dg"),
  // A token in place of the user.
  /:\/\/([\w-]{20,2048})@/dg,
];
const CUT_PASSWORD = new RegExp(String.raw`${USER}([^\s\0"@]{1,2048})$`, "dg");
/** Go's MySQL driver takes a URL without a scheme. */
const DSN_PASSWORD = /(?<=\w):([^\s\0]{1,256})@(?:tcp|unix)\(/dg;
const URL = /:\/\/[^\s\0"]*/g;

const NAMED = /(?<![\w.-])(?:([\w.-]{1,80})(["']?) ?(=|:(?![:/])) *|(-[\w.-]{1,80}) +(?!-))/g;
const LONE_FLAG = /^(-[\w.-]{1,80})\0?$/;
const VALUES = {
  quoted: /"((?:\\[^]|[^"\\\0])*)|'([^'\0]*)/dy,
  line: /([^\r\n\0]*)/dy,
  word: /([^\s\0]*)/dy,
  item: /([^\s\0&;,"}]*)/dy,
};

/** Whatever `secretsIn` finds has one of these in it. */
export const SECRET_SIGNS = /[=:](?<=[\w"'][\w"' ].)|:\/\/|--[a-zA-Z]|-(?<![\w.].)[a-zA-Z]{2}/g;

function groupAt(pattern: RegExp, text: string, at: number): Stretch | undefined {
  pattern.lastIndex = at;
  const groups = pattern.exec(text)?.indices;
  return groups?.[1] ?? groups?.[2];
}

const groupsIn = (pattern: RegExp, text: string): Stretch[] =>
  Array.from(text.matchAll(pattern), ({ indices }) => indices![1]!);

function namedValuesIn(text: string, isSecret: NameTest): Stretch[] {
  const found: Stretch[] = [];
  for (let match; (match = NAMED.exec(text));) {
    const [, name = match[4]!, quote, sign] = match;
    if (!isSecret(name.replace(/^-+/, ""))) continue;
    const isWholeLine = !quote && (sign === ":" || (sign === "=" && match.index === 0));
    const bare = isWholeLine ? VALUES.line : name.startsWith("-") ? VALUES.word : VALUES.item;
    const value = groupAt(VALUES.quoted, text, NAMED.lastIndex) ?? groupAt(bare, text, NAMED.lastIndex)!;
    if (value[1] > value[0]) found.push(value);
    NAMED.lastIndex = value[1];
  }
  return found;
}

export const SHORTEST_DISTINCTIVE = 6;
const SHORTEST_DISTINCTIVE_WORD = 12;
const WORD_OR_NUMBER = /^(?:[A-Z]?[a-z]+|[A-Z]+|\d+)$/;

/** Whether the same bytes elsewhere must be a copy. To mask every `postgres` would spoil true values, and tell the password. */
export function isDistinctive(bytes: Buffer, start = 0, end = bytes.length): boolean {
  const size = end - start;
  if (size >= SHORTEST_DISTINCTIVE_WORD) return true;
  return size >= SHORTEST_DISTINCTIVE && !WORD_OR_NUMBER.test(bytes.toString("latin1", start, end));
}

export interface TextRules {
  readonly inUrls?: NameTest | undefined;
  readonly anywhere?: NameTest | undefined;
}

/** They may overlap. `isCut` says that the text went on. */
export function secretsIn(text: string, { inUrls, anywhere }: TextRules, isCut = false): Stretch[] {
  const found = anywhere ? namedValuesIn(text, anywhere) : [];
  if (!inUrls) return found;
  if (text.includes("@")) found.push(...[...URL_SECRETS, DSN_PASSWORD].flatMap((it) => groupsIn(it, text)));
  if (isCut) found.push(...groupsIn(CUT_PASSWORD, text));
  if (inUrls === anywhere || !text.includes("=")) return found;
  for (const { 0: url, index } of text.matchAll(URL))
    for (const [from, to] of namedValuesIn(url, inUrls)) found.push([index + from, index + to]);
  return found;
}

/** Of UTF-16 and UTF-32. */
const WIDE_UNITS = [2, 4].map((size) => ({ size, schemeEnd: SCHEME_END.replace(/./g, (it) => it.padEnd(size, "\0")) }));
const NOT_ASCII = 0xff;

/** The secrets of the URLs in wide strings, in bytes. Each comes with its own text, of a byte for each unit. */
export function secretsInWide(text: string, rules: TextRules, isCut: boolean): { stretch: Stretch; secret: Buffer }[] {
  return WIDE_UNITS.flatMap(({ size, schemeEnd }) => {
    if (!text.includes(schemeEnd)) return [];
    const bytes = Buffer.from(text, "latin1");
    const narrow = Buffer.alloc(Math.floor(bytes.length / size));
    for (let at = 0; at < narrow.length; at++) {
      const unit = bytes.readUIntLE(at * size, size);
      narrow[at] = unit < FIRST_NON_ASCII ? unit : NOT_ASCII;
    }
    return secretsIn(narrow.toString("latin1"), rules, isCut).map(([from, to]) => ({
      stretch: [from * size, to * size] as const,
      secret: narrow.subarray(from, to),
    }));
  });
}

/** Whether the argument after this one is a secret, as it is after `--password`. */
export function awaitsSecret(argument: string, isSecret: NameTest): boolean {
  const flag = LONE_FLAG.exec(argument)?.[1];
  return flag !== undefined && isSecret(flag.replace(/^-+/, ""));
}

export function withoutStretches(text: string, stretches: readonly Stretch[]): string {
  let [kept, done] = ["", 0];
  for (const [from, to] of stretches.toSorted((a, b) => a[0] - b[0])) {
    if (from >= done) kept += text.slice(done, from) + REDACTED_TEXT;
    done = Math.max(done, to);
  }
  return kept + text.slice(done);
}

/** Flags whose names say nothing. Each pattern sees the argument before, a zero, and the argument itself. */
const FLAGS_OF_PROGRAMS: readonly (readonly [program: RegExp, secret: RegExp])[] = [
  [/^(mysql|mariadb)/, /\0-p(.+)/ds],
  [/^(sshpass|mongo)/, /(?:^-p\0|\0-p)(.+)/ds],
  [/^(redis|valkey)-(cli|benchmark)$/, /^-a\0(.+)/ds],
  [/^curl$/, /(?:^(?:-u|-U|--user|--proxy-user)\0|\0-[uU]|\0--(?:proxy-)?user=)[^:]*:(.+)/ds],
];

/** The secrets in each argument of a command. */
export function secretsInCommand(command: readonly string[], isSecret: NameTest): Stretch[][] {
  const patterns: RegExp[] = [];
  return command.map((argument, index) => {
    const before = command[index - 1] ?? "";
    const found = secretsIn(argument, { inUrls: isSecret, anywhere: isSecret });
    if (awaitsSecret(before, isSecret) && /^[^-]/.test(argument)) found.push([0, argument.length]);
    for (const pattern of patterns) {
      const value = pattern.exec(`${before}\0${argument}`)?.indices![1];
      if (value) found.push([value[0] - before.length - 1, argument.length]);
    }
    // The program may come after `env`, `sudo` or the like.
    for (const [program, secret] of FLAGS_OF_PROGRAMS) if (program.test(basename(argument))) patterns.push(secret);
    return found;
  });
}

export function maskCommand(command: readonly string[], isSecret: NameTest = looksSecret): string[] {
  return secretsInCommand(command, isSecret).map((found, at) => withoutStretches(command[at]!, found));
}

// The text of a tracepoint, or of one of its expressions.

const STRING = String.raw`"(?:\\.|[^"\\])*"`;
/** A name, or the key of a subscript. Other strings are matched only so that they are passed over. */
const MENTIONS = new RegExp(String.raw`\[\s*"([^"\\]*)"\s*\]|${STRING}|([$\p{L}_][$\p{L}\d_]*)`, "gu");
const COMPARISON = String.raw`(?:[=!]=|[<>]=?)`;
const NUMBER = String.raw`(?:-?\b\d[\w.]*|'(?:\\.|[^'\\])+')`;
const LITERALS = new RegExp(
  String.raw`(\[\s*${STRING}\s*\])|${STRING}|(?<=${COMPARISON}\s*)${NUMBER}|${NUMBER}(?=\s*${COMPARISON})`,
  "g",
);
const BETWEEN_OPERANDS = /&&|\|\||,|\b(?:if|collect|printf|limit|every)\b|$/g;

export function mentionsSecret(expression: string, isSecret: NameTest): boolean {
  const names = Array.from(expression.matchAll(MENTIONS), ([, key, name]) => key ?? name ?? []).flat();
  return names.some(isSecret);
}

/** Without the literals that a secret is compared with. */
export function maskSource(source: string, isSecret: NameTest): string {
  const found: Stretch[] = [];
  let start = 0;
  for (const { 0: separator, index: end } of outline(source).matchAll(BETWEEN_OPERANDS)) {
    const operand = source.slice(start, end);
    if (mentionsSecret(operand, isSecret)) {
      for (const { 0: literal, 1: subscript, index } of operand.matchAll(LITERALS))
        if (!subscript) found.push([start + index, start + index + literal.length]);
    }
    start = end + separator.length;
  }
  return withoutStretches(source, found);
}
