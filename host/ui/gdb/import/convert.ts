// Turns the file that GDB's `tsave` writes into a trace of ours.

import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { collectedBy, STEPPING } from "../../../command/gdb-files/actions.js";
import { tracepointText } from "../../../command/gdb-files/command-file.js";
import { lineOf, TIMESTAMP, unabbreviated } from "../../../command/gdb-files/lines.js";
import { gdbLocation } from "../../../command/gdb-files/locations.js";
import { warn } from "../../../command/streams.js";
import { orNothing } from "../../../compile/language/errors.js";
import { splitAtCommas } from "../../../compile/language/splitting.js";
import type { Action } from "../../../compile/language/tracepoint.js";
import { resolveSites } from "../../../compile/sites/resolve.js";
import { RECORD } from "../../../generated/layout.js";
import { hex, liveAddress, PAGE_SIZE } from "../../../model/address.js";
import type { TracepointLocation } from "../../../model/location.js";
import { MAX_SNAPSHOT_BYTES } from "../../../model/record-layout.js";
import { NS_A_US, US_A_MS } from "../../../model/time.js";
import { ElfFile } from "../../../symbols/elf/elf-file.js";
import { ifReadable } from "../../../symbols/errors.js";
import { Program } from "../../../symbols/program.js";
import type { Site } from "../../../symbols/site.js";
import { frameChunk, preamble } from "../../../trace/chunk.js";
import type { StopReason } from "../../../trace/notes.js";
import { asRecords, type UnpackedRecord } from "../../../trace/pack.js";
import { TraceWriter } from "../../../trace/trace-writer.js";
import { errors } from "../errors.js";
import { userPassCount } from "../format/experiment.js";
import { type SavedLocation, sourcesOf, Tfile } from "../format/tfile.js";
import { MAX_TRACEPOINT_NUMBER } from "../format/trace-frame.js";
import { SavedProbe, type FrameSummary, summarized } from "./saved-probe.js";

// A saved trace has the addresses of a process, but not where its files were loaded. It does have each location
// as it was typed, and what that means in a file gives the file's bias.

const PAGE = BigInt(PAGE_SIZE);
/** Where Linux loads a position-independent program once gdbserver has turned randomisation off. */
const USUAL_BIAS = 0x555555554000n;
const SYSTEM_DIRECTORIES = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib"];

/** Undefined where the file does not say, or only GDB can parse it. */
function typedAs(location: SavedLocation): TracepointLocation | undefined {
  const [text] = sourcesOf(location, "at");
  return text === undefined ? undefined : orNothing(() => gdbLocation(text));
}

/** GDB puts a function's tracepoint after its prologue, so less than a page past our site and in the same function. */
function biasesFrom(location: SavedLocation, program: Program): bigint[] {
  const [main] = program.modules;
  const { isFixed } = main!.file;
  const isCodeWith = (bias: bigint): boolean =>
    (!isFixed || bias === 0n) && main!.file.isCode(Number(location.address - bias));
  const stated = sourcesOf(location, "cmd").flatMap((text) => /^# bias (0x[\da-f]+)$/.exec(text)?.[1] ?? []);
  const typed = typedAs(location);
  if (!typed || typed.kind === "address") {
    if (isFixed) return [0n].filter(isCodeWith);
    if (sourcesOf(location, "cmd").includes(`# module ${main!.name}`)) return stated.map(BigInt).filter(isCodeWith);
    return main!.soname ? [] : [USUAL_BIAS].filter(isCodeWith);
  }
  const fits = (site: Site, bias: bigint): boolean =>
    isCodeWith(bias) &&
    program.positionsAt(liveAddress(location.address - bias)).at(-1)?.function ===
      program.positionsAt(liveAddress(site.address)).at(-1)?.function;
  return (orNothing(() => resolveSites(program, typed)) ?? []).flatMap((site) => {
    const below = ((location.address - site.address) / PAGE) * PAGE;
    return [below, below + PAGE].filter((bias) => bias >= 0n && fits(site, bias)).slice(0, 1);
  });
}

/** The load bias that most locations agree on. */
function biasOf(program: Program, locations: readonly SavedLocation[]): bigint | undefined {
  const votes = new Map<bigint, number>();
  for (const location of locations) {
    for (const bias of new Set(biasesFrom(location, program))) votes.set(bias, (votes.get(bias) ?? 0) + 1);
  }
  return [...votes].sort(([, a], [, b]) => b - a)[0]?.[0];
}

/** Whether the file has another function at the address than the one typed, as after an edit and a new build. */
function isMismatched(location: SavedLocation, program: Program, bias: bigint): boolean {
  const typed = typedAs(location);
  // From a line with no code GDB moves on, perhaps into the next function.
  if (!typed || typed.kind === "address" || typed.kind === "line") return false;
  const biases = biasesFrom(location, program);
  return !biases.includes(bias) && Boolean(orNothing(() => resolveSites(program, typed))?.length);
}

function librariesOf(path: string, program: Program): string[] {
  const { needed, searchPath } = program.modules[0]!.dynamic();
  const origin = dirname(realpathSync(path));
  const directories = [
    ...searchPath.map((directory) => directory.replace(/\$ORIGIN|\$\{ORIGIN\}/g, () => origin)),
    ...(process.env.LD_LIBRARY_PATH?.split(":") ?? []),
    origin,
    ...SYSTEM_DIRECTORIES,
  ];
  const isLoadable = (candidate: string): boolean => {
    const file = existsSync(candidate) ? ifReadable(() => ElfFile.openLoadable(candidate)) : undefined;
    file?.close();
    return file !== undefined;
  };
  return needed.flatMap(
    (name) => (name.includes("/") ? [name] : directories.map((it) => join(it, name))).find(isLoadable) ?? [],
  );
}

/** The program and those of its libraries that hold tracepoints, where they were. Undefined if none holds any. */
function loadAsTraced(path: string, locations: readonly SavedLocation[]): Program | undefined {
  const files: { path: string; bias: bigint }[] = [];
  const candidates = [path];
  let unplaced = locations;
  for (const candidate of candidates) {
    if (unplaced.length === 0) break;
    const program = Program.ofFile(candidate);
    try {
      if (candidate === path) candidates.push(...librariesOf(path, program).filter((library) => library !== path));
      const bias = biasOf(program, unplaced);
      if (bias === undefined) continue;
      files.push({ path: realpathSync(candidate), bias });
      const isHere = ({ address }: SavedLocation): boolean => program.modules[0]!.file.isCode(Number(address - bias));
      const mismatched = unplaced.find((location) => isHere(location) && isMismatched(location, program, bias));
      if (mismatched) warn(errors.mayBeRebuilt(candidate, sourcesOf(mismatched, "at")[0]!));
      unplaced = unplaced.filter((location) => !isHere(location));
    } finally {
      program.close();
    }
  }
  return files.length > 0 ? Program.ofFiles(files) : undefined;
}

/** What is collected at a hit, and at a step. An expression that only GDB can parse is left out. */
function actionsOf(location: SavedLocation): { hit: Action[]; step: Action[] } {
  const actions = { hit: new Array<Action>(), step: new Array<Action>() };
  const commands = sourcesOf(location, "cmd").map((text) => text.trim());
  // An export of ours has all that a hit collected in comments, and in actions only what GDB would take.
  const isOurs = commands.some((text) => text.startsWith("# "));
  let block: keyof typeof actions = "hit";
  for (const text of commands) {
    const { word, rest } = lineOf(isOurs && block === "hit" ? text.replace(/^# |^collect .*/, "") : text, "");
    if (unabbreviated(word, STEPPING)) block = "step";
    else if (word === "end") block = "hit";
    else if (unabbreviated(word, ["col|lect"])) {
      for (const item of splitAtCommas(rest.replace(/^\/s\d*/, "")))
        actions[block].push(...(orNothing(() => collectedBy(item)) ?? []));
    }
  }
  return actions;
}

export function textOf(location: SavedLocation): string {
  const { address, stepCount } = location;
  const passCount = userPassCount(location.passCount);
  const [[place = `*${hex(address)}`], [condition]] = [sourcesOf(location, "at"), sourcesOf(location, "cond")];
  return tracepointText({ place, condition, shown: actionsOf(location).hit, passCount, stepCount });
}

const BATCH_BYTES = 1 << 20;
const LAST_TIME = 2 ** 52;
const STOP_REASONS: Record<string, StopReason> = { tfull: "buffer-full", tpasscount: "limit", terror: "failed" };

/** In milliseconds. Some gdbservers count from the machine's start, and then the file's own time must serve. */
function startOf(file: Tfile, microseconds: number): number {
  const time = microseconds / US_A_MS;
  return time > Date.UTC(2000) && time < LAST_TIME ? time : file.modified;
}

function writeTrace(file: Tfile, program: Program, command: string, emit: (bytes: Buffer) => void): void {
  const summaries = new Map<string, FrameSummary>();
  for (const frames = summarized(file, summaries); !frames.next().done;);
  const probes = new Map(
    Array.from(summaries.values(), (summary, index) => {
      const actions = actionsOf(summary.location)[summary.isStep ? "step" : "hit"];
      return [summary, { index, probe: new SavedProbe(file, program, summary, actions) }];
    }),
  );
  const microseconds = (name: string): number => parseInt(file.status.get(name) ?? "", 16) || 0;
  const started = microseconds("starttime");
  const sinceStart = (time: number): number => Math.min(LAST_TIME - 1, Math.max(0, (time - started) * NS_A_US));
  const tracepoints: string[] = [];
  for (const location of file.locations) tracepoints[location.number - 1] ??= textOf(location);
  const run = {
    note: "run" as const,
    pid: 0,
    command: [command],
    host: "",
    started: startOf(file, started),
    tracepoints: Array.from(tracepoints, (spec) => spec ?? "(no tracepoint had this number)"),
    variables: new Map(file.variables.flatMap(({ name, initial, isBuiltIn }) => (isBuiltIn ? [] : [[name, initial]]))),
  };
  emit(preamble());
  const options = { run, maxSize: Infinity, positionsAt: () => [], variables: () => [] };
  const writer = new TraceWriter({ ...options, emit: (chunk) => emit(frameChunk(chunk)) });
  writer.addProbes(Array.from(probes.values(), ({ probe }) => probe.description));

  const clock = file.variables.find(({ name }) => name === TIMESTAMP)?.number ?? -1;
  const scratch = Buffer.alloc(MAX_SNAPSHOT_BYTES);
  const records: UnpackedRecord[] = [];
  let [size, time] = [0, 0];
  for (const [frame, summary] of summarized(file, summaries)) {
    const { index, probe } = probes.get(summary)!;
    const body = Buffer.from(scratch.subarray(0, probe.writeBody(frame, scratch)));
    scratch.fill(0, 0, body.length);
    time = Math.max(time, sinceStart(Number(frame.variables.get(clock) ?? 0)));
    records.push({ probe: index, pid: 0, tid: 0, time, body });
    if ((size += RECORD.size + body.length) < BATCH_BYTES) continue;
    writer.add(asRecords(records.splice(0)));
    size = 0;
  }
  if (records.length > 0) writer.add(asRecords(records));
  const stop = Object.entries(STOP_REASONS).find(([name]) => file.status.has(name))?.[1] ?? "interrupted";
  const ending = writer.endNote({ time: sinceStart(microseconds("stoptime")), stop, misses: [] });
  if (!file.isCut) writer.note(ending);
}

/** Emits a whole trace. `name` is what messages call the file at `path`. */
export function convertTfile(path: string, programPath: string, emit: (bytes: Buffer) => void, name: string): void {
  const file = new Tfile(path, name);
  let program: Program | undefined;
  try {
    if (file.locations.some(({ number }) => number < 1 || number > MAX_TRACEPOINT_NUMBER))
      throw errors.damagedTfile(name, "a tracepoint's number is out of range");
    program = loadAsTraced(programPath, file.locations);
    if (!program) throw errors.wrongProgram(name, programPath);
    writeTrace(file, program, programPath, emit);
  } finally {
    program?.close();
    file.close();
  }
}
