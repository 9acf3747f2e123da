// The processes of a container or a cgroup that a run goes on without. Nobody chose them one by one, so a health check
// that has just ended, or a stopped shell, must not keep the others from being traced.

import { TracepinError } from "../model/error.js";
import { hasEnded, liveThreadOf, readLink, readStatus } from "../system/proc.js";
import { errors } from "./errors.js";

/** An exiting process loses its link to its program before /proc calls it ended. */
export function isGone(pid: number, error: unknown): boolean {
  if (error instanceof TracepinError && error.kind === "no-process") return true;
  if (hasEnded(readStatus(liveThreadOf(pid)))) return true;
  return !(error instanceof TracepinError) && readLink(liveThreadOf(pid), "exe") === undefined;
}

export class LeftOut {
  readonly #refusals = new Map<number, TracepinError>();

  /** Throws the error again, unless it says that this process has gone or is refused. */
  add(pid: number, error: unknown): void {
    if (isGone(pid, error)) return;
    if (!(error instanceof TracepinError) || !["refused", "permission"].includes(error.kind)) throw error;
    this.#refusals.set(pid, error);
  }

  /** One that has ended gets none, since it has nothing more to trace. */
  get warnings(): string[] {
    return Array.from(this.#refusals, ([pid, { message }]) => `process ${pid} is left out: ${message}`);
  }

  /** For a run that has no process left. `first` is the first that it was given. */
  failure(first: number): TracepinError {
    return this.#refusals.values().next().value ?? errors.ended(first);
  }

  /** A location may match nothing only because the process that has it was left out. */
  explain(error: unknown): unknown {
    if (!(error instanceof TracepinError) || [...this.#refusals.values()].includes(error)) return error;
    return Object.assign(error, { hints: [...error.hints, ...this.warnings] });
  }
}
