import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cannotSpool } from "./errors.js";

/** A temporary file without a name, so that nothing is left behind however the process ends. */
export class Spool {
  readonly #descriptor: number;

  /** `name` is what errors call its contents. */
  constructor(private readonly name: string) {
    this.#descriptor = this.#attempt(() => {
      const directory = mkdtempSync(join(tmpdir(), "tracepin-"));
      try {
        return openSync(join(directory, "spool"), "wx");
      } finally {
        rmSync(directory, { recursive: true });
      }
    });
  }

  /** A descriptor that is opened by this path stays valid after `close`. */
  get path(): string {
    return `/proc/self/fd/${this.#descriptor}`;
  }

  append(bytes: Uint8Array): void {
    this.#attempt(() => writeFileSync(this.#descriptor, bytes));
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  #attempt<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw cannotSpool(this.name, tmpdir(), error);
    }
  }
}
