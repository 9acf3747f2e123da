import { CommanderError } from "commander";
import { TracepinError } from "../model/error.js";
import { IS_STANDALONE } from "../system/built-files.js";
import { hasCode } from "../system/errno.js";
import { blameAddressSpace } from "./address-space.js";
import { say } from "./streams.js";

const STATUS = { failure: 1, usage: 2 };

/** The standalone archive leaves DuckDB out. */
function blameArchive(error: unknown): unknown {
  if (!IS_STANDALONE || !(error instanceof Error) || !hasCode(error, "MODULE_NOT_FOUND")) return error;
  const hint = "copy the trace to a machine that has the whole of tracepin, which npm installs: see docs/install.md";
  return error.message.includes("@duckdb/")
    ? new TracepinError("engine", "the standalone archive has no SQL or Parquet", [hint])
    : error;
}

/** Tells the user, and gives the exit status. */
export function report(thrown: unknown): number {
  const error = blameArchive(blameAddressSpace(thrown));
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : STATUS.usage;
  if (!(error instanceof TracepinError)) {
    const stack = process.env.TRACEPIN_DEBUG ? (error as Error).stack?.split("\n") : undefined;
    say(`tracepin: internal error: ${(error as Error).message}`, stack ?? ["set TRACEPIN_DEBUG=1 to see where"]);
    return STATUS.failure;
  }
  say(`tracepin: ${error.message}`, error.hints);
  return error.kind === "usage" || error.kind === "syntax" ? STATUS.usage : STATUS.failure;
}
