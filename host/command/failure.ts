import { CommanderError } from "commander";
import { TracepinError } from "../model/error.js";
import { blameAddressSpace } from "./address-space.js";
import { say } from "./streams.js";

const STATUS = { failure: 1, usage: 2 };

/** Tells the user, and gives the exit status. */
export function report(thrown: unknown): number {
  const error = blameAddressSpace(thrown);
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : STATUS.usage;
  if (!(error instanceof TracepinError)) {
    const stack = process.env.TRACEPIN_DEBUG ? (error as Error).stack?.split("\n") : undefined;
    say(`tracepin: internal error: ${(error as Error).message}`, stack ?? ["set TRACEPIN_DEBUG=1 to see where"]);
    return STATUS.failure;
  }
  say(`tracepin: ${error.message}`, error.hints);
  return error.kind === "usage" || error.kind === "syntax" ? STATUS.usage : STATUS.failure;
}
