import { execFileSync } from "node:child_process";
import { join, parse } from "node:path";
import { PROGRAMS, scratchDirectory } from "../../support/compile.js";

const OFFLINE = { GOPROXY: "off", GOTOOLCHAIN: "local", GOFLAGS: "" };
const built = new Map<string, string>();

/** Builds one file under test/programs, and gives the program's path. */
export function buildGo(source: string, ...flags: string[]) {
  const key = [source, ...flags].join("\n");
  if (built.has(key)) return built.get(key)!;
  const { dir, base, name } = parse(join(PROGRAMS, source));
  const output = join(scratchDirectory(), name);
  execFileSync("go", ["build", "-o", output, ...flags, base], { cwd: dir, env: { ...process.env, ...OFFLINE } });
  built.set(key, output);
  return output;
}
