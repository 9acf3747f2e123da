import { handleSignals } from "../../command/ending-signals.js";
import { report } from "../../command/failure.js";
import { handedOn, leaveStreamsToProgram, rawArguments } from "../../command/inheritance.js";
import { processesText, STOP_WORDS } from "../../command/run-words.js";
import { print, printJson, printLines, say, warn } from "../../command/streams.js";
import { tableLines } from "../../command/table.js";
import { namedProcesses } from "../../command/targets.js";
import type { Planner } from "../../compile/plan-request.js";
import { NS_A_MS } from "../../model/time.js";
import { findProcess } from "../../process/find-process.js";
import { errors } from "../../tracer/errors.js";
import type { LaunchOptions } from "../../tracer/options.js";
import { between, type Counting, type CountRequest, type Readout } from "./counts.js";
import { chooseMeasures, EVERY_EVENT, type Measure, measureOf, narrowing } from "./measures.js";
import { type CountedRegion, type RegionFlags, regionOf } from "./region.js";
import { resultsOf, ResultTable, seconds } from "./results.js";

interface StatFlags extends RegionFlags, Omit<LaunchOptions, "tracepoints" | "within"> {
  readonly process?: readonly string[];
  readonly event?: readonly string[];
  readonly list?: boolean;
  /** In milliseconds. */
  readonly interval?: number;
  readonly debugDir?: readonly string[];
  readonly json?: boolean;
  /** Where this runs on the host of --ssh: what the user calls that, and the planner on the user's machine. */
  readonly host?: string;
  readonly planner?: Planner;
}

const SHORTEST_INTERVAL_MS = 10;

async function listEvents({ json }: StatFlags): Promise<void> {
  const events = EVERY_EVENT.map(({ name, aliases }) => {
    const { event, figure } = measureOf(name);
    return { event: name, aliases, supported: (event ?? figure) !== undefined };
  });
  const rows = events.map((it) => [[it.event, ...it.aliases].join(", "), it.supported ? "supported" : "not supported"]);
  await (json ? printJson(events) : printLines(tableLines(rows, 0)));
}

/** Prints readings in the order given, while the run goes on. */
class Printer {
  /** False once the reader has gone. */
  written = Promise.resolve(true);
  readonly #table: ResultTable;
  #previous: Readout | undefined;

  constructor(
    readonly measures: readonly Measure[],
    region: CountedRegion | undefined,
    readonly isJson: boolean,
  ) {
    this.#table = new ResultTable(region);
  }

  /** Prints what has been counted since the previous interval. */
  interval(reading: Readout): void {
    const [previous, time] = [this.#previous, reading.elapsed];
    this.#previous = reading;
    const heading = `${seconds(previous?.elapsed ?? 0)} to ${seconds(time)}`;
    this.#print(heading, previous ? between(previous, reading) : reading, time);
  }

  total(reading: Readout): void {
    this.#print(`${seconds(reading.elapsed)} in all`, reading);
  }

  #print(heading: string, reading: Readout, time?: number): void {
    const results = resultsOf(this.measures, reading);
    const lines = this.isJson
      ? results.map((result) => JSON.stringify({ time, ...result }))
      : this.#table.lines(heading, results);
    this.written = this.written.then((isRead) => isRead && print(lines, String));
  }
}

async function start(region: CountedRegion | undefined, request: CountRequest): Promise<Counting> {
  if (region) return (await import("./in-region.js")).countInRegion(region, request);
  return (await import("./whole.js")).countWhole(request);
}

export async function run(command: readonly string[], flags: StatFlags): Promise<void> {
  if (flags.list) return listEvents(flags);
  if (command.length > 0) leaveStreamsToProgram();
  const { interval: milliseconds, json = false } = flags;
  const named = namedProcesses(command, flags);
  if (flags.duration === 0) throw errors.badOption("--duration", "more than zero");
  if (milliseconds !== undefined && milliseconds < SHORTEST_INTERVAL_MS)
    throw errors.badOption("--interval", `${SHORTEST_INTERVAL_MS}ms or more`);
  const region = regionOf(flags);
  const measures = chooseMeasures(flags.event);
  const printer = new Printer(measures, region, json);
  const show = (reading: Readout): void => {
    printer.interval(reading);
    void printer.written
      .catch(() => false)
      .then(async (isRead) => isRead || (await starting).stop())
      .catch(() => undefined);
  };
  const stdout = json ? "stderr" : "stdout";
  const starting = start(region, {
    target:
      named.length > 0
        ? { pids: [...new Set(named.map(flags.areOfGroup ? Number : findProcess))] }
        : { command: rawArguments(command) },
    measures,
    options: { ...flags, within: undefined, debugDirectories: flags.debugDir, stdout, ...handedOn(flags.streams) },
    interval: milliseconds === undefined ? undefined : { length: milliseconds * NS_A_MS, show },
  });
  handleSignals(starting);
  const counting = await starting;
  const { pids, warnings } = counting;
  const announced = warnings.length;
  [...narrowing(measures), ...warnings].forEach(warn);
  say(`tracing ${processesText(pids, flags.host)}: counting${region ? ` ${region.words}` : ""}`);
  try {
    const { reading, stop } = await counting.finished;
    if (milliseconds !== undefined) printer.interval(reading);
    printer.total(reading);
    await printer.written;
    warnings.slice(announced).forEach(warn);
    say(`counted for ${seconds(reading.elapsed)}: ${STOP_WORDS[stop]}`);
  } catch (error) {
    // A launched program is still waited for, so the failure is told now.
    process.exitCode = report(error);
  }
  const status = await counting.exitStatus?.();
  process.exitCode ||= status;
}
