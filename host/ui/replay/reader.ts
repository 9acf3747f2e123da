import { TracepinError } from "../../model/error.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { BlockReader, type Line, type Statement } from "./blocks.js";
import { invocationOf, repetitionOf } from "./command.js";
import { COMMANDS } from "./commands.js";
import { Interpreter } from "./interpreter.js";
import type { Session } from "./session.js";

/** Takes commands a line at a time. It reports a mistake, and goes on to the next line, as GDB does. */
export class CommandReader {
  blocks = new BlockReader();
  hasFailed = false;
  /** What an empty line does at a terminal. */
  repetition = "";
  readonly #interpreter: Interpreter;

  constructor(readonly session: Session) {
    this.#interpreter = new Interpreter(COMMANDS, session);
  }

  feed(line: Line): Promise<void> {
    return this.#attempt(() => this.#run(this.blocks.feed(line)));
  }

  /** At the end of a run of lines. */
  finish(): Promise<void> {
    return this.#attempt(() => this.#run(this.blocks.finish()));
  }

  runFile(path: string): Promise<void> {
    return this.#attempt(() => this.#interpreter.runFile(path));
  }

  async #run(statement: Statement | undefined): Promise<void> {
    if (!statement) return;
    await this.#interpreter.run(statement);
    if (statement.kind === "command") this.repetition = repetitionOf(invocationOf(COMMANDS, statement.text));
  }

  async #attempt(work: () => Promise<void>): Promise<void> {
    if (this.session.ended) return;
    this.repetition = "";
    this.session.timeline.interruption.isRequested = false;
    try {
      await work();
    } catch (error) {
      if (!(error instanceof TracepinError)) throw error;
      this.hasFailed = true;
      const lines = [error.message, ...error.hints.map((hint) => `  ${hint}`)];
      this.session.output.message(lines.map((line) => `${forTerminal(line)}\n`).join(""));
    }
  }
}
