// The commands that describe the run.

import { attempt, SourceError } from "../../compile/language/errors.js";
import { NS_A_SECOND } from "../../model/time.js";
import { count } from "../../model/words.js";
import type { TracepointInfo } from "../../trace/info.js";
import { placeText, readingText } from "../../trace/values/text.js";
import type { Command } from "./command.js";
import { errors } from "./errors.js";
import { stateNames } from "./recorded-names.js";
import type { Session } from "./session.js";

const NUMBER_WIDTH = 8;
const VARIABLE_COLUMNS = { name: 15, initial: 11 };

export const tstatus: Command = {
  name: "tstatus",
  summary: "Show how the run went",
  run({ trace, selected }) {
    const { frames, lost, overwritten, stop, processes, started, duration } = trace.info();
    return [
      "Using a trace file.",
      `Trace stopped (${stop}).`,
      `Collected ${frames} trace frames.`,
      ...(lost > 0 ? [`Lost ${lost} trace frames.`] : []),
      ...(overwritten > 0
        ? [`Buffer contains ${frames} trace frames (of ${frames + overwritten} created total).`]
        : []),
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

export const infoTracepoints: Command = {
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

function valueInFrame({ evaluator, variables }: Session, name: string): string {
  const value = attempt(() => evaluator.bind(variables.parse(`$${name}`)));
  return value instanceof SourceError ? "<not collected>" : readingText(evaluator.read(value));
}

export const infoTvariables: Command = {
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
