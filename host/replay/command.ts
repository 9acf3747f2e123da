import { errors } from "./errors.js";
import type { Session } from "./session.js";

export interface Command {
  readonly name: string;
  /** Short names that win over the other commands that start alike. */
  readonly aliases?: readonly string[];
  /** As `help` shows them. A command without takes none. */
  readonly parameters?: string;
  readonly summary: string;
  readonly subcommands?: readonly Command[];
  /** Gives the lines to print. */
  run(session: Session, argument: string): string[];
}

/** A line's first word, and the rest. `p/x n` starts with `p`. */
function split(line: string): [word: string, rest: string] {
  const text = line.trim();
  const word = /^[a-z][\w-]*/i.exec(text)?.[0] ?? /^\S*/.exec(text)?.[0] ?? "";
  return [word, text.slice(word.length).trim()];
}

/** By its name, an alias, or any start of its name that is no other's. */
export function findCommand(commands: readonly Command[], word: string, parent = ""): Command | undefined {
  const exact = commands.find(({ name, aliases }) => name === word || aliases?.includes(word));
  const started = word === "" ? [] : commands.filter(({ name }) => name.startsWith(word));
  if (exact || started.length <= 1) return exact ?? started[0];
  throw errors.ambiguousCommand(word, parent, started.map(({ name }) => name).sort());
}

function runWith(command: Command, session: Session, argument: string): string[] {
  const [word, rest] = split(argument);
  const subcommand = command.subcommands && findCommand(command.subcommands, word, command.name);
  if (subcommand) return runWith(subcommand, session, rest);
  if (argument !== "" && command.parameters === undefined) {
    throw command.subcommands ? errors.undefinedCommand(word, command.name) : errors.junk(argument);
  }
  return command.run(session, argument);
}

/** Gives the lines to print, or throws a `TracepinError`. */
export function runLine(commands: readonly Command[], session: Session, line: string): string[] {
  const [word, rest] = split(line);
  if (word === "" || word.startsWith("#")) return [];
  const command = findCommand(commands, word);
  if (!command) throw errors.undefinedCommand(word, "");
  return runWith(command, session, rest);
}

const USAGE_WIDTH = 28;

export function helpLines({ name, parameters, summary, subcommands = [] }: Command, parent = ""): string[] {
  const usage = `${parent} ${name} ${parameters ?? ""}`.trim();
  return [`${usage.padEnd(USAGE_WIDTH)} ${summary}`, ...subcommands.flatMap((sub) => helpLines(sub, name))];
}

/** The whole lines that `line` could grow into. */
export function completions(commands: readonly Command[], line: string): string[] {
  const lines = commands.flatMap(({ name, subcommands = [] }) =>
    line.includes(" ") ? subcommands.map((sub) => `${name} ${sub.name}`) : [name],
  );
  return lines.filter((candidate) => candidate.startsWith(line));
}
