import { once } from "node:events";
import { openSync } from "node:fs";
import type { Readable } from "node:stream";
import { ReadStream } from "node:tty";
import { unwritableStdout } from "../../command/streams.js";
import { hasCode, unlessFailed } from "../../system/errno.js";
import { type StartupCommand, replay } from "../replay/prompt.js";
import { type ReplayOutput, ReplaySession } from "../replay/session.js";
import { isStandardInput, type ReaderFlags, withTrace } from "./open-trace.js";

interface ReplayFlags extends ReaderFlags {
  readonly startup?: StartupCommand[];
  readonly batch?: boolean;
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

export async function run(path: string, flags: ReplayFlags): Promise<void> {
  await withTrace(path, flags, async (file, sources) => {
    const session = new ReplaySession(file, sources, new StandardOutput());
    process.stdout.on("error", (error) => {
      session.ended = true;
      if (!hasCode(error, "EPIPE")) throw unwritableStdout(error);
    });
    const input = flags.batch ? undefined : commandInput(path);
    process.exitCode = await replay(session, flags.startup ?? [], input);
  });
}
