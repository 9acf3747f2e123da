import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { CLI, Started } from "../../support/tracepin.js";

export const TRACEPIN = `exec ${process.execPath} ${CLI}`;
/** Left by a GDB that has died, it would spin for ever. */
export const GDBSERVER = "exec setpriv --pdeathsig KILL gdbserver --once -";

/** A position-independent program with a library of its own, unless `flags` say otherwise. */
export function orders(flags = "-O0") {
  const library = dirname(compile("gdb/tax.c", `gcc -g ${flags.split(" ")[0]} -shared -fPIC`, "libtax.so"));
  return compile("gdb/orders.c", `gcc -g ${flags} -L${library} -ltax -Wl,-rpath,${library}`);
}

function lineWith(file: string, comment: string) {
  const lines = readFileSync(join(PROGRAMS, "gdb", file), "utf8").split("\n");
  return `${file}:${lines.findIndex((line) => line.endsWith(`// ${comment}`)) + 1}`;
}

export const CHARGED = lineWith("orders.c", "charged");
export const TAXED = lineWith("tax.c", "taxed");

export function fileWith(text: string | Buffer, name = "commands.gdb") {
  const path = join(scratchDirectory(), name);
  writeFileSync(path, text);
  return path;
}

/** An error in the script ends it. */
export function startGdb(script: string, ...args: string[]) {
  const settings = ["set debuginfod enabled off", "set sysroot /", "set print entry-values no", "set width 0"];
  const options = ["-nx", "-batch", ...settings.flatMap((setting) => ["-iex", setting])];
  return new Started(["gdb", ...options, ...args, "-x", fileWith(script)]);
}

export async function gdb(script: string, ...args: string[]) {
  const { status, stdout, stderr } = await startGdb(script, ...args).ended;
  expect(status, stderr).toBe(0);
  return { stdout, stderr };
}

/** Runs `body` in each frame of the trace. */
export const inEachFrame = (body = "tdump") => `tfind start
while $trace_frame != -1
${body}
tfind
end`;

/** What follows `NAME = ` on each line that starts so. */
export function printed(output: string, name: string) {
  return output.split("\n").flatMap((line) => (line.startsWith(`${name} = `) ? [line.slice(name.length + 3)] : []));
}
