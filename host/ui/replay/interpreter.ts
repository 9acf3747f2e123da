// Reads and runs statements: commands, and the `while` and `if` blocks of GDB's command files.

import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { linesOf } from "../../trace/values/sources.js";
import { errors, located } from "./errors.js";
import { type Command, invocationOf, split } from "./invocation.js";
import type { ReplaySession } from "./session.js";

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
  let bytes: Buffer;
  try {
    bytes = await buffer(createReadStream(path, { end: MAX_FILE_BYTES }));
  } catch (error) {
    throw errors.unreadableScript(path, error);
  }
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
