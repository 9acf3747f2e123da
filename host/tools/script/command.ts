// Runs a script, or with `-l` lists the probes that its descriptions match.

import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import type { GroupFlags } from "../../command/group-flags.js";
import { handedOn } from "../../command/inheritance.js";
import { findProcess, remoteHost } from "../../command/machine.js";
import { programOfProcess } from "../../command/process-program.js";
import { STOP_WORDS } from "../../command/run-words.js";
import { type RunFlags, runSession } from "../../command/running.js";
import { printJson, printLines, say, STDIN, warn, write } from "../../command/streams.js";
import { hasOpenQuote, shellWords } from "../../compile/language/splitting.js";
import type { TracepointSpec } from "../../compile/language/tracepoint.js";
import { newSymboliser } from "../../compile/planner.js";
import { resolveSites } from "../../compile/sites/resolve.js";
import { systemCalls } from "../../compile/sites/system-calls.js";
import { TracepinError, usage } from "../../model/error.js";
import { groupBy } from "../../model/memo.js";
import { count } from "../../model/words.js";
import { LaunchedProgram } from "../../process/launch.js";
import type { Program } from "../../symbols/program.js";
import { describeSystemError } from "../../system/errno.js";
import { whyNoKernelMode } from "../../system/perf/errors.js";
import type { TableSizes } from "../../tracer/buffer/tables.js";
import type { TraceInfo } from "../../trace/info.js";
import { Script } from "./compile.js";
import { fixedNames, inProgram, matches, nameOfSite, type Probe, usdtNamesIn } from "./descriptions.js";
import { errors, ScriptError } from "./errors.js";
import type { ScriptPart } from "./flags.js";
import { fullName, type ProbeName } from "./hit.js";
import { ScriptRun, type Sink } from "./interpreter.js";
import { type OptionFlags, settingsOf } from "./option-flags.js";
import { FIELD_HEADINGS, listingColumns } from "./output.js";
import type { DSource } from "./syntax.js";
import { planTracepoints, refuseUnmatched, siteChooser } from "./tracepoints.js";
import { textOf } from "./strings.js";

const MAX_SCRIPT_BYTES = 1 << 20;

/** `-` is standard input. */
export async function readSource(path: string): Promise<DSource> {
  const stream = createReadStream(path, {
    end: MAX_SCRIPT_BYTES,
    ...(path === "-" && { fd: STDIN, autoClose: false }),
  });
  const bytes = await buffer(stream).catch((error: unknown) => {
    throw errors.unreadable(path, describeSystemError(error));
  });
  if (bytes.length > MAX_SCRIPT_BYTES) throw errors.tooLong(path, MAX_SCRIPT_BYTES);
  return { name: path, text: new TextDecoder().decode(bytes) };
}

export function wordsOf(command: string): string[] {
  if (command.trim() === "" || hasOpenQuote(command)) throw errors.badCommand(command);
  return shellWords(command);
}

interface Subject {
  readonly pid: number;
  readonly program: Program;
}

function namesOf(probe: Probe, subjects: readonly Subject[]): ProbeName[] {
  if (!inProgram(probe)) return [fixedNames(probe) as ProbeName];
  if (probe.family === "syscall") {
    const calls = [...systemCalls().values()].filter(({ name }) => matches(probe.function, name));
    return calls.map(({ name }) => nameOfSite(probe, { module: "", position: { function: name } }, 0));
  }
  return subjects.flatMap(({ pid, program }) => {
    if ((probe.pid ?? pid) !== pid) return [];
    try {
      return siteChooser(probe)(resolveSites(program, probe.location), program.modules[0]!.name).map((site) => {
        const usdt = probe.family === "usdt" && usdtNamesIn(site.scope());
        return nameOfSite(probe, { module: site.module.name, position: site.position, ...usdt }, pid);
      });
    } catch (error) {
      if (error instanceof TracepinError && error.kind === "location") return [];
      throw error;
    }
  });
}

function listProbes({ byDescription, shared }: Script, subjects: readonly Subject[]): ProbeName[] {
  const found = new Map<string, ProbeName>();
  for (const [{ at, text }, enablings] of byDescription) {
    const names = enablings.flatMap(({ probe }) => namesOf(probe, subjects));
    if (names.length === 0 && !shared.options.zdefs) {
      throw shared.hasTarget ? errors.noMatch(at, text, []) : errors.noProcess(at, text);
    }
    // A function's entry and its return go side by side.
    const byFunction = ({ provider, module, function: name }: ProbeName): string => `${provider}:${module}:${name}`;
    for (const name of [...groupBy(names, byFunction).values()].flat()) found.set(fullName(name), name);
  }
  return [...found.values()];
}

interface ScriptFlags extends RunFlags, GroupFlags, OptionFlags {
  readonly start?: string;
  readonly list?: boolean;
  /** Asks only for a check. */
  readonly e?: boolean;
  readonly json?: boolean;
  readonly prometheus?: number;
}

const EVERY_PROBE: DSource = { name: "-l", text: "dtrace:::, *:::" };
const ORDINARY_STOPS: readonly TraceInfo["stop"][] = ["exited", "interrupted", "duration"];

/** A run needs a tracepoint, and a script may have none: it then only lasts as long as its process. */
const NO_TRACEPOINT: TracepointSpec = { text: "BEGIN", location: { kind: "function", name: "main" }, isDisabled: true };

const SINK: Sink = {
  async write({ data, aside }) {
    for (const line of aside.match(/[^\n]+/g) ?? []) say(line);
    return data === "" || write(data);
  },
  warn: (message) => say(`tracepin: ${message}`),
};

async function sourcesOf(parts: readonly ScriptPart[], { list }: ScriptFlags): Promise<DSource[]> {
  if (parts.length === 0 && !list) throw errors.noScript();
  const sources: DSource[] = [];
  for (const [index, part] of parts.entries()) {
    const name = parts.length > 1 ? `-n (script ${index + 1})` : "-n";
    sources.push("path" in part ? await readSource(part.path) : { name, text: part.text });
  }
  return parts.length > 0 ? sources : [EVERY_PROBE];
}

/** Commander gives the words on both sides of `--` as one list. */
function splitOperands(operands: readonly string[], { start }: ScriptFlags): [macros: string[], command: string[]] {
  const dashes = process.argv.indexOf("--");
  const after = dashes < 0 ? [] : process.argv.slice(dashes + 1);
  if (start !== undefined && after.length > 0) throw errors.twoCommands();
  return [operands.slice(0, operands.length - after.length), start === undefined ? after : wordsOf(start)];
}

/** A program to start is held before its first instruction, so that its libraries are there, and never runs. */
async function list(script: Script, command: readonly string[], flags: ScriptFlags): Promise<void> {
  if (command.length > 0 && remoteHost())
    throw usage("with --ssh, -l lists the probes of a running process, named with -p");
  const launched = command.length > 0 ? new LaunchedProgram(command, { ...handedOn(), stdout: "stderr" }) : undefined;
  const subjects: Subject[] = [];
  try {
    for (const pid of launched ? [launched.pid] : script.shared.pids.map(findProcess))
      subjects.push({ pid, program: programOfProcess(pid, { debugDirectories: flags.debugDir }) });
    const probes = listProbes(script, subjects);
    const { output } = script.shared;
    if (flags.json) {
      const decoded = (probe: object): object =>
        Object.fromEntries(Object.entries(probe).map(([key, it]) => [key, textOf(it as string)]));
      return await printJson(probes.map((probe) => ({ id: output.idOf(probe), ...decoded(probe) })));
    }
    await printLines([
      listingColumns("ID", FIELD_HEADINGS),
      ...probes.map((probe) => textOf(listingColumns(output.idOf(probe), probe))),
    ]);
  } finally {
    for (const { program } of subjects) program.close();
    launched?.discard();
  }
}

function summarize({ lost, stop }: TraceInfo, { onFull }: ScriptFlags): void {
  if (!ORDINARY_STOPS.includes(stop)) warn(`the run ended early: ${STOP_WORDS[stop]}`);
  const mend = onFull === "wait" ? "a larger --buffer-size takes more threads" : "--on-full wait loses none";
  if (lost > 0) warn(`${count(lost, "event")} dropped, so the results are incomplete: ${mend}`);
}

async function runAgainst(script: Script, command: readonly string[], flags: ScriptFlags): Promise<void> {
  const { shared, enablings } = script;
  const { pids } = shared;
  const { at, text } = (enablings.find(({ probe }) => inProgram(probe)) ?? enablings[0]!).description;
  if (!shared.hasTarget) throw errors.noProcess(at, text);
  const pending = flags.pending || shared.options.zdefs;
  const plan = planTracepoints(script, pending || pids.length > 1);
  const periods = enablings.flatMap(({ probe }) => (probe.family === "profile" ? [probe.period] : []));
  const sampling = periods.length > 0 ? new (await import("./sampling.js")).ScriptSampling(periods) : undefined;
  const specs = plan.tracepoints.length > 0 || sampling ? plan.tracepoints.map(({ spec }) => spec) : [NO_TRACEPOINT];
  const tableSizes = (): TableSizes => script.residence.tableSizes;
  const symboliser = shared.namesCode ? newSymboliser(flags.debugDir) : undefined;
  const { prometheus: port } = flags;
  const metrics =
    port === undefined ? undefined : await (await import("./prometheus.js")).MetricsServer.listen(script, port, flags);
  await runSession({
    command,
    flags: { ...flags, process: pids.map(String) },
    output: undefined,
    ownsStdout: flags.json ?? false,
    options: { specs, tableSizes, pending, symboliser, sampling, stringSize: shared.options.strsize },
    subject: (usual) => (!sampling ? usual : specs.length > 0 ? `samples; ${usual}` : "samples"),
    consume: (session) => {
      plan.warnings.forEach(warn);
      if (sampling?.isKernelHidden) warn(`only user mode is sampled: ${whyNoKernelMode()}`);
      // Each of several processes need only have some of the probes.
      const empty = plan.tracepoints.filter((_, index) => session.sites[index]!.length === 0);
      if (!pending && pids.length > 1) refuseUnmatched(script, (probe) => empty.some((it) => it.probe === probe));
      metrics?.follow(session, plan);
      return new ScriptRun(script, plan, SINK, session, symboliser, sampling).run();
    },
    summarize: (info) => summarize(info, flags),
  }).finally(() => metrics?.close());
}

async function asBpftrace(text: string, error?: ScriptError): Promise<TracepinError | undefined> {
  return (await import("./bpftrace.js")).explainBpftrace(text, error);
}

export async function run(parts: readonly ScriptPart[], operands: string[], flags: ScriptFlags): Promise<void> {
  const [macroArguments, command] = splitOperands(operands, flags);
  // bpftrace is given its script after -e.
  if (flags.e && parts.length === 0 && macroArguments.length > 0)
    throw (await asBpftrace(macroArguments[0]!)) ?? errors.textAfterE();
  const sources = await sourcesOf(parts, flags);
  const request = {
    sources,
    macroArguments,
    ...settingsOf(flags, sources),
    targets: {
      pids: (flags.process ?? []).map(flags.areOfGroup ? Number : findProcess),
      isLaunched: (command.length > 0 || flags.e === true) && !flags.process,
      areOfGroup: flags.areOfGroup,
    },
    followsForks: flags.followForks,
    isJson: flags.json ?? false,
  };
  let script: Script | undefined;
  try {
    script = new Script(request);
    if (flags.e) return;
    if (flags.list) return await list(script, command, flags);
    await runAgainst(script, command, flags);
    process.exitCode = script.shared.status ?? process.exitCode;
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    // Where the script is valid D, a name such as `comm` may well be the program's.
    throw (await asBpftrace(sources.map(({ text }) => text).join("\n"), script ? undefined : error)) ?? error;
  }
}
