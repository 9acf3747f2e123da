// `set`: convenience variables, and GDB's settings.

import { splitAtCommas } from "../../compile/language/outline.js";
import { type Command, never } from "./command.js";
import { errors } from "./errors.js";
import type { Session } from "./session.js";

/** Scripts for GDB commonly start by turning these off. Here there is nothing to turn off. */
const WITHOUT_EFFECT = ["pagination", "confirm", "height", "width", "verbose"];

const ignored = (name: string): Command => ({
  name,
  parameters: "…",
  summary: "Accepted for GDB's scripts, and ignored",
  run: () => [],
});

function assign(session: Session, argument: string): string[] {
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
