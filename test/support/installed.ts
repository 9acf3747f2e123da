// Programs that `scripts/setup test` brings, whose paths differ between releases of Debian.

import { execFileSync } from "node:child_process";
import { readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { ROOT } from "./compile.js";

/** Debian's own, whatever comes first on the PATH. */
export const PYTHON = realpathSync("/usr/bin/python3");
export const PYTHON_MODULE = basename(PYTHON);

/** With its debug information. */
export const LUA = join(ROOT, "build/lua/lua5.4");

/** A program of the newest PostgreSQL that is installed. */
export function postgresProgram(name: string) {
  const versions = "/usr/lib/postgresql";
  return join(versions, String(Math.max(...readdirSync(versions).map(Number))), "bin", name);
}

/** By GDB: the second line that Python's `builtin_divmod` comes to in its own file, which every call passes. */
export function lineInDivmod() {
  const gdb = ["-batch", "-nx", "-iex", "set debuginfod enabled off", "-ex", "disassemble /s builtin_divmod", PYTHON];
  const listing = execFileSync("gdb", gdb, { encoding: "utf8", stdio: "pipe" });
  return Number([...listing.matchAll(/^(\d+)\t.*\n +0x/gm)][1][1]);
}
