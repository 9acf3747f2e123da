// The table of commands, and those that act on the session itself: `set`, `help`, `source` and `quit`.

import { splitAtCommas } from "../../compile/language/splitting.js";
import { errors } from "./errors.js";
import { info, tdump, tstatus } from "./info.js";
import { type Command, CommandRunner, helpLine, helpLines, invocationOf, never } from "./interpreter.js";
import { display, examine, output, print, undisplay } from "./print.js";
import { echo, printf } from "./printf.js";
import { ptype, whatis } from "./ptype.js";
import type { ReplaySession } from "./session.js";
import { reverseStep, step, tfind } from "./tfind.js";
import { backtrace, down, list, selectLevel, up } from "./where.js";

/** Scripts for GDB commonly start by turning these off. Here there is nothing to turn off. */
const WITHOUT_EFFECT = ["pagination", "confirm", "height", "width", "verbose"];

const ignored = (name: string): Command => ({
  name,
  parameters: "…",
  summary: "Accepted for GDB's scripts, and ignored",
  run: () => [],
});

function assign(session: ReplaySession, argument: string): string[] {
  if (!/^[(+-]*\$/.test(argument)) throw argument === "" ? errors.needsExpression() : errors.badSetting(argument);
  for (const assignment of splitAtCommas(argument)) session.evaluate(assignment);
  return [];
}

const pretty: Command = {
  name: "pretty",
  parameters: "[on|off]",
  summary: "Show a struct with a member a line",
  run({ settings }, argument) {
    if (!["", "on", "off"].includes(argument)) throw errors.onOrOff();
    settings.isPretty = argument !== "off";
    return [];
  },
};

const assignment = { parameters: "$NAME = EXPRESSION", completes: "expression", again: never, run: assign } as const;

export const set: Command = {
  name: "set",
  summary: "Give a convenience variable a value",
  ...assignment,
  subcommands: [
    { name: "variable", aliases: ["var"], summary: "The same", ...assignment },
    {
      name: "listsize",
      parameters: "N",
      summary: "Set how many lines `list` shows",
      run(session, argument) {
        const size = argument === "unlimited" ? 0 : session.integer(argument);
        session.settings.listSize = size > 0 ? size : Number.MAX_SAFE_INTEGER;
        return [];
      },
    },
    {
      name: "print",
      aliases: ["p"],
      parameters: "pretty [on|off]",
      summary: pretty.summary,
      subcommands: [pretty, ...["elements", "repeats"].map(ignored)],
      run: assign,
    },
    ...WITHOUT_EFFECT.map(ignored),
  ],
};

const BLOCKS_HELP = [
  "while EXPRESSION … end, and if EXPRESSION … [else …] end, take a line for each part.",
  "loop_break and loop_continue leave a while, or go round again.",
];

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
    await new CommandRunner(COMMANDS, session).runFile(argument);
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
