// The commands that describe the run.

import type { TracepointInfo } from "../trace/info.js";
import { placeText } from "../values/text.js";
import type { Command } from "./command.js";

const NANOSECONDS_A_SECOND = 1e9;
const NUMBER_WIDTH = 8;

export const tstatus: Command = {
  name: "tstatus",
  summary: "Show how the run went",
  run({ trace, selected }) {
    const { frames, lost, stop, pid, command, started, duration } = trace.info();
    return [
      "Using a trace file.",
      `Trace stopped (${stop}).`,
      `Collected ${frames} trace frames.`,
      ...(lost > 0 ? [`Lost ${lost} trace frames.`] : []),
      `Traced process ${pid}: ${command.join(" ")}`,
      `Trace started at ${started}, stopped ${(duration / NANOSECONDS_A_SECOND).toFixed(3)} secs later.`,
      selected
        ? `Looking at trace frame ${selected.number}, tracepoint ${selected.probe.tracepoint}.`
        : "Not looking at any trace frame.",
    ];
  },
};

function tracepointLines({ number, spec, hits, frames, lost, undecided, sites }: TracepointInfo): string[] {
  const details = [
    `tracepoint already hit ${hits} time${hits === 1 ? "" : "s"}: ${frames} collected, ${lost} lost`,
    ...(undecided > 0 ? [`its condition could not be decided ${undecided} time${undecided === 1 ? "" : "s"}`] : []),
    ...sites.map((site) => `${site.address} in ${placeText(site)}, by ${site.method}`),
  ];
  return [String(number).padEnd(NUMBER_WIDTH) + spec, ...details.map((line) => " ".repeat(NUMBER_WIDTH) + line)];
}

export const infoTracepoints: Command = {
  name: "tracepoints",
  aliases: ["tp"],
  summary: "Show each tracepoint, with its counts and sites",
  run: ({ trace }) => [`${"Num".padEnd(NUMBER_WIDTH)}What`, ...trace.info().tracepoints.flatMap(tracepointLines)],
};
