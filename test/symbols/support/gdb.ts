import { execFileSync, spawn } from "node:child_process";
import { closeSync, openSync, readSync, writeSync } from "node:fs";
import { join } from "node:path";
import { scratchDirectory } from "../../support/compile.js";

export type Registers = Record<string, bigint>;

/** Stock GDB, driven step by step. */
export class Gdb {
  readonly #requests: number;
  readonly #answers: number;
  readonly #buffer = Buffer.alloc(1 << 16);

  constructor(command: readonly string[]) {
    // Without GDB, opening the pipes would wait for ever.
    execFileSync("gdb", ["-nx", "-batch", "-ex", "python pass"]);
    const pipes = scratchDirectory();
    execFileSync("mkfifo", ["requests", "answers"], { cwd: pipes });
    const settings = ["set auto-load off", "set debuginfod enabled off", "set breakpoint always-inserted on"];
    const program = command.length > 0 ? ["--args", ...command] : [];
    const script = join(import.meta.dirname, "gdb_server.py");
    spawn("gdb", ["-nx", "-batch", ...settings.flatMap((it) => ["-iex", it]), "-x", script, ...program], {
      env: { ...process.env, PIPES: pipes },
      stdio: "ignore",
    });
    this.#requests = openSync(join(pipes, "requests"), "w");
    this.#answers = openSync(join(pipes, "answers"), "r");
  }

  ask<T>(name: string, ...parameters: unknown[]): T {
    writeSync(this.#requests, `${JSON.stringify([name, ...parameters])}\n`);
    let line = "";
    while (!line.endsWith("\n")) {
      const size = readSync(this.#answers, this.#buffer);
      if (size === 0) throw new Error(`GDB ended at ${name} ${parameters.join()}`);
      line += this.#buffer.toString("latin1", 0, size);
    }
    const { value, error } = JSON.parse(line);
    if (error) throw new Error(`GDB refused ${name} ${parameters.join()}: ${error}`);
    return value;
  }

  execute(command: string): string {
    return this.ask("execute", command);
  }

  /** Zero once the program has ended. */
  get pid(): number {
    return this.ask("pid");
  }

  runTo(name: string) {
    this.execute(`tbreak ${name}`);
    this.execute("run");
  }

  /** Runs to the next breakpoint. Undefined where the program ends first. */
  resume(): Registers | undefined {
    this.execute("continue");
    if (this.pid === 0) return undefined;
    const registers = Object.entries(this.ask<Record<string, string>>("registers"));
    return Object.fromEntries(registers.map(([name, value]) => [name, BigInt(value)]));
  }

  /** GDB then exits, ending a program that it started and leaving one that it attached to. */
  close() {
    closeSync(this.#requests);
    closeSync(this.#answers);
  }
}
