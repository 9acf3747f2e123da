import type { Writable } from "node:stream";
import { isatty } from "node:tty";
import { usage } from "../model/error.js";
import { type RunFlags, runSession } from "./running.js";
import { openStdout, STDOUT } from "./streams.js";

/** What `-o` means. */
export function traceDestination(output: string | undefined): string | Writable | undefined {
  if (output !== "-") return output;
  if (!isatty(STDOUT)) return openStdout();
  throw usage("a trace is binary, and stdout is a terminal", "redirect it, or use `tracepin trace`");
}

export async function run(command: readonly string[], flags: RunFlags): Promise<void> {
  await runSession({ command, flags, output: traceDestination(flags.output), ownsStdout: flags.output === "-" });
}
