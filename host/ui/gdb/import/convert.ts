// Turns the file that GDB's `tsave` writes into a trace of ours.

import { collectedBy, STEPPING } from "../../../command/gdb-files/actions.js";
import { tracepointText } from "../../../command/gdb-files/definitions.js";
import { lineOf, TIMESTAMP, unabbreviated } from "../../../command/gdb-files/lines.js";
import { orNothing } from "../../../compile/language/errors.js";
import { splitAtCommas } from "../../../compile/language/splitting.js";
import type { Action } from "../../../compile/language/tracepoint.js";
import { RECORD } from "../../../generated/layout.js";
import { hex } from "../../../model/address.js";
import { MAX_SNAPSHOT_BYTES } from "../../../model/record-layout.js";
import { NS_A_US, US_A_MS } from "../../../model/time.js";
import type { Program } from "../../../symbols/program.js";
import { frameChunk, preamble } from "../../../trace/chunk.js";
import type { StopReason } from "../../../trace/notes.js";
import { cursorTable } from "../../../trace/pack.js";
import { TraceWriter } from "../../../trace/trace-writer.js";
import { errors } from "../errors.js";
import { userPassCount } from "../format/experiment.js";
import { type SavedLocation, sourcesOf, Tfile } from "../format/tfile.js";
import { MAX_TRACEPOINT_NUMBER } from "../format/trace-frame.js";
import { loadAsTraced } from "./loading.js";
import { SavedProbe, type FrameSummary, summarized } from "./saved-probe.js";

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
/** Records are stamped in nanoseconds, so the two clocks agree. */
const LAST_TIME = 2 ** 52;
const CLOCKS = { from: { ticks: 0n, nanoseconds: 0 }, to: { ticks: BigInt(LAST_TIME), nanoseconds: LAST_TIME } };
const STOP_REASONS: Record<string, StopReason> = { tfull: "buffer-full", tpasscount: "limit", terror: "failed" };

/** In milliseconds. Some gdbservers count from the machine's start, and then the file's own time is the nearest known. */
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

  const source = Buffer.alloc(BATCH_BYTES + RECORD.size + MAX_SNAPSHOT_BYTES);
  const clock = file.variables.find(({ name }) => name === TIMESTAMP)?.number ?? -1;
  let [end, time] = [0, 0];
  const flush = (): void => {
    if (end > 0) writer.add({ source, cursors: cursorTable([{ position: 0, end, pid: 0, tid: 0 }]), ...CLOCKS });
    source.fill(0, 0, end);
    end = 0;
  };
  for (const [frame, summary] of summarized(file, summaries)) {
    const { index, probe } = probes.get(summary)!;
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
