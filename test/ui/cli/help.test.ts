import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { expect, test } from "vitest";
import { defineCommands } from "../../../host/ui/cli/commands.js";
import { wordsOf } from "../../../host/ui/cli/completion/offers.js";
import { ROOT } from "../../support/compile.js";
import { CLI } from "../../support/tracepin.js";
import { parseOnly } from "./parsing.js";

const tracepin = defineCommands();
const commands = tracepin
  .createHelp()
  .visibleCommands(tracepin)
  .filter((command) => command.name() !== "help")
  .map((command) => [command.name(), command] as const);

function helpOf(command: Command) {
  let text = "";
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return text;
}

test.each(commands)("`%s --help` ends with examples that it accepts", (name, command) => {
  const [, examples] = helpOf(command).split("\nExamples:\n");
  expect(examples).toContain(`tracepin ${name}`);
  for (const [, line] of examples.matchAll(/^ {2}[^#\n]*?tracepin (.*?)(\)| \| source)?$/gm)) parseOnly(wordsOf(line));
});

test.each(commands)("the manual has `%s` and each of its flags", (name, command) => {
  const docs = join(ROOT, "docs");
  const pages = readdirSync(docs).filter((page) => page.endsWith(".md"));
  const manual = pages.map((page) => readFileSync(join(docs, page), "utf8")).join("");
  const isThere = (flag?: string) => flag !== undefined && new RegExp(`[\`\\[( ]${flag}\\b`).test(manual);

  expect(readFileSync(join(docs, "commands.md"), "utf8").match(/(?<=^\| `)[a-z]+/gm)).toContain(name);
  expect(
    command.options.filter(({ short, long }) => !isThere(short) && !isThere(long)).map(({ flags }) => flags),
  ).toEqual([]);
});

test("help is no failure where its reader has gone", () => {
  const { status, stderr } = spawnSync("bash", [
    "-o",
    "pipefail",
    "-c",
    `"$0" "$1" --help | true`,
    process.execPath,
    CLI,
  ]);
  expect([status, String(stderr)]).toEqual([0, ""]);
});
