import { createInterface } from "node:readline";
import { TracepinError } from "../model/error.js";
import { forTerminal } from "../values/terminal.js";
import { completions, runLine } from "./command.js";
import { COMMANDS } from "./commands.js";
import { Session, type Trace } from "./session.js";

const PROMPT = "(tracepin) ";

/** As in GDB, an empty line steps on after these. */
const REPEATABLE = /^\s*tf\w*\s*(-|next|tr\w*.*)?\s*$/;

export interface ReplayOptions {
  /** Run before anything is read. */
  readonly commands: readonly string[];
  /** Read nothing. */
  readonly batch: boolean;
}

function write(stream: NodeJS.WritableStream, lines: readonly string[]): void {
  stream.write(lines.map((line) => `${forTerminal(line)}\n`).join(""));
}

/** Whether the command succeeded. */
function execute(session: Session, line: string): boolean {
  try {
    write(process.stdout, runLine(COMMANDS, session, line));
    return true;
  } catch (error) {
    if (!(error instanceof TracepinError)) throw error;
    write(process.stderr, [error.message, ...error.hints.map((hint) => `  ${hint}`)]);
    return false;
  }
}

async function readPipe(session: Session): Promise<void> {
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
    execute(session, line);
    if (session.ended) break;
  }
  process.stdin.destroy();
}

async function converse(session: Session): Promise<void> {
  const terminal = createInterface({
    input: process.stdin,
    output: process.stdout.isTTY ? process.stdout : process.stderr,
    prompt: PROMPT,
    completer: (line: string) => [completions(COMMANDS, line), line],
  });
  terminal.on("SIGINT", () => {
    terminal.write(null, { ctrl: true, name: "e" });
    terminal.write(null, { ctrl: true, name: "u" });
  });
  let previous = "";
  terminal.prompt();
  for await (const typed of terminal) {
    previous = typed.trim() === "" && REPEATABLE.test(previous) ? previous : typed;
    execute(session, previous);
    if (session.ended) break;
    terminal.prompt();
  }
  terminal.close();
  if (!session.ended) write(process.stderr, ["quit"]);
}

/** False where a command failed in batch mode. As in GDB, the commands after it still run. */
export async function replay(trace: Trace, { commands, batch }: ReplayOptions): Promise<boolean> {
  const session = new Session(trace);
  const outcomes = commands.map((line) => session.ended || execute(session, line));
  if (batch) return !outcomes.includes(false);
  if (!session.ended) await (process.stdin.isTTY ? converse(session) : readPipe(session));
  return true;
}
