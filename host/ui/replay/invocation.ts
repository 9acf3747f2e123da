// What a command is, and how a line is matched to one and its arguments taken apart.

import { errors } from "./errors.js";
import type { ReplaySession } from "./session.js";

export interface Command {
  readonly name: string;
  /** Short names that win over the other commands that start alike. */
  readonly aliases?: readonly string[];
  /** The name cannot be abbreviated, since an abbreviation could as well begin an expression. */
  readonly isSpeltOut?: boolean;
  /** The parameters as `help` shows them. Absent where the command takes no argument. */
  readonly parameters?: string;
  readonly summary: string;
  readonly subcommands?: readonly Command[];
  /** What Tab offers for its argument. */
  readonly completes?: "expression" | "location" | "command";
  /** The argument with which an empty line repeats the command; undefined for no repeat. By default, the same. */
  again?(argument: string): string | undefined;
  /** Gives the lines to print. */
  run(session: ReplaySession, argument: string): string[] | Promise<string[]>;
}

/** For `again`. */
export const never = (): undefined => undefined;

interface Invocation {
  readonly command: Command;
  /** Its name, after those of the commands that it is under. */
  readonly path: string;
  readonly argument: string;
}

/** A line's first word, and the rest. `p/x n` starts with `p`. */
export function split(line: string): [word: string, rest: string] {
  const text = line.trim();
  const word = /^[a-z]\w*(-[a-z]+)?/i.exec(text)?.[0] ?? /^\S*/.exec(text)?.[0] ?? "";
  return [word, text.slice(word.length).trim()];
}

/** By its name, an alias, or any start of its name that is no other's. */
function findCommand(commands: readonly Command[], word: string, parent: string): Command | undefined {
  const exact = commands.find(({ name, aliases }) => name === word || aliases?.includes(word));
  const started = word === "" ? [] : commands.filter(({ name, isSpeltOut }) => !isSpeltOut && name.startsWith(word));
  if (exact || started.length <= 1) return exact ?? started[0];
  throw errors.ambiguousCommand(word, parent, started.map(({ name }) => name).sort());
}

function innermost(commands: readonly Command[], line: string, parent: string): Invocation | undefined {
  const [word, argument] = split(line);
  const command = findCommand(commands, word, parent);
  if (!command) return undefined;
  const path = `${parent} ${command.name}`.trim();
  return innermost(command.subcommands ?? [], argument, path) ?? { command, path, argument };
}

export function invocationOf(commands: readonly Command[], line: string): Invocation {
  const invocation = innermost(commands, line, "");
  if (!invocation) throw errors.undefinedCommand(split(line)[0], "");
  const { command, path, argument } = invocation;
  if (argument !== "" && command.parameters === undefined) {
    throw command.subcommands ? errors.undefinedCommand(split(argument)[0], path) : errors.junk(argument);
  }
  return invocation;
}

/** What an empty line does after this one. */
export function repetitionOf({ command, path, argument }: Invocation): string {
  const next = command.again ? command.again(argument) : argument;
  return next === undefined ? "" : `${path} ${next}`;
}

const USAGE_WIDTH = 34;

export function helpLine({ parameters = "", summary }: Command, path: string): string {
  return `${`${path} ${parameters}`.padEnd(USAGE_WIDTH)} ${summary}`;
}

export function helpLines(command: Command, path = command.name): string[] {
  return [helpLine(command, path), ...(command.subcommands ?? []).map((sub) => helpLine(sub, `${path} ${sub.name}`))];
}

export const QUOTED = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/;

const ESCAPES = new Map(Object.entries({ a: "\x07", b: "\b", e: "\x1b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" }));

/** C's escapes. A backslash before any other character stands for that character, and at the end for a trimmed space. */
export function unescaped(text: string): string {
  return text.replace(/\\(?:([0-7]{1,3})|x([\da-f]{1,2})|(.))?/gis, (_, octal?: string, hex?: string, other = " ") => {
    if (octal !== undefined) return String.fromCharCode(parseInt(octal, 8));
    if (hex !== undefined) return String.fromCharCode(parseInt(hex, 16));
    return ESCAPES.get(other as string) ?? (other as string);
  });
}
