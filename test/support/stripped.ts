import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { compile, PROGRAMS, scratchDirectory } from "./compile.js";

const SOURCE = "remote/server.c";

/** The number of the server's line that has this comment. */
export const serverLine = (mark: string) =>
  1 +
  readFileSync(join(PROGRAMS, SOURCE), "utf8")
    .split("\n")
    .findIndex((line) => line.endsWith(`// ${mark}`));

/** The server without symbols, and a directory elsewhere with its debug file. */
export function strippedServer(command = "gcc -O1 -g -Wl,--build-id") {
  const [whole, debugDirectory] = [compile(SOURCE, command), scratchDirectory()];
  const program = join(scratchDirectory(), "server");
  execFileSync("objcopy", ["--only-keep-debug", whole, join(debugDirectory, "server.debug")]);
  execFileSync("strip", [whole, "-o", program]);
  return { program, debugDirectory };
}
