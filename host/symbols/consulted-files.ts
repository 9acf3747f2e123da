import { statSync } from "node:fs";
import { identityOf } from "../system/cache.js";
import { unlessFailed } from "../system/errno.js";

const ABSENT = "absent";

/** Each path, with what was there. */
export type FileStates = readonly (readonly [path: string, state: string])[];

function stateOf(path: string): string {
  const status = unlessFailed(() => statSync(path, { bigint: true, throwIfNoEntry: false }));
  return status ? identityOf(status) : ABSENT;
}

export const areUnchanged = (states: FileStates): boolean => states.every(([path, state]) => stateOf(path) === state);

/** The other files that were looked for on a module's behalf. What is known of the module holds while they stay the same. */
export class ConsultedFiles {
  /** Cleared by whoever meets something that may be otherwise next time, though no file has changed. */
  isRepeatable = true;
  readonly #states = new Map<string, string>();

  get states(): FileStates {
    return [...this.#states];
  }

  /** What `read` makes of the file, if there is one. `read` gives undefined where it fails. */
  read<T>(path: string, read: (path: string) => T | undefined): T | undefined {
    const state = stateOf(path);
    if (!this.#states.has(path)) this.#states.set(path, state);
    if (state === ABSENT) return undefined;
    const result = read(path);
    this.isRepeatable &&= result !== undefined;
    return result;
  }
}
