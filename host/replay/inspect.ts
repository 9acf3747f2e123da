// The commands that show what the selected frame holds.

import { REGISTER_NAMES, RESERVED_NAMES } from "../expression/builtins.js";
import { referent } from "../expression/layout.js";
import { visibleVariables } from "../expression/names.js";
import { VOID_POINTER } from "../expression/types.js";
import type { Variable } from "../model/value.js";
import { readingsOf } from "../values/collected.js";
import type { Reading } from "../values/reading.js";
import { stackOf } from "../values/stack.js";
import { type Format, FORMATS, readingText, stackLines } from "../values/text.js";
import type { Command } from "./command.js";
import { errors } from "./errors.js";
import type { Session } from "./session.js";

const REGISTER_COLUMNS = { name: 14, hex: 19 };

function formatNamed(letters: string | undefined): Format | undefined {
  if (letters === undefined || letters === "s") return undefined;
  if (!Object.hasOwn(FORMATS, letters)) throw errors.badFormat(letters, Object.keys(FORMATS));
  return letters as Format;
}

function readingOf(session: Session, text: string, format: Format | undefined): Reading {
  // `$stack` and `$n++` cannot be worked out again, so what was collected under a name comes first.
  const collected = session.selected && readingsOf(session.selected).find(([name]) => name === text)?.[1];
  if (collected && !(format && collected.kind === "text")) return collected;
  const value = session.bind(text);
  return session.read(format && value.type.kind === "pointer" ? { type: VOID_POINTER, place: value.place } : value);
}

export const print: Command = {
  name: "print",
  aliases: ["p", "inspect"],
  parameters: "[/FORMAT] EXPRESSION",
  summary: "Show any expression whose bytes were collected",
  run(session, argument) {
    const [, letters, text = ""] = /^(?:\/(\w*)\s*)?(.*)$/s.exec(argument) ?? [];
    const format = formatNamed(letters);
    if (text === "") throw errors.needsExpression();
    const reading = readingOf(session, text, format);
    const isPointer = !format && reading.kind === "scalar" && reading.type.kind === "pointer";
    return [`$${++session.printed} = ${isPointer ? `(${reading.type.name}) ` : ""}${readingText(reading, format)}`];
  },
};

export const tdump: Command = {
  name: "tdump",
  summary: "Show everything that was collected in this frame",
  run: ({ frame }) => [
    `Data collected at tracepoint ${frame.probe.tracepoint}, trace frame ${frame.number}:`,
    ...readingsOf(frame).map(([name, reading]) => `${name} = ${readingText(reading)}`),
  ],
};

export const backtrace: Command = {
  name: "backtrace",
  aliases: ["bt", "where"],
  parameters: "[N]",
  summary: "Show the stack, or its innermost N frames (outermost, if N is negative)",
  run(session, argument) {
    const { entries, cut } = stackOf(session.frame);
    const lines = stackLines(entries);
    const count = argument === "" ? lines.length : session.integer(argument);
    if (count >= 0 && count < lines.length) return [...lines.slice(0, count), "(More stack frames follow...)"];
    const hasStack = session.frame.captures.some(({ kind }) => kind === "stack");
    const why = hasStack ? "no further callers were recorded" : "callers were not collected (collect $stack)";
    return [...lines.slice(Math.min(count, 0)), ...(cut ? [`Backtrace stopped: ${why}`] : [])];
  },
};

function variableLines(session: Session, variables: readonly Variable[], none: string): string[] {
  const lines = variables.map((variable) => `${variable.name} = ${readingText(session.read(referent(variable)))}`);
  return lines.length > 0 ? lines : [none];
}

export const infoArgs: Command = {
  name: "args",
  summary: "Show the function's parameters",
  run(session) {
    const { parameters } = session.frame.probe.collection.scope;
    return variableLines(session, visibleVariables({ parameters, locals: [] }), "No arguments.");
  },
};

export const infoLocals: Command = {
  name: "locals",
  summary: "Show the local variables",
  run: (session) => variableLines(session, session.frame.probe.collection.scope.locals, "No locals."),
};

function registerLine(session: Session, name: string): string {
  if (!RESERVED_NAMES.includes(name)) throw errors.badRegister(name);
  const reading = session.read(session.bind(`$${name}`));
  const hex = reading.kind === "scalar" ? `${readingText(reading, "x").padEnd(REGISTER_COLUMNS.hex)} ` : "";
  return `${name.padEnd(REGISTER_COLUMNS.name)} ${hex}${readingText(reading)}`;
}

export const infoRegisters: Command = {
  name: "registers",
  parameters: "[NAME…]",
  summary: "Show the general registers, or those that are named",
  run(session, argument) {
    if (!session.selected) throw errors.noFrame();
    const names = argument === "" ? REGISTER_NAMES : argument.replaceAll("$", "").split(/[\s,]+/);
    return names.map((name) => registerLine(session, name));
  },
};
