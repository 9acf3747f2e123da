import { isatty } from "node:tty";
import { TracepinError } from "../model/error.js";
import { type RunFlags, runSession } from "./running.js";
import { openStdout, STDOUT } from "./streams.js";

export async function run(command: readonly string[], flags: RunFlags): Promise<void> {
  const ownsStdout = flags.output === "-";
  if (ownsStdout && isatty(STDOUT)) {
    throw new TracepinError("usage", "a trace is binary, and stdout is a terminal", [
      "redirect it, or use `tracepin trace`",
    ]);
  }
  await runSession({ command, flags, output: ownsStdout ? openStdout() : flags.output, ownsStdout });
}
