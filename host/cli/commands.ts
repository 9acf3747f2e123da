// define/ has the names and flags of every command. Each loads its own code only when it runs.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { PACKAGE_ROOT } from "../system/built-files.js";
import { defineAnalysisCommands } from "./define/analysis.js";
import { defineCoverCommand } from "./define/cover.js";
import { addExamples } from "./define/examples.js";
import { defineGdbCommands } from "./define/gdb.js";
import { defineHeapCommand } from "./define/heap.js";
import { defineInstallationCommands } from "./define/installation.js";
import { defineProfileCommand } from "./define/profile.js";
import { defineProgramCommands } from "./define/programs.js";
import { defineReaders } from "./define/readers.js";
import { defineRunCommands } from "./define/recording.js";
import { defineReplayCommands } from "./define/replay.js";
import { defineScriptCommand } from "./define/script.js";
import { defineStatCommand } from "./define/stat.js";
import { defineViewCommand } from "./define/view.js";
import { say, write } from "./streams.js";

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
