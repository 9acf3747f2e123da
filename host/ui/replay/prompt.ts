// Where commands come from: the command line, a pipe or a terminal.

import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { ReadStream } from "node:tty";
import { linesOf } from "../../trace/values/sources.js";
import { BlockReader } from "./blocks.js";
import { COMMANDS } from "./commands.js";
import { completions } from "./completion.js";
import { CommandReader } from "./reader.js";
import type { Session } from "./session.js";
import { addToHistory, HISTORY_SIZE, loadHistory } from "./typed-lines.js";

const PROMPT = "(tracepin) ";

/** One `--ex` or `-x`. */
export type Opening = { readonly command: string } | { readonly file: string };

export interface ReplayOptions {
  /** Run in order, before anything is read. */
  readonly openings: readonly Opening[];
  /** Undefined where nothing is to be read. */
  readonly input: Readable | undefined;
}

async function readPipe(reader: CommandReader, input: Readable): Promise<void> {
  let number = 0;
  for await (const text of createInterface({ input, crlfDelay: Infinity })) {
    await reader.feed({ text, origin: `<stdin>:${++number}` });
    await reader.session.output.drained();
    if (reader.session.ended) break;
  }
  await reader.finish();
}

async function converse(reader: CommandReader, input: ReadStream): Promise<void> {
  const { session } = reader;
  const terminal = createInterface({
    input,
    output: process.stdout.isTTY ? process.stdout : process.stderr,
    history: loadHistory(),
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
    if (!isEmpty) addToHistory(typed);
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

async function runOpenings(reader: CommandReader, openings: readonly Opening[]): Promise<void> {
  for (const opening of openings) {
    if ("file" in opening) await reader.runFile(opening.file);
    else for (const text of linesOf(opening.command)) await reader.feed({ text });
  }
  await reader.finish();
}

/** Gives the exit status, which is 1 where a command failed in batch mode. */
export async function replay(session: Session, { openings, input }: ReplayOptions): Promise<number> {
  const reader = new CommandReader(session);
  const interrupt = (): void => void (session.timeline.interruption.isRequested = true);
  // Without a prompt to come back to, Ctrl-C ends the process.
  if (input instanceof ReadStream) process.on("SIGINT", interrupt);
  await runOpenings(reader, openings);
  process.off("SIGINT", interrupt);
  if (input && !session.ended) {
    if (input instanceof ReadStream) session.output.endLine();
    await (input instanceof ReadStream ? converse(reader, input) : readPipe(reader, input));
  }
  input?.destroy();
  return session.status ?? Number(!input && reader.hasFailed);
}
