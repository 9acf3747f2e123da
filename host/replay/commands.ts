import { type Command, findCommand, helpLines } from "./command.js";
import { errors } from "./errors.js";
import { backtrace, infoArgs, infoLocals, infoRegisters, print, tdump } from "./inspect.js";
import { infoTracepoints, tstatus } from "./status.js";
import { tfind } from "./tfind.js";

const info: Command = {
  name: "info",
  aliases: ["i"],
  summary: "List what can be shown about the frame and the run",
  subcommands: [infoArgs, infoLocals, infoRegisters, infoTracepoints],
  run: () => helpLines(info),
};

const help: Command = {
  name: "help",
  parameters: "[COMMAND]",
  summary: "List the commands, or describe one",
  run(_, argument) {
    if (argument === "") return COMMANDS.flatMap((command) => helpLines(command));
    const [word = ""] = argument.split(/\s/);
    const command = findCommand(COMMANDS, word);
    if (!command) throw errors.undefinedCommand(word, "");
    return helpLines(command);
  },
};

const quit: Command = {
  name: "quit",
  aliases: ["exit"],
  summary: "Leave",
  run(session) {
    session.ended = true;
    return [];
  },
};

export const COMMANDS: readonly Command[] = [tfind, tdump, print, backtrace, info, tstatus, help, quit];
