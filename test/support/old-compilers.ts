// Go 1.19 and Rust 1.63, which `scripts/setup test` unpacks.

import { execFileSync } from "node:child_process";
import { join, parse } from "node:path";
import { PROGRAMS, ROOT, scratchDirectory } from "./compile.js";

const USR = join(ROOT, "build/old-compilers/usr");

function build(source: string, command: (output: string) => string[], env: Record<string, string>) {
  const { dir, base, name } = parse(join(PROGRAMS, source));
  const output = join(scratchDirectory(), name);
  const [compiler, ...flags] = command(output);
  execFileSync(join(USR, compiler), [...flags, base], { cwd: dir, env: { ...process.env, ...env } });
  return output;
}

export const buildByOldGo = (source: string) =>
  build(source, (output) => ["lib/go-1.19/bin/go", "build", "-o", output], {
    GOROOT: join(USR, "lib/go-1.19"),
    GOPROXY: "off",
    GOFLAGS: "",
  });

export const buildByOldRust = (source: string, ...flags: string[]) =>
  build(source, (output) => ["bin/rustc", "--sysroot", USR, "-g", "-o", output, ...flags], {
    LD_LIBRARY_PATH: join(USR, "lib/x86_64-linux-gnu"),
  });
