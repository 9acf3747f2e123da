// What a command is and how a line is matched to one; and reading and running statements, which are commands and the
// `while` and `if` blocks of GDB's command files.

import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { unreadableFile } from "../../trace/errors.js";
import { linesOf } from "../../trace/values/sources.js";
import { errors, located } from "./errors.js";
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
function split(line: string): [word: string, rest: string] {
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

const MAX_DEPTH = 100;

export interface InputLine {
  readonly text: string;
  /** `FILE:LINE`, where it was not typed. */
  readonly origin?: string | undefined;
}

interface Block extends InputLine {
  readonly kind: "while" | "if";
  readonly condition: string;
  readonly body: ScriptStatement[];
  otherwise?: ScriptStatement[];
}

export type ScriptStatement = Block | (InputLine & { readonly kind: "command" });

export class BlockReader {
  readonly #open: Block[] = [];
  /** A line that ended in a backslash, and is continued by the next. */
  #unfinished: InputLine | undefined;

  /** How many blocks are open. */
  get depth(): number {
    return this.#open.length;
  }

  get isMidway(): boolean {
    return this.depth > 0 || this.#unfinished !== undefined;
  }

  /** Gives the outermost statement that this line completes, if any. */
  feed(next: InputLine): ScriptStatement | undefined {
    const line = { ...(this.#unfinished ?? next), text: (this.#unfinished?.text ?? "") + next.text };
    this.#unfinished = /(?<!\\)(\\\\)*\\$/.test(next.text) ? { ...line, text: line.text.slice(0, -1) } : undefined;
    if (this.#unfinished) return undefined;
    try {
      const statement = this.#statementEndedBy(line);
      const holder = this.#open.at(-1);
      if (!statement || !holder) return statement;
      (holder.otherwise ?? holder.body).push(statement);
      return undefined;
    } catch (error) {
      throw located(error, line.origin);
    }
  }

  /** At the end of the input. Gives a last line that ended in a backslash. */
  finish(): ScriptStatement | undefined {
    const last = this.#unfinished && this.feed({ text: "" });
    const [block] = this.#open.splice(0);
    if (block) throw located(errors.noEnd(block.kind), block.origin);
    return last;
  }

  #statementEndedBy(line: InputLine): ScriptStatement | undefined {
    const [word, rest] = split(line.text);
    if (word === "" || word.startsWith("#")) return undefined;
    if (word === "while" || word === "if") {
      if (this.depth === MAX_DEPTH) throw errors.tooDeep("Blocks", MAX_DEPTH);
      this.#open.push({ ...line, kind: word, condition: rest, body: [] });
      return undefined;
    }
    if (word !== "end" && word !== "else") return { ...line, kind: "command" };
    if (rest !== "" && !rest.startsWith("#")) throw errors.junk(rest);
    const block = this.#open.at(-1);
    if (!block) throw errors.outsideBlock(word);
    if (word === "end") return this.#open.pop();
    if (block.kind !== "if" || block.otherwise) throw errors.outsideBlock(word);
    block.otherwise = [];
    return undefined;
  }
}

const MAX_FILE_DEPTH = 20;
const MAX_FILE_BYTES = 16 << 20;

/** How a statement left the loop that it is in. */
type Outcome = "loop_break" | "loop_continue" | undefined;

async function readCommandFile(path: string): Promise<InputLine[]> {
  const stream = createReadStream(path, { end: MAX_FILE_BYTES });
  const bytes = await buffer(stream).catch((error: unknown) => Promise.reject(unreadableFile(path, error)));
  if (bytes.length > MAX_FILE_BYTES || bytes.includes(0)) throw errors.notScript(path, MAX_FILE_BYTES);
  return linesOf(new TextDecoder().decode(bytes)).map((text, index) => ({ text, origin: `${path}:${index + 1}` }));
}

export class CommandRunner {
  constructor(
    private readonly commands: readonly Command[],
    private readonly session: ReplaySession,
  ) {}

  /** Throws a `TracepinError` at the first mistake. */
  async run(statement: ScriptStatement): Promise<void> {
    await this.#run(statement, false);
  }

  /** All of it is read first, so that nothing runs where a block has no end. */
  async runFile(path: string): Promise<void> {
    const { session } = this;
    if (session.fileDepth === MAX_FILE_DEPTH) throw errors.tooDeep("Command files", MAX_FILE_DEPTH);
    const reader = new BlockReader();
    const completed = [...(await readCommandFile(path)).map((line) => reader.feed(line)), reader.finish()];
    const statements = completed.filter((statement) => statement !== undefined);
    session.fileDepth++;
    try {
      await this.#runAll(statements, false);
    } finally {
      session.fileDepth--;
    }
  }

  async #run(statement: ScriptStatement, isInLoop: boolean): Promise<Outcome> {
    try {
      if (statement.kind !== "command") return await this.#runBlock(statement, isInLoop);
      const word = statement.text.trim();
      if (word === "loop_break" || word === "loop_continue") {
        if (!isInLoop) throw errors.outsideBlock(word);
        return word;
      }
      const { command, argument } = invocationOf(this.commands, statement.text);
      this.session.print(await command.run(this.session, argument));
      return undefined;
    } catch (error) {
      throw located(error, statement.origin);
    }
  }

  async #runBlock({ kind, condition, body, otherwise = [] }: Block, isInLoop: boolean): Promise<Outcome> {
    const { session } = this;
    if (kind === "if") return this.#runAll(session.holds(condition) ? body : otherwise, isInLoop);
    while (!session.ended && session.holds(condition)) {
      if ((await this.#runAll(body, true)) === "loop_break") break;
    }
    return undefined;
  }

  async #runAll(statements: readonly ScriptStatement[], isInLoop: boolean): Promise<Outcome> {
    const { session } = this;
    await session.timeline.interruption.check();
    await session.output.drained();
    const { isScripted } = session;
    session.isScripted = true;
    try {
      for (const statement of statements) {
        const outcome = session.ended ? undefined : await this.#run(statement, isInLoop);
        if (outcome) return outcome;
      }
      return undefined;
    } finally {
      session.isScripted = isScripted;
    }
  }
}
