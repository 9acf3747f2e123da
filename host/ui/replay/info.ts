// The commands that describe the selected frame and the run: `tdump`, `tstatus` and `info`.

import { REGISTER_NAMES, RESERVED_NAMES } from "../../compile/expression/builtins.js";
import { attempt, SourceError } from "../../compile/language/errors.js";
import { hex } from "../../model/address.js";
import { NS_A_SECOND } from "../../model/time.js";
import type { Variable } from "../../model/value.js";
import { count } from "../../model/words.js";
import type { TracepointInfo } from "../../trace/info.js";
import { readingsOf } from "../../trace/values/reader.js";
import { stackEntry } from "../../trace/values/stack.js";
import { namedText, placeText, readingText } from "../../trace/values/text.js";
import { FLAG_BITS } from "../gdb/format/registers.js";
import { errors } from "./errors.js";
import { type Command, helpLines } from "./interpreter.js";
import { infoDisplay } from "./print.js";
import type { ReplaySession } from "./session.js";
import { infoChanges } from "./tfind.js";
import { stateNames } from "./variables.js";
import { infoSource } from "./where.js";

const REGISTER_COLUMNS = { name: 14, hex: 19 };

export const tdump: Command = {
  name: "tdump",
  summary: "Show everything that was collected in this frame",
  run: ({ frame }) => [
    `Data collected at tracepoint ${frame.probe.tracepoint}, trace frame ${frame.number}:`,
    ...readingsOf(frame).map(namedText),
  ],
};

function variableLines({ selected, evaluator }: ReplaySession, variables: readonly Variable[], none: string): string[] {
  if (!selected) throw errors.noFrame();
  if (evaluator.level > 0) return ["A caller's variables are not collected."];
  const lines = variables.map((variable) => `${variable.name} = ${readingText(evaluator.read(variable))}`);
  return lines.length > 0 ? lines : [none];
}

const infoArgs: Command = {
  name: "args",
  summary: "Show the function's parameters",
  run: (session) => variableLines(session, session.evaluator.parameters, "No arguments."),
};

const infoLocals: Command = {
  name: "locals",
  summary: "Show the local variables",
  run: (session) => variableLines(session, session.evaluator.scope.locals, "No locals."),
};

function flagsText(bits: bigint): string {
  const set = Object.entries(FLAG_BITS).filter(([, bit]) => (bits >> BigInt(bit)) & 1n);
  return `[ ${set.map(([name]) => `${name} `).join("")}]`;
}

function registerLine(session: ReplaySession, name: string): string {
  if (!RESERVED_NAMES.includes(name)) throw errors.badRegister(name);
  const reading = session.evaluator.read(session.evaluate(`$${name}`).value);
  const bits = reading.kind === "scalar" ? `${readingText(reading, "x").padEnd(REGISTER_COLUMNS.hex)} ` : "";
  return `${name.padEnd(REGISTER_COLUMNS.name)} ${bits}${readingText(reading, name === "eflags" ? flagsText : undefined)}`;
}

const infoRegisters: Command = {
  name: "registers",
  parameters: "[NAME…]",
  summary: "Show the general registers, or those that are named",
  run(session, argument) {
    if (!session.selected) throw errors.noFrame();
    const names = argument === "" ? REGISTER_NAMES : argument.replaceAll("$", "").split(/[\s,]+/);
    return names.map((name) => registerLine(session, name));
  },
};

const infoFrame: Command = {
  name: "frame",
  summary: "Show when, where and in which thread this frame was recorded",
  run(session) {
    const { number, probe, time, pid, tid } = session.frame;
    const { pc, position } = session.level;
    return [
      `Trace frame ${number}, tracepoint ${probe.tracepoint}${probe.kind ? ` (${probe.kind})` : ""}, at ${time} ns.`,
      `Thread ${tid} of process ${pid}.`,
      `Stack level ${session.evaluator.level}: rip = ${hex(pc)} in ${placeText(stackEntry(position, pc))}.`,
    ];
  },
};

const NUMBER_WIDTH = 8;
const VARIABLE_COLUMNS = { name: 15, initial: 11 };

export const tstatus: Command = {
  name: "tstatus",
  summary: "Show how the run went",
  run({ trace, selected }) {
    const { frames, lost, overwritten, stop, processes, started, duration } = trace.info();
    const created = frames + overwritten;
    return [
      "Using a trace file.",
      `Trace stopped (${stop}).`,
      `Collected ${frames} trace frames.`,
      ...(lost > 0 ? [`Lost ${lost} trace frames.`] : []),
      ...(overwritten > 0 ? [`Buffer contains ${frames} trace frames (of ${created} created total).`] : []),
      ...processes.map(({ pid, command }) => `Traced process ${pid}: ${command.join(" ")}`),
      `Trace started at ${started}, stopped ${(duration / NS_A_SECOND).toFixed(3)} secs later.`,
      selected
        ? `Looking at trace frame ${selected.number}, tracepoint ${selected.probe.tracepoint}.`
        : "Not looking at any trace frame.",
    ];
  },
};

function tracepointLines({ number, spec, enabled, hits, frames, lost, undecided, sites }: TracepointInfo): string[] {
  const details = [
    ...(enabled ? [] : ["disabled"]),
    `tracepoint already hit ${count(hits, "time")}: ${frames} collected, ${lost} lost`,
    ...(undecided > 0 ? [`its condition could not be decided ${count(undecided, "time")}`] : []),
    ...sites.map((site) => `${site.address} in ${placeText(site)}, by ${site.method}`),
  ];
  return [String(number).padEnd(NUMBER_WIDTH) + spec, ...details.map((line) => " ".repeat(NUMBER_WIDTH) + line)];
}

const infoTracepoints: Command = {
  name: "tracepoints",
  aliases: ["tp"],
  parameters: "[N…]",
  summary: "Show each tracepoint, with its counts and sites",
  run({ trace }, argument) {
    const { tracepoints } = trace.info();
    const chosen = argument.match(/\S+/g)?.map((word) => {
      const tracepoint = tracepoints[Number(word) - 1];
      if (!tracepoint) throw errors.noTracepoint(word);
      return tracepoint;
    });
    return [`${"Num".padEnd(NUMBER_WIDTH)}What`, ...(chosen ?? tracepoints).flatMap(tracepointLines)];
  },
};

function valueInFrame({ evaluator, variables }: ReplaySession, name: string): string {
  const value = attempt(() => evaluator.bind(variables.parse(`$${name}`)));
  return value instanceof SourceError ? "<not collected>" : readingText(evaluator.read(value));
}

const infoTvariables: Command = {
  name: "tvariables",
  summary: "Show the state variables: in this frame, or with none selected at the end of the run",
  run(session) {
    const row = (name: string, initial: string, current: string): string =>
      `${name.padEnd(VARIABLE_COLUMNS.name)} ${initial.padEnd(VARIABLE_COLUMNS.initial)} ${current}`;
    // A trace that is cut lists only the variables that were given a first value. The others started at zero.
    const variables = new Map(
      Array.from(stateNames(session.trace), (name) => [name, { initial: "0", value: null as string | null }]),
    );
    for (const variable of session.trace.info().variables) variables.set(variable.name, variable);
    const rows = Array.from(variables, ([name, { initial, value }]) =>
      row(`$${name}`, initial, session.selected ? valueInFrame(session, name) : (value ?? "<unknown>")),
    );
    return rows.length === 0 ? ["No trace state variables."] : [row("Name", "Initial", "Current"), ...rows];
  },
};

export const info: Command = {
  name: "info",
  aliases: ["i"],
  summary: "List what can be shown about the frame and the run",
  // prettier-ignore
  subcommands: [
    infoArgs, infoLocals, infoRegisters, infoChanges, infoFrame, infoSource, infoDisplay, infoTracepoints, infoTvariables,
  ],
  run: () => helpLines(info),
};
