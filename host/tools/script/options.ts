// `#pragma D option` and -x.

import { resolve } from "node:path";
import { didYouMean } from "../../compile/expression/errors.js";
import { errors } from "./errors.js";
import type { Position } from "./syntax.js";

const MB = 1 << 20;

const SWITCHES = [
  "quiet",
  "flowindent",
  "defaultargs",
  "argref",
  "zdefs",
  "aggsortkey",
  "aggsortrev",
  "hostonly",
] as const;

/** Each numeric option's default and bounds. */
const NUMBERS = {
  strsize: { initial: 256, least: 1, most: 64 * 1024 },
  ustackframes: { initial: 64, least: 1, most: Infinity },
  maxframes: { initial: Infinity, least: 1, most: Infinity },
  stackindent: { initial: 14, least: 0, most: 1024 },
  aggsortpos: { initial: 0, least: 0, most: Infinity },
  aggsortkeypos: { initial: 0, least: 0, most: Infinity },
  dynvarsize: { initial: 256 * MB, least: 1, most: 1024 * MB },
  nspec: { initial: 1024, least: 0, most: 64 * 1024 },
  specsize: { initial: 4 * MB, least: 1, most: 1024 * MB },
  aggsize: { initial: 256 * MB, least: 1, most: 1024 * MB },
};

/** These tune parts of DTrace that have no counterpart here. `destructive` permits what is refused in any case. */
// prettier-ignore
const IGNORED = [
  "aggrate", "bufpolicy", "bufresize", "bufsize", "cleanrate", "destructive", "evaltime", "jstackframes",
  "jstackstrsize", "mangled", "nolibs", "scratchsize", "stackframes", "statusrate", "switchrate", "temporal",
];

/** The preprocessor has run by the time that a pragma is read, so only -x can set these. Each stands for a flag of cpp's. */
const CPP_OPTIONS = new Map([
  ["cpp", ""],
  ["define", "-D"],
  ["undef", "-U"],
  ["incdir", "-I"],
]);

/** Undefined for an option that is not the preprocessor's. */
export function cppFlagsOf(text: string): string[] | undefined {
  const [name = "", ...parts] = text.split("=");
  const [flag, value] = [CPP_OPTIONS.get(name), parts.join("=")];
  if (flag === undefined) return undefined;
  return flag === "" ? [] : [flag, name === "incdir" ? resolve(value) : value];
}

export type ScriptOptions = Record<(typeof SWITCHES)[number], boolean> & Record<keyof typeof NUMBERS, number>;

export function defaultOptions(): ScriptOptions {
  return Object.fromEntries([
    ...SWITCHES.map((name) => [name, false]),
    ...Object.entries(NUMBERS).map(([name, { initial }]) => [name, initial]),
  ]) as ScriptOptions;
}

/** What `NAME` or `NAME=VALUE` changes. */
export function parseOption(text: string, at?: Position): Partial<ScriptOptions> {
  const [name = "", value] = text.replace(/;$/, "").split("=");
  if (IGNORED.includes(name) || name === "cpp") return {};
  // These ask for standard C, which is what the preprocessor is given. `s` asks for K&R's.
  if (name === "stdc" && /^[act]$/.test(value ?? "")) return {};
  if (CPP_OPTIONS.has(name)) throw errors.badOption(`the option \`${name}\` can only be set by -x`, at);
  if (SWITCHES.some((it) => it === name)) return { [name]: !/^(no|false|off|disable|unset|0)/i.test(value ?? "") };
  if (!Object.hasOwn(NUMBERS, name)) {
    const known = [...SWITCHES, ...Object.keys(NUMBERS), ...IGNORED];
    throw errors.badOption(`the option \`${name}\` is not supported`, at, didYouMean(name, known));
  }
  const { least, most } = NUMBERS[name as keyof typeof NUMBERS];
  const [, digits, prefix = ""] = /^(\d+)([kmg]?)b?$/.exec(value?.toLowerCase() ?? "") ?? [];
  const number = Number(digits) * 1024 ** ["", "k", "m", "g"].indexOf(prefix);
  if (number >= least && number <= most) return { [name]: number };
  const range = most === Infinity ? `of ${least} or more` : `from ${least} to ${most}`;
  throw errors.badOption(`the option \`${name}\` takes a number ${range}`, at);
}
