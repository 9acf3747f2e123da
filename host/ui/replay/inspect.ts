// The commands that show what the selected frame holds.

import { REGISTER_NAMES, RESERVED_NAMES } from "../../compile/expression/builtins.js";
import { hex } from "../../model/address.js";
import type { Variable } from "../../model/value.js";
import { readingsOf } from "../../trace/values/collected.js";
import { stackEntry } from "../../trace/values/stack.js";
import { placeText, readingText } from "../../trace/values/text.js";
import type { Command } from "./command.js";
import { errors } from "./errors.js";
import type { Session } from "./session.js";
import { selectedLevel } from "./stack.js";

const REGISTER_COLUMNS = { name: 14, hex: 19 };
const FLAG_BITS = {
  CF: 0n,
  PF: 2n,
  AF: 4n,
  ZF: 6n,
  SF: 7n,
  TF: 8n,
  IF: 9n,
  DF: 10n,
  OF: 11n,
  RF: 16n,
  AC: 18n,
  ID: 21n,
};

export const tdump: Command = {
  name: "tdump",
  summary: "Show everything that was collected in this frame",
  run: ({ frame }) => [
    `Data collected at tracepoint ${frame.probe.tracepoint}, trace frame ${frame.number}:`,
    ...readingsOf(frame).map(([name, reading]) => `${name} = ${readingText(reading)}`),
  ],
};

function variableLines({ selected, evaluator }: Session, variables: readonly Variable[], none: string): string[] {
  if (!selected) throw errors.noFrame();
  if (evaluator.level > 0) return ["A caller's variables are not collected."];
  const lines = variables.map((variable) => `${variable.name} = ${readingText(evaluator.read(variable))}`);
  return lines.length > 0 ? lines : [none];
}

export const infoArgs: Command = {
  name: "args",
  summary: "Show the function's parameters",
  run: (session) => variableLines(session, session.evaluator.parameters, "No arguments."),
};

export const infoLocals: Command = {
  name: "locals",
  summary: "Show the local variables",
  run: (session) => variableLines(session, session.evaluator.scope.locals, "No locals."),
};

function flagsText(bits: bigint): string {
  const set = Object.entries(FLAG_BITS).filter(([, bit]) => (bits >> bit) & 1n);
  return `[ ${set.map(([name]) => `${name} `).join("")}]`;
}

function registerLine(session: Session, name: string): string {
  if (!RESERVED_NAMES.includes(name)) throw errors.badRegister(name);
  const reading = session.evaluator.read(session.evaluate(`$${name}`).value);
  const bits = reading.kind === "scalar" ? `${readingText(reading, "x").padEnd(REGISTER_COLUMNS.hex)} ` : "";
  return `${name.padEnd(REGISTER_COLUMNS.name)} ${bits}${readingText(reading, name === "eflags" ? flagsText : undefined)}`;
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

export const infoFrame: Command = {
  name: "frame",
  summary: "Show when, where and in which thread this frame was recorded",
  run(session) {
    const { number, probe, time, pid, tid } = session.frame;
    const { pc, position } = selectedLevel(session);
    return [
      `Trace frame ${number}, tracepoint ${probe.tracepoint}${probe.kind ? ` (${probe.kind})` : ""}, at ${time} ns.`,
      `Thread ${tid} of process ${pid}.`,
      `Stack level ${session.evaluator.level}: rip = ${hex(pc)} in ${placeText(stackEntry(position, pc))}.`,
    ];
  },
};
