import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, parse } from "node:path";
import { afterAll } from "vitest";

export const ROOT = join(import.meta.dirname, "../..");
export const PROGRAMS = join(ROOT, "test/programs");

const scratch = mkdtempSync(join(tmpdir(), "tracepin-test-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** A new empty directory, removed when the test file ends. */
export function scratchDirectory() {
  return mkdtempSync(join(scratch, "d"));
}

const built = new Map<string, string>();

/** Compiles a source under test/programs, in its own directory, once for each command. Gives the output's path. */
export function compile(source: string, command = "gcc -O2 -g -pthread", outputName = parse(source).name) {
  const key = [source, command, outputName].join("\n");
  if (!built.has(key)) {
    const { dir, base } = parse(join(PROGRAMS, source));
    const output = join(scratchDirectory(), outputName);
    const [compiler, ...flags] = command.split(" ");
    execFileSync(compiler, [base, ...flags, "-o", output], { cwd: dir });
    built.set(key, output);
  }
  return built.get(key)!;
}
