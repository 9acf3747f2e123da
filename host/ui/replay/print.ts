// The commands that show the value of an expression.

import { TracepinError } from "../../model/error.js";
import { type Command, never } from "./command.js";
import { errors } from "./errors.js";
import type { Held } from "./evaluator.js";
import { type OutputFormat, splitValueFormat, valueText } from "./formats.js";
import type { Display, Session } from "./session.js";

function shown(session: Session, expression: string, format: OutputFormat | undefined): { held: Held; text: string } {
  const collected = session.evaluator.collected(expression);
  const held = collected?.held ?? session.evaluate(expression);
  return { held, text: valueText(held, { format, isPretty: session.settings.isPretty }, collected?.reading) };
}

export const print: Command = {
  name: "print",
  aliases: ["p", "inspect"],
  parameters: "[/FORMAT] [EXPRESSION]",
  summary: "Show any expression whose bytes were collected",
  completes: "expression",
  run(session, argument) {
    const { format, text: expression } = splitValueFormat(argument, "print");
    const { held, text } = shown(session, expression || "$", format);
    return `$${session.variables.remember(held)} = ${text}`.split("\n");
  },
};

export const output: Command = {
  name: "output",
  parameters: "[/FORMAT] EXPRESSION",
  summary: "Show a value alone, with no line end",
  completes: "expression",
  run(session, argument) {
    const { format, text } = splitValueFormat(argument, "output");
    session.output.data(shown(session, text, format).text);
    return [];
  },
};

const labelOf = (number: number, { format, text }: Display): string =>
  `${number}: ${format ? `/${format} ` : ""}${text}`;

/** As in GDB, an expression is passed over where it means nothing. */
export function displayLines(session: Session): string[] {
  return [...session.displays].flatMap(([number, display]) => {
    try {
      return `${labelOf(number, display)} = ${shown(session, display.text, display.format).text}`.split("\n");
    } catch (error) {
      if (error instanceof TracepinError) return [];
      throw error;
    }
  });
}

export const display: Command = {
  name: "display",
  parameters: "[/FORMAT] [EXPRESSION]",
  summary: "Show an expression at each frame from now on",
  completes: "expression",
  again: never,
  run(session, argument) {
    const { format, text } = splitValueFormat(argument, "display");
    if (text === "") return displayLines(session);
    session.variables.parse(text);
    const value = session.selected && shown(session, text, format).text;
    session.displays.set(++session.displaysMade, { format, text });
    return value === undefined ? [] : `${labelOf(session.displaysMade, { format, text })} = ${value}`.split("\n");
  },
};

export const undisplay: Command = {
  name: "undisplay",
  parameters: "[N…]",
  summary: "Stop showing these, or all",
  again: never,
  run({ displays }, argument) {
    if (argument === "") displays.clear();
    for (const word of argument.match(/[^\s,]+/g) ?? [])
      if (!displays.delete(Number(word))) throw errors.noDisplay(word);
    return [];
  },
};

export const infoDisplay: Command = {
  name: "display",
  summary: "List what is shown at each frame",
  run: ({ displays }) =>
    displays.size === 0
      ? ["There are no auto-display expressions now."]
      : ["Auto-display expressions now in effect:", ...[...displays].map((entry) => labelOf(...entry))],
};
