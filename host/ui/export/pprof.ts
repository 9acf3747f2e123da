// pprof's profile.proto, compressed. Its sample types have the names that Go's own profiles use, where there are any.

import { gzipSync } from "node:zlib";
import { type FunctionInput, type LocationInput, Profile, type SampleInput, StringTable } from "pprof-format";
import { flameFrames, type StackFrame } from "../../analysis/stack-frames.js";
import type { Piece } from "../../command/output-file.js";
import { cached } from "../../model/memo.js";
import { NS_A_MS } from "../../model/time.js";
import { SampledRows } from "../../tools/profile/samples.js";
import { recordedPath } from "../../trace/values/sources.js";
import type { Weight } from "./formats.js";
import { chosenWeight, replayedHeap, weighCalls } from "./profiles.js";
import type { ExportSource } from "./source.js";

type SampleType = readonly [name: string, unit: string];

interface Sample {
  /** Innermost first. */
  readonly frames: readonly StackFrame[];
  /** One for each type. */
  readonly values: number[];
  readonly thread?: { readonly pid: number; readonly tid: number };
}

interface Sums {
  readonly types: readonly SampleType[];
  /** The name of the type that is shown first. */
  readonly shown: string;
  readonly samples: readonly Sample[];
}

type Summing = Generator<Piece, Sums>;

const PROGRAM_MAPPING = 1;

function* sumCalls(source: ExportSource): Summing {
  const { table, weightName } = yield* weighCalls(source);
  const types: SampleType[] = [["hits", "count"], ...(weightName ? [["time", "nanoseconds"] as const] : [])];
  const samples = table.all.flatMap((path) => {
    const frames: StackFrame[] = [];
    for (let at = path; at.parent && path.count > 0; at = at.parent) frames.push(at.frame);
    return frames.length > 0 ? { frames, values: [path.count, path.weight].slice(0, types.length) } : [];
  });
  return { types, shown: types.at(-1)![0], samples };
}

function* sumSampled(source: ExportSource, weight: Weight): Summing {
  const sampled = new SampledRows(source.file);
  const period: SampleType = sampled.isByTime ? ["cpu", "nanoseconds"] : [sampled.event!, "count"];
  const ofWaits: SampleType[] = [
    ["waits", "count"],
    ["delay", "nanoseconds"],
  ];
  const types: SampleType[] = [["samples", "count"], period, ...(sampled.hasWaits ? ofWaits : [])];
  const byFrames = new Map<readonly StackFrame[], Map<number, Sample>>();
  const framesAt = sampled.byStack((frames) => frames);
  for (const columns of source.chunks()) {
    for (const row of source.selection.rowsOf(columns)) {
      const kind = sampled.kindOf(columns, row);
      if (!kind) continue;
      const [frames, pid, tid] = [framesAt(columns, row), columns.pid[row]!, columns.tid[row]!];
      const byThread = cached(byFrames, frames, () => new Map<number, Sample>());
      const { values } = cached(byThread, tid, () => ({ frames, values: types.map(() => 0), thread: { pid, tid } }));
      const first = kind === "wait" ? types.length - ofWaits.length : 0;
      values[first]!++;
      values[first + 1]! += sampled.weightOf(columns, row);
    }
    yield "";
  }
  const samples = [...byFrames.values()].flatMap((byThread) => [...byThread.values()]);
  return { types, shown: weight === "waits" ? "delay" : period[0], samples };
}

const HEAP_TYPES = { allocated: "alloc_space", live: "inuse_space", peak: "peak_space" };

function* sumHeap(source: ExportSource, weight: keyof typeof HEAP_TYPES): Summing {
  const { totals } = yield* replayedHeap(source);
  const types: SampleType[] = [
    ["alloc_objects", "count"],
    [HEAP_TYPES.allocated, "bytes"],
    ["inuse_objects", "count"],
    [HEAP_TYPES.live, "bytes"],
    [HEAP_TYPES.peak, "bytes"],
  ];
  const samples = totals.paths.all.map((path) => ({
    frames: flameFrames(path),
    values: [path.allocations, path.bytes, path.liveAllocations, path.liveBytes, path.peakBytes],
  }));
  return { types, shown: HEAP_TYPES[weight], samples };
}

/** Numbers the functions and the locations of stacks. A location is a frame, with the frames that are inlined into it. */
class Locations {
  readonly functions = new Map<string, FunctionInput>();
  readonly locations = new Map<string, LocationInput>();

  constructor(private readonly strings: StringTable) {}

  idsOf(frames: readonly StackFrame[]): number[] {
    const ids: number[] = [];
    let lines: { functionId: number; line: number }[] = [];
    frames.forEach((frame, index) => {
      lines.push({ functionId: this.#functionOf(frame), line: frame.line ?? 0 });
      if (frame.isInlined && index < frames.length - 1) return;
      const key = lines.map(({ functionId, line }) => `${functionId}:${line}`).join();
      const location = { id: this.locations.size + 1, mappingId: PROGRAM_MAPPING, line: lines };
      ids.push(Number(cached(this.locations, key, () => location).id));
      lines = [];
    });
    return ids;
  }

  #functionOf(frame: StackFrame): number {
    const [name, filename] = [this.strings.dedup(frame.function), this.strings.dedup(recordedPath(frame) ?? "")];
    const id = this.functions.size + 1;
    return Number(cached(this.functions, `${name} ${filename}`, () => ({ id, name, filename })).id);
  }
}

function sum(source: ExportSource, weight: Weight): Summing {
  if (weight === "calls") return sumCalls(source);
  return weight === "samples" || weight === "waits" ? sumSampled(source, weight) : sumHeap(source, weight);
}

export function* exportPprof(source: ExportSource, chosen?: Weight): Generator<Piece> {
  const { types, shown, samples } = yield* sum(source, chosenWeight(source.file, chosen));
  const { run, threadNames } = source.file.catalogue;
  const stringTable = new StringTable();
  const string = (text: string): number => stringTable.dedup(text);
  const places = new Locations(stringTable);
  const labelsOf = ({ pid, tid }: NonNullable<Sample["thread"]>): SampleInput["label"] =>
    Object.entries({ pid, tid, thread: threadNames.get(tid) }).flatMap(([key, value]) =>
      value ? { key: string(key), str: string(String(value)) } : [],
    );
  const sample = samples.map(({ frames, values, thread }) => ({
    locationId: places.idsOf(frames),
    value: values.map(Math.round),
    label: thread && labelsOf(thread),
  }));
  // These keep pprof from looking for the program, to name its addresses again.
  const named = { hasFunctions: true, hasFilenames: true, hasLineNumbers: true, hasInlineFrames: true };
  const profile = new Profile({
    sampleType: types.map(([name, unit]) => ({ type: string(name), unit: string(unit) })),
    defaultSampleType: string(shown),
    sample,
    mapping: [{ id: PROGRAM_MAPPING, filename: string(run.command[0] ?? ""), ...named }],
    location: [...places.locations.values()],
    function: [...places.functions.values()],
    timeNanos: BigInt(Math.max(0, Math.round(run.started))) * BigInt(NS_A_MS),
    durationNanos: Math.round(source.file.info().duration),
    comment: [string(`${run.host}: ${source.processName(run.pid)}`)],
    stringTable,
  });
  yield gzipSync(profile.encode());
}
