// Where commands come from: the command line, a pipe or a terminal.

import { once } from "node:events";
import { appendFileSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { ReadStream } from "node:tty";
import { unwritableStdout } from "../../command/streams.js";
import { TracepinError } from "../../model/error.js";
import { hasCode, unlessFailed } from "../../system/errno.js";
import { linesOf } from "../../trace/values/sources.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { isStandardInput, type ReaderFlags, withTrace } from "../cli/open-trace.js";
import { COMMANDS } from "./commands.js";
import { completions } from "./completion.js";
import {
  BlockReader,
  CommandRunner,
  type InputLine,
  invocationOf,
  repetitionOf,
  type ScriptStatement,
} from "./interpreter.js";
import { type ReplayOutput, ReplaySession } from "./session.js";

// The lines typed in earlier sessions. They may quote a program's data, so only their owner can read them.

const HISTORY_SIZE = 1000;
const PRIVATE = { file: 0o600, directory: 0o700 };

function historyPath(): string {
  const { XDG_STATE_HOME: state = "" } = process.env;
  return join(isAbsolute(state) ? state : join(homedir(), ".local/state"), "tracepin/history");
}

/** Newest first. The file is trimmed once it has twice as many as are kept. */
function loadHistory(): string[] {
  const all = readFileSync(historyPath(), "utf8").split("\n").filter(Boolean);
  const kept = all.slice(-HISTORY_SIZE);
  if (all.length > 2 * HISTORY_SIZE) writeFileSync(historyPath(), kept.map((line) => `${line}\n`).join(""));
  return kept.filter((line, index) => line !== kept[index - 1]).reverse();
}

/** A line at a time, so that sessions side by side lose nothing of each other's. */
function addToHistory(line: string): void {
  mkdirSync(dirname(historyPath()), { recursive: true, mode: PRIVATE.directory });
  appendFileSync(historyPath(), `${line}\n`, { mode: PRIVATE.file });
}

/** Takes commands a line at a time. It reports a mistake, and goes on to the next line, as GDB does. */
export class CommandReader {
  blocks = new BlockReader();
  hasFailed = false;
  /** What an empty line does at a terminal. */
  repetition = "";
  readonly #interpreter: CommandRunner;

  constructor(readonly session: ReplaySession) {
    this.#interpreter = new CommandRunner(COMMANDS, session);
  }

  feed(line: InputLine): Promise<void> {
    return this.#attempt(() => this.#run(this.blocks.feed(line)));
  }

  /** At the end of a run of lines. */
  finish(): Promise<void> {
    return this.#attempt(() => this.#run(this.blocks.finish()));
  }

  runFile(path: string): Promise<void> {
    return this.#attempt(() => this.#interpreter.runFile(path));
  }

  async #run(statement: ScriptStatement | undefined): Promise<void> {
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

const PROMPT = "(tracepin) ";

/** One `--ex` or `-x`. */
export type StartupCommand = { readonly command: string } | { readonly file: string };

async function readPipe(reader: CommandReader, input: Readable): Promise<void> {
  let number = 0;
  for await (const text of createInterface({ input, crlfDelay: Infinity })) {
    await reader.feed({ text, origin: `<stdin>:${++number}` });
    await reader.session.output.drained();
    if (reader.session.ended) break;
  }
  await reader.finish();
}

async function readTerminal(reader: CommandReader, input: ReadStream): Promise<void> {
  const { session } = reader;
  const terminal = createInterface({
    input,
    output: process.stdout.isTTY ? process.stdout : process.stderr,
    history: unlessFailed(loadHistory) ?? [],
    historySize: HISTORY_SIZE,
    completer: (line: string) => completions(COMMANDS, session, line),
  });
  let state: "waiting" | "busy" | "closed" = "waiting";
  const prompt = (): void => {
    if (state === "closed") return;
    state = "waiting";
    terminal.setPrompt(reader.blocks.isMidway ? `${" ".repeat(reader.blocks.depth)}>` : PROMPT);
    // What was typed ahead stays, with the cursor after it.
    terminal.prompt(true);
  };
  const interrupt = (): void => {
    session.timeline.interruption.isRequested = true;
    if (state !== "waiting") return;
    terminal.write(null, { ctrl: true, name: "e" });
    terminal.write(null, { ctrl: true, name: "u" });
    session.output.message("Quit\n");
    reader.blocks = new BlockReader();
    prompt();
  };
  terminal.on("SIGINT", interrupt).on("close", () => (state = "closed"));
  process.on("SIGINT", interrupt);

  prompt();
  for await (const typed of terminal) {
    if (state === "waiting") state = "busy";
    const isEmpty = typed.trim() === "";
    // Replay works as well without a home to write to.
    if (!isEmpty) unlessFailed(() => addToHistory(typed));
    await reader.feed({ text: isEmpty && !reader.blocks.isMidway ? reader.repetition : typed });
    if (session.ended) break;
    // The prompt clears its line, and would take with it what `output` or `echo` left there.
    session.output.endLine();
    prompt();
  }
  process.off("SIGINT", interrupt);
  terminal.close();
  if (!session.ended) session.output.message("quit\n");
}

/** Runs `startup`, then reads any `input`. Gives the exit status: 1 where a command failed in batch mode. */
async function replay(session: ReplaySession, startup: StartupCommand[], input?: Readable): Promise<number> {
  const reader = new CommandReader(session);
  const interrupt = (): void => void (session.timeline.interruption.isRequested = true);
  // Without a prompt to come back to, Ctrl-C ends the process.
  if (input instanceof ReadStream) process.on("SIGINT", interrupt);
  for (const item of startup) {
    if ("file" in item) await reader.runFile(item.file);
    else for (const text of linesOf(item.command)) await reader.feed({ text });
  }
  await reader.finish();
  process.off("SIGINT", interrupt);
  if (input && !session.ended) {
    if (input instanceof ReadStream) session.output.endLine();
    await (input instanceof ReadStream ? readTerminal(reader, input) : readPipe(reader, input));
  }
  input?.destroy();
  return session.status ?? Number(!input && reader.hasFailed);
}

interface ReplayFlags extends ReaderFlags {
  readonly startup?: StartupCommand[];
  readonly batch?: boolean;
  readonly types?: string[];
}

/** Node's own streams, since readline shares them and no program is launched. */
class StandardOutput implements ReplayOutput {
  #isLineOpen = false;

  data(text: string): void {
    if (text !== "") this.#isLineOpen = !text.endsWith("\n");
    process.stdout.write(text);
  }

  message(text: string): void {
    process.stderr.write(text);
  }

  endLine(): void {
    if (this.#isLineOpen && process.stdout.isTTY) this.data("\n");
  }

  async drained(): Promise<void> {
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain").catch(() => undefined);
  }
}

/** Where the trace itself came through standard input, commands come from the terminal, if there is one. */
function commandInput(path: string): Readable | undefined {
  return isStandardInput(path) ? unlessFailed(() => new ReadStream(openSync("/dev/tty", "r"))) : process.stdin;
}

/** The command `replay`. */
export async function run(path: string, flags: ReplayFlags): Promise<void> {
  await withTrace(path, flags, async (file, sources) => {
    if (flags.types) (await import("./type-files.js")).useTypeFiles(file, flags.types);
    const session = new ReplaySession(file, sources, new StandardOutput());
    process.stdout.on("error", (error) => {
      session.ended = true;
      if (!hasCode(error, "EPIPE")) throw unwritableStdout(error);
    });
    const input = flags.batch ? undefined : commandInput(path);
    process.exitCode = await replay(session, flags.startup ?? [], input);
  });
}
