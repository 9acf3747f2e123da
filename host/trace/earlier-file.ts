// Whether the file that has a new trace's name is worth keeping.

import { closeSync, fstatSync, openSync, statSync } from "node:fs";
import { PREAMBLE_SIZE, versionOf } from "./chunk.js";
import type { Note, RunNote } from "./notes.js";
import { decodeNote } from "./schema.js";
import { type ChunkEntry, readAt, scanChunks } from "./trace-file.js";

function isDispensable(descriptor: number, run: RunNote | undefined): boolean {
  if (!versionOf(readAt(descriptor, 0, PREAMBLE_SIZE))) return false;
  const noteOf = ({ header, offset }: ChunkEntry): Note | undefined =>
    header.kind === "NOTE" ? decodeNote(readAt(descriptor, offset, header.length)) : undefined;
  let [isOfRun, hasContent] = [false, false];
  let last: ChunkEntry | undefined;
  for (const entry of scanChunks(descriptor, fstatSync(descriptor).size, () => (hasContent = true))) {
    const first = run && !last ? noteOf(entry) : undefined;
    isOfRun ||= first?.note === "run" && first.pid === run?.pid && first.started === run.started;
    hasContent ||= entry.header.kind !== "NOTE";
    if (hasContent && !isOfRun) return false;
    last = entry;
  }
  if (!hasContent) return true;
  const end = last && noteOf(last);
  // One that says that the run was still going was saved by the user.
  return end?.note === "end" && end.stop !== "running";
}

/** False where there is no file, an empty one, a trace without snapshots, or a checkpoint of this very `run`. */
export function isWorthKeeping(path: string, run?: RunNote): boolean {
  if (!statSync(path, { throwIfNoEntry: false })?.size) return false;
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    return !isDispensable(descriptor, run);
  } catch {
    // A file that cannot be read may hold anything.
    return true;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
