// Finds the return that belongs to an entry, and the entry that belongs to a return.

import { Columns } from "../../analysis/columns.js";
import { metadataOf, type RawSnapshot } from "../../model/raw-snapshot.js";
import { NATIVE } from "../../generated/layout.js";
import { walkWindow } from "./indexes.js";
import type { Scan } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

const callOf = (callNumber: number): number => Math.floor(callNumber / NATIVE.CALL_NUMBER_STEP);
const isReturn = ({ probe }: RawSnapshot): boolean => probe.kind === "return";

/** One chunk more is read on each side, since the snapshots of several tracepoints at one end may straddle two. */
function* byNumber({ file }: ViewedTrace, frame: RawSnapshot, callNumber: number): Scan<RawSnapshot[]> {
  const columns = new Columns(file);
  const direction = isReturn(frame) ? -1 : 1;
  const start = file.chunkAt(frame.number);
  const found: RawSnapshot[] = [];
  let isFound = isReturn(frame) && callNumber % NATIVE.CALL_NUMBER_STEP !== NATIVE.CALL_ENTRY_RECORDED;
  for (let chunk = start - direction, isLast = false; !isLast; chunk += direction) {
    const distance = (chunk - start) * direction;
    isLast = distance > 0 && (isFound || !file.chunks[chunk]);
    if (!file.chunks[chunk]) continue;
    yield { fraction: Math.max(0, distance) / file.chunks.length };
    const { count, pid, callNumber: numbers } = columns.load(chunk);
    for (let row = 0; row < count; row++)
      if (callOf(numbers[row]!) === callOf(callNumber) && pid[row] === frame.pid) found.push(columns.frame(row));
    isFound ||= found.some((end) => isReturn(end) !== isReturn(frame));
  }
  return found;
}

/** For format 3, whose calls have no numbers. */
function* byPairing(trace: ViewedTrace, { number, time }: RawSnapshot): Scan<RawSnapshot[]> {
  let ends: number[] = [];
  yield* walkWindow(trace, { from: time, to: time }, trace.matching(""), {
    leave({ entryFrame, returnFrame }) {
      if (number === entryFrame || number === returnFrame) ends = [entryFrame, returnFrame];
    },
  });
  return ends.filter((end) => end >= 0).map((end) => trace.frame(end));
}

/** The other snapshots of the call that a snapshot begins or ends, in order. */
export function* otherEndsOf(trace: ViewedTrace, frame: RawSnapshot): Scan<RawSnapshot[]> {
  const callNumber = metadataOf(frame, "callNumber");
  const site = trace.sites.sites.find(({ probe }) => probe === frame.probe)!;
  const { entries, returns } = site.function;
  const isPaired = ["entry", "return"].includes(site.role) && entries !== "none" && returns !== "none";
  let ends: RawSnapshot[] = [];
  if (callOf(callNumber) > 0) ends = yield* byNumber(trace, frame, callNumber);
  else if (isPaired) ends = yield* byPairing(trace, frame);
  return ends.filter(({ number }) => number !== frame.number).sort((a, b) => a.number - b.number);
}
