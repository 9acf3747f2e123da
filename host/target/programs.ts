// The programs that a run has open.

import type { Module } from "../debuginfo/module.js";
import { Program } from "../debuginfo/program.js";
import { type LiveAddress } from "../model/address.js";
import { prepareCode } from "../sites/module-code.js";
import { liveThreadOf } from "../system/proc.js";
import type { CodeNames } from "./code-names.js";
import { keyOf } from "./libraries.js";
import type { Tracee } from "./tracee.js";

/** The same for two processes just where they have the same files at the same addresses. */
export const layoutOf = (program: Program): string => program.modules.map(keyOf).join("\n");

export class Programs {
  readonly #open = new Set<Program>();
  /** Those that stay open until the run ends, by layout. */
  readonly #lasting = new Map<string, Program>();
  /** What is left of those that were released. */
  readonly #naming: Module[] = [];

  constructor(readonly debugDirectories: readonly string[]) {}

  /** For one blueprint. */
  open(pid: number): Program {
    const program = Program.ofProcess(liveThreadOf(pid), { debugDirectories: this.debugDirectories });
    this.#open.add(program);
    return program;
  }

  /** For a process that may be planned for again and again. `borrow` lends its tracee. */
  lasting(pid: number, borrow: <T>(use: (tracee: Tracee) => T) => T): Program {
    const callResolver = (resolver: LiveAddress): LiveAddress =>
      borrow((tracee) => tracee.call({ purpose: "choose a function's implementation", target: resolver }));
    const options = { debugDirectories: this.debugDirectories, callResolver, whileInflating: prepareCode };
    const program = Program.ofProcess(liveThreadOf(pid), options);
    const known = this.#lasting.get(layoutOf(program));
    if (known) program.close();
    else this.#lasting.set(layoutOf(program), program);
    return known ?? program;
  }

  /** Once its probes are placed, a program serves only to name code addresses, and a build may start thousands. */
  release(program: Program, names: CodeNames): void {
    this.#open.delete(program);
    program.image.memory.close();
    for (const module of program.modules) {
      if (names.needs(module)) this.#naming.push(module);
      else module.close();
    }
  }

  close(): void {
    for (const each of [...this.#open, ...this.#lasting.values(), ...this.#naming]) each.close();
  }
}
