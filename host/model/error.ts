export type ErrorKind =
  /** A flag or argument that makes no sense. */
  | "usage"
  /** A tracepoint or expression that does not parse. */
  | "syntax"
  /** An expression that parses, but names something unknown, mixes types wrongly or passes a limit. */
  | "expression"
  /** A location that matches no code, or code that cannot be patched. */
  | "location"
  /** A damaged ELF file, or missing debug information. */
  | "debug-info"
  | "no-process"
  | "permission"
  /** A process that cannot be traced without risk to it. */
  | "refused"
  /** The Frida helper, or another part of the installation, is missing or has failed. */
  | "engine"
  /** An agent script that has thrown, or passed a limit. */
  | "script"
  /** A file that cannot be read or written. */
  | "file"
  /** A file that is no trace, or one that this release cannot read. */
  | "trace";

/** A failure that the user can act on: `message` names the cause, and each hint is a line about the way out. */
export class TracepinError extends Error {
  override readonly name = "TracepinError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    readonly hints: readonly string[] = [],
  ) {
    super(message);
  }
}

/** The hint of a refusal that came before any change. */
export const UNTOUCHED = "the process has not been changed";
export const DOCTOR = "`tracepin doctor` checks this machine";

export const usage = (message: string, ...hints: string[]): TracepinError => new TracepinError("usage", message, hints);

export const refused = (message: string, ...hints: string[]): TracepinError =>
  new TracepinError("refused", message, hints);
