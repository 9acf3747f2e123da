// A copy of a trace, with only the chosen snapshots, and perhaps with its sources.

import type { Columns } from "../../analysis/columns.js";
import type { Piece } from "../../command/output-file.js";
import { warn } from "../../command/streams.js";
import type { SourcePosition } from "../../model/location.js";
import { count } from "../../model/words.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { frameChunk, preamble } from "../../trace/chunk.js";
import { hitsIn, type Note } from "../../trace/notes.js";
import { asRecords, type UnpackedRecord } from "../../trace/pack.js";
import { encodeNote } from "../../trace/schema.js";
import { TraceWriter } from "../../trace/trace-writer.js";
import { recordedPath, type Sources } from "../../trace/values/sources.js";
import type { ExportSource } from "./source.js";

/** The writer makes these itself. All others are copied. */
const REMADE_NOTES = new Set<Note["note"]>(["run", "probes", "positions", "end"]);

/** The records of a longer run would outlive a collection of garbage. */
const LONGEST_RUN = 1024;

/** Packing orders threads by time alone, so a run of records ends where two threads have the same time. */
function* runsOf(columns: Columns, rows: Iterable<number>): Generator<UnpackedRecord[]> {
  let run: UnpackedRecord[] = [];
  for (const row of rows) {
    const record = columns.record(row);
    const last = run.at(-1);
    if (run.length === LONGEST_RUN || (last?.time === record.time && last.tid !== record.tid)) {
      yield run;
      run = [];
    }
    run.push(record);
  }
  if (run.length > 0) yield run;
}

function sourcesNote(positions: Iterable<SourcePosition>, sources: Sources): Note {
  const absent = new Set<string>();
  const files = new Map<string, string>();
  for (const position of positions) {
    const [path, found] = [recordedPath(position), sources.find(position)];
    if (path === undefined) continue;
    if (found) files.set(path, found.text);
    else absent.add(path);
  }
  const [first] = absent;
  if (first) warn(`${count(absent.size, "source file")} not found, such as ${first}; --source-dir says where to look`);
  return { note: "sources", files };
}

/** Frames are numbered afresh. Those that are left out still count as hits, and those of a damaged chunk as lost. */
export function* exportTpin(source: ExportSource, sources?: Sources | false): Generator<Piece> {
  const { file, selection } = source;
  const { catalogue } = file;
  if (!selection.isWhole && isHeapTrace(file)) warn("in the copy, a block whose release is left out looks like a leak");
  const written: Buffer[] = [preamble()];
  const named = file.probes.map(({ position }) => position);
  const writer = new TraceWriter({
    run: catalogue.run,
    maxSize: Infinity,
    positionsAt(space, address) {
      const positions = catalogue.positionsIn(space).get(address) ?? [];
      named.push(...positions);
      return positions;
    },
    variables: () => [],
    emit: (chunk) => written.push(frameChunk(chunk)),
  });
  writer.addProbes(file.probes);
  for (const note of file.notes())
    if (!REMADE_NOTES.has(note.note)) writer.note(catalogue.redactor?.note(note) ?? note);
  /** By tracepoint, as in the end note. */
  const hitsRead = new Float64Array(catalogue.run.tracepoints.length);
  for (const columns of source.chunks()) {
    for (let row = 0; row < columns.count; row++) {
      const { kind, tracepoint } = file.probes[columns.probe[row]!]!;
      if (kind !== "step") hitsRead[tracepoint - 1]!++;
    }
    for (const run of runsOf(columns, selection.rowsOf(columns))) writer.add(asRecords(run));
    yield Buffer.concat(written.splice(0));
  }
  writer.flush();
  if (sources) writer.note(sourcesNote(named, sources));
  if (catalogue.end) {
    const end = writer.endNote(catalogue.end);
    const misses = catalogue.end.misses.map((each, at) => ({
      ...each,
      lost: each.lost + hitsIn(catalogue.end!, at) - hitsRead[at]!,
      skipped: each.skipped + hitsRead[at]! - hitsIn(end, at),
    }));
    written.push(frameChunk({ kind: "NOTE", payload: encodeNote({ ...end, misses }) }));
  }
  yield Buffer.concat(written);
}
