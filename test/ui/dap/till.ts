// programs/editor/till.c, running.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { compile, PROGRAMS } from "../../support/compile.js";
import { Started } from "../../support/tracepin.js";

export const TILL = join(PROGRAMS, "editor/till.c");
const LINES = readFileSync(TILL, "utf8").split("\n");

export const lineOf = (comment: string) => LINES.findIndex((line) => line.endsWith(`// ${comment}`)) + 1;

export async function startTill(compiler = "gcc -O0 -g") {
  const path = compile("editor/till.c", compiler);
  const till = await new Started([path]).printed("ready");
  let sold = 0;
  const sell = (count: number) => (till.send(`${count}\n`), till.printed(`did ${(sold += count)}\n`));
  return Object.assign(till, { path, sell });
}
