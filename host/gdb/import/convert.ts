// Turns the file that GDB's `tsave` writes into a trace of ours.

import type { Program } from "../../debuginfo/program.js";
import { RECORD } from "../../generated/layout.js";
import type { Action } from "../../language/tracepoint.js";
import { MAX_SNAPSHOT_BYTES, WORD } from "../../model/record-layout.js";
import { frameChunk, preamble } from "../../trace/chunk.js";
import type { StopReason } from "../../trace/notes.js";
import { cursorTable } from "../../trace/snapshot-encoder.js";
import { TraceWriter } from "../../trace/trace-writer.js";
import { collectedBy } from "../commands/actions.js";
import { lineOf, splitAtCommas, unabbreviated } from "../commands/lines.js";
import { errors } from "../errors.js";
import { TIMESTAMP } from "../format/experiment.js";
import { MAX_TRACEPOINT_NUMBER } from "../format/trace-frame.js";
import { loadAsTraced, orNothing } from "./loading.js";
import { SavedProbe, type Survey } from "./saved-probe.js";
import { type SavedFrame, type SavedLocation, Tfile } from "./tfile.js";

const BATCH_BYTES = 1 << 20;
/** Records are stamped in nanoseconds, so the two clocks agree. */
const LAST_TIME = 2 ** 52;
const CLOCKS = { from: { ticks: 0n, nanoseconds: 0 }, to: { ticks: BigInt(LAST_TIME), nanoseconds: LAST_TIME } };
const STOP_REASONS: Record<string, StopReason> = { tfull: "buffer-full", tpasscount: "limit", terror: "failed" };

/** What is collected at a hit, and at a step. An expression that only GDB can parse is left out. */
function actionsOf({ sources }: SavedLocation): { hit: Action[]; step: Action[] } {
  const actions = { hit: new Array<Action>(), step: new Array<Action>() };
  const commands = sources.filter(({ kind }) => kind === "cmd").map(({ text }) => text.trim());
  const isOurs = commands.some((text) => text.startsWith("# "));
  let block: keyof typeof actions = "hit";
  for (const text of commands) {
    const { word, rest } = lineOf(isOurs && block === "hit" ? text.replace(/^# |^collect .*/, "") : text, "");
    if (unabbreviated(word, ["while-|stepping", "stepp|ing", "ws"])) block = "step";
    else if (word === "end") block = "hit";
    else if (unabbreviated(word, ["col|lect"])) {
      for (const item of splitAtCommas(rest.replace(/^\/s\d*/, "")))
        actions[block].push(...(orNothing(() => collectedBy(item)) ?? []));
    }
  }
  return actions;
}

function specOf(location: SavedLocation): string {
  const source = (kind: string): string | undefined => location.sources.find((it) => it.kind === kind)?.text;
  const { hit } = actionsOf(location);
  return [
    source("at") ?? `*0x${location.address.toString(16)}`,
    source("cond") && `if ${source("cond")}`,
    hit.length > 0 && `collect ${hit.map(({ text }) => text).join(", ")}`,
    location.passCount > 0 && `limit ${location.passCount}`,
    location.stepCount > 0 && `while-stepping ${location.stepCount}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Gives each frame with its instruction's survey, which it keeps up to date. */
function* surveyed(file: Tfile, surveys: Map<string, Survey>): Generator<[SavedFrame, Survey]> {
  const byNumber = new Map<number, SavedLocation[]>();
  for (const it of file.locations) byNumber.set(it.number, [...(byNumber.get(it.number) ?? []), it]);
  const pcOffset = file.offsets.get("rip") ?? Infinity;
  const stepsLeft = new Map<number, number>();
  for (const frame of file.frames()) {
    const { tracepoint, registers, memory } = frame;
    const locations = byNumber.get(tracepoint);
    if (!locations) continue;
    const pc = registers && pcOffset + WORD <= registers.length ? registers.readBigUInt64LE(pcOffset) : undefined;
    const own = locations.find(({ address }) => address === pc);
    const location = own ?? locations[0]!;
    // Without its pc, a step is known only by following a hit.
    const isStep = location.stepCount > 0 && (pc === undefined ? (stepsLeft.get(tracepoint) ?? 0) > 0 : !own);
    stepsLeft.set(tracepoint, isStep ? (stepsLeft.get(tracepoint) ?? 0) - 1 : location.stepCount);
    const found = { location, pc: pc ?? location.address, isStep, registerBytes: registers?.length ?? 0 };
    const key = [tracepoint, found.pc, isStep, found.registerBytes].join();
    if (!surveys.has(key)) surveys.set(key, { ...found, blockSizes: [] });
    const survey = surveys.get(key)!;
    memory.forEach(({ bytes }, at) => (survey.blockSizes[at] = Math.max(survey.blockSizes[at] ?? 0, bytes.length)));
    yield [frame, survey];
  }
}

/** In milliseconds. Some gdbservers count from the machine's start, and then the file's own time is the nearest known. */
function startOf(file: Tfile, microseconds: number): number {
  const time = microseconds / 1e3;
  return time > Date.UTC(2000) && time < LAST_TIME ? time : file.modified;
}

function writeTrace(file: Tfile, program: Program, command: string, emit: (bytes: Buffer) => void): void {
  const surveys = new Map<string, Survey>();
  for (const frames = surveyed(file, surveys); !frames.next().done;);
  const probes = new Map(
    Array.from(surveys.values(), (survey, index) => {
      const actions = actionsOf(survey.location)[survey.isStep ? "step" : "hit"];
      return [survey, { index, probe: new SavedProbe(file, program, survey, actions) }];
    }),
  );
  const microseconds = (name: string): number => parseInt(file.status.get(name) ?? "", 16) || 0;
  const started = microseconds("starttime");
  const sinceStart = (time: number): number => Math.min(LAST_TIME - 1, Math.max(0, (time - started) * 1e3));
  const tracepoints: string[] = [];
  for (const location of file.locations) tracepoints[location.number - 1] ??= specOf(location);
  const run = {
    ...{ note: "run" as const, pid: 0, command: [command], host: "", started: startOf(file, started) },
    tracepoints: Array.from(tracepoints, (spec) => spec ?? "(no tracepoint had this number)"),
    variables: new Map(file.variables.flatMap(({ name, initial, isBuiltIn }) => (isBuiltIn ? [] : [[name, initial]]))),
  };
  emit(preamble());
  const options = { run, maxSize: Infinity, positionsAt: () => [], variables: () => [] };
  const writer = new TraceWriter({ ...options, emit: (chunk) => emit(frameChunk(chunk)) });
  writer.addProbes(Array.from(probes.values(), ({ probe }) => probe.description));

  const source = Buffer.alloc(BATCH_BYTES + RECORD.size + MAX_SNAPSHOT_BYTES);
  const clock = file.variables.find(({ name }) => name === TIMESTAMP)?.number ?? -1;
  let [end, time] = [0, 0];
  const flush = (): void => {
    if (end > 0) writer.add({ source, cursors: cursorTable([{ position: 0, end, pid: 0, tid: 0 }]), ...CLOCKS });
    source.fill(0, 0, end);
    end = 0;
  };
  for (const [frame, survey] of surveyed(file, surveys)) {
    const { index, probe } = probes.get(survey)!;
    const record = source.subarray(end);
    const length = RECORD.size + probe.writeBody(frame, record.subarray(RECORD.size));
    time = Math.max(time, sinceStart(Number(frame.variables.get(clock) ?? 0)));
    record.writeUInt32LE(index, RECORD.probe);
    record.writeUInt32LE(length, RECORD.length);
    record.writeBigUInt64LE(BigInt(time), RECORD.ticks);
    if ((end += length) >= BATCH_BYTES) flush();
  }
  flush();
  const stop = Object.entries(STOP_REASONS).find(([name]) => file.status.has(name))?.[1] ?? "interrupted";
  const ending = writer.endNote({ time: sinceStart(microseconds("stoptime")), stop, misses: [] });
  if (!file.isCut) writer.note(ending);
}

/** Emits a whole trace. `name` is what messages call the file at `path`. */
export function convertTfile(
  path: string,
  programPath: string,
  emit: (bytes: Buffer) => void,
  name: string,
  warn: (text: string) => void,
): void {
  const file = new Tfile(path, name);
  let program: Program | undefined;
  try {
    if (file.locations.some(({ number }) => number < 1 || number > MAX_TRACEPOINT_NUMBER))
      throw errors.damagedTfile(name, "a tracepoint's number is out of range");
    program = loadAsTraced(programPath, file.locations, warn);
    if (!program) throw errors.wrongProgram(name, programPath);
    writeTrace(file, program, programPath, emit);
  } finally {
    program?.close();
    file.close();
  }
}
