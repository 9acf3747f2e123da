import { TracepinError } from "../model/error.js";
import { describeSystemError, hasCode } from "../system/errno.js";
import { FORMAT_VERSION } from "./chunk.js";

export function unreadableFile(path: string, cause: unknown): TracepinError {
  return new TracepinError("file", `cannot read ${path}: ${describeSystemError(cause)}`);
}

export function unwritableFile(path: string, cause: unknown): TracepinError {
  const hint = hasCode(cause, "EPIPE")
    ? "its reader has gone"
    : "choose another place with -o FILE, or bound the trace with --max-size";
  return new TracepinError("file", `cannot write ${path}: ${describeSystemError(cause)}`, [hint]);
}

export function notAFile(path: string): TracepinError {
  return new TracepinError("file", `${path} is not a regular file`, ["save a piped trace to a file, and open that"]);
}

export function notATrace(path: string): TracepinError {
  return new TracepinError("trace", `${path} is not a tracepin trace`, ["`tracepin record` writes one"]);
}

export function newerFormat(path: string, version: number): TracepinError {
  return new TracepinError(
    "trace",
    `${path} has trace format ${version}, and this tracepin reads formats up to ${FORMAT_VERSION}`,
    ["open it with the tracepin that wrote it, or a later one"],
  );
}

export function noDescription(path: string): TracepinError {
  return new TracepinError("trace", `${path} is cut or damaged before its first snapshot, and cannot be read`);
}
