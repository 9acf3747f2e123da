import { infoChanges } from "./changes.js";
import { type Command, helpLine, helpLines, invocationOf, never } from "./command.js";
import { errors } from "./errors.js";
import { examine } from "./examine.js";
import { infoArgs, infoFrame, infoLocals, infoRegisters, tdump } from "./inspect.js";
import { Interpreter } from "./interpreter.js";
import { infoSource, list } from "./list.js";
import { display, infoDisplay, output, print, undisplay } from "./print.js";
import { echo, printf } from "./printf.js";
import { ptype, whatis } from "./ptype.js";
import { set } from "./settings.js";
import { backtrace, down, selectLevel, up } from "./stack.js";
import { infoTracepoints, infoTvariables, tstatus } from "./status.js";
import { reverseStep, step, tfind } from "./tfind.js";

const BLOCKS_HELP = [
  "while EXPRESSION … end, and if EXPRESSION … [else …] end, take a line for each part.",
  "loop_break and loop_continue leave a while, or go round again.",
];

const info: Command = {
  name: "info",
  aliases: ["i"],
  summary: "List what can be shown about the frame and the run",
  // prettier-ignore
  subcommands: [
    infoArgs, infoLocals, infoRegisters, infoChanges, infoFrame, infoSource, infoDisplay, infoTracepoints, infoTvariables,
  ],
  run: () => helpLines(info),
};

const help: Command = {
  name: "help",
  parameters: "[COMMAND]",
  summary: "List the commands, or describe one",
  completes: "command",
  run(_, argument) {
    if (["while", "if"].includes(argument)) return BLOCKS_HELP;
    if (argument === "") {
      const lines = COMMANDS.flatMap((command) => (command === set ? helpLine(set, set.name) : helpLines(command)));
      return [...lines, ...BLOCKS_HELP];
    }
    const { command, path } = invocationOf(COMMANDS, argument);
    return [...helpLines(command, path), ...(command.aliases ? [`Also: ${command.aliases.join(", ")}`] : [])];
  },
};

const source: Command = {
  name: "source",
  parameters: "FILE",
  summary: "Run the commands in a file",
  again: never,
  async run(session, argument) {
    if (argument === "") throw errors.needs("file name of commands to execute");
    await new Interpreter(COMMANDS, session).runFile(argument);
    return [];
  },
};

const quit: Command = {
  name: "quit",
  aliases: ["q", "exit"],
  parameters: "[STATUS]",
  summary: "Leave",
  run(session, argument) {
    if (argument !== "") session.status = session.integer(argument);
    session.ended = true;
    return [];
  },
};

// prettier-ignore
export const COMMANDS: readonly Command[] = [
  tfind, step, reverseStep, tdump, print, output, printf, echo, examine, display, undisplay, ptype, whatis,
  backtrace, selectLevel, up, down, list, info, tstatus, set, source, help, quit,
];
