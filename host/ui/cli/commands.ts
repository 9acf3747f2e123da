// define/ has the names and flags of every command. Each loads its own code only when it runs.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { say, write } from "../../command/streams.js";
import { PACKAGE_ROOT } from "../../system/built-files.js";
import { defineCoverCommand } from "../../tools/cover/options.js";
import { defineHeapCommand } from "../../tools/heap/options.js";
import { defineProfileCommand } from "../../tools/profile/options.js";
import { defineScriptCommand } from "../../tools/script/flags.js";
import { defineStatCommand } from "../../tools/stat/options.js";
import { defineAnalysisCommands } from "./define/analysis.js";
import { addExamples } from "./define/examples.js";
import { defineGdbCommands } from "./define/gdb.js";
import { defineInstallationCommands } from "./define/installation.js";
import { defineProgramCommands } from "./define/programs.js";
import { defineReaders } from "./define/readers.js";
import { defineRunCommands } from "./define/recording.js";
import { defineReplayCommands } from "./define/replay.js";
import { defineViewCommand } from "./define/view.js";

/** By the heading that `tracepin --help` lists them under. */
const GROUPS: Record<string, readonly ((tracepin: Command) => void)[]> = {
  "Trace a program:": [defineRunCommands, defineScriptCommand, defineGdbCommands],
  "Measure a program:": [defineStatCommand, defineProfileCommand, defineHeapCommand, defineCoverCommand],
  "See what can be traced:": [defineProgramCommands],
  "Read a trace:": [defineReaders, defineReplayCommands, defineAnalysisCommands, defineViewCommand],
  "Get started:": [defineInstallationCommands],
};

export function defineCommands(): Command {
  const { version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8")) as { version: string };
  const tracepin = new Command("tracepin")
    .description("Tracepoints for running programs: any line, real variables, nanoseconds a hit.")
    .version(version)
    .exitOverride()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .configureOutput({
      writeOut: (text) => void write(text),
      outputError: (text) => {
        const [message, ...rest] = text.trim().split("\n");
        say(message!.replace(/^error:/, "tracepin:"), [...rest, "add --help to see the usage"]);
      },
    });
  for (const [heading, definers] of Object.entries(GROUPS)) {
    tracepin.commandsGroup(heading);
    for (const define of definers) define(tracepin);
  }
  tracepin.helpCommand(true);
  addExamples(tracepin);
  return tracepin;
}
