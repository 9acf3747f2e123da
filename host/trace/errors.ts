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
  return new TracepinError("file", `${path} is not a regular file`, ["name a file that `tracepin record` wrote"]);
}

export function emptyFile(path: string): TracepinError {
  return new TracepinError("trace", `${path} is empty, so it is not a tracepin trace`, [
    "`tracepin record` writes one",
  ]);
}

export function terminalInput(): TracepinError {
  return new TracepinError("usage", "standard input is a terminal, and `-` reads a trace from it", [
    "pipe one in, as in `tracepin record -o - … | tracepin dump -`",
  ]);
}

export function cannotSpool(path: string, directory: string, cause: unknown): TracepinError {
  return new TracepinError("file", `cannot keep a copy of ${path} in ${directory}: ${describeSystemError(cause)}`, [
    "set TMPDIR to a directory with more room",
  ]);
}

export function gdbTraceNeedsProgram(path: string): TracepinError {
  return new TracepinError("trace", `${path} was written by GDB's tsave, and holds no names or types`, [
    "name the program that was traced with --program FILE",
  ]);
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

export function unreleasedFormat(path: string, version: number): TracepinError {
  return new TracepinError("trace", `${path} has trace format ${version}, which no release of tracepin reads`, [
    "record it again",
  ]);
}

export function noDescription(path: string): TracepinError {
  return new TracepinError("trace", `${path} is cut or damaged before its first snapshot, and cannot be read`);
}
