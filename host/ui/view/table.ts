// The snapshots that pass a filter, as a list. A snapshot's rank is its place in that list.

import { Columns } from "../../analysis/columns.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { readingsOf } from "../../trace/values/reading.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { readingText } from "../../trace/values/text.js";
import { asLine, headingOf } from "./details.js";
import type { Asks, Row } from "./protocol.js";
import type { Scan } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

function rowOf(frame: RawSnapshot): Row {
  const values = readingsOf(frame).map(([name, reading]) => `${forTerminal(name)} = ${readingText(reading)}`);
  return { ...headingOf(frame), values: asLine(values.join(", ")) };
}

export function* rankOf(trace: ViewedTrace, where: string, frame: number): Scan<number> {
  const matching = trace.matching(where);
  const last = trace.file.chunkAt(frame);
  let rank = 0;
  for (let chunk = 0; chunk < last; chunk++) {
    yield { fraction: chunk / last, soFar: () => rank };
    rank += yield* matching.countIn(chunk);
  }
  const first = trace.file.chunks[last]?.firstFrame ?? Infinity;
  if (first >= frame || (yield* matching.countIn(last)) === 0) return rank;
  for (let earlier = first; earlier < frame; earlier++) if (matching.has(earlier)) rank++;
  return rank;
}

export function* rowsOf(trace: ViewedTrace, { where, first, count }: Asks<"rows">): Scan<Row[]> {
  const { chunks } = trace.file;
  const matching = trace.matching(where);
  const columns = new Columns(trace.file);
  const rows: Row[] = [];
  let toSkip = first;
  for (let chunk = 0; chunk < chunks.length && rows.length < count; chunk++) {
    yield { fraction: chunk / chunks.length, soFar: () => rows };
    const matches = yield* matching.countIn(chunk);
    if (matches <= toSkip) {
      toSkip -= matches;
      continue;
    }
    columns.load(chunk);
    for (let row = 0; row < columns.count && rows.length < count; row++) {
      if (!matching.has(columns.firstFrame + row)) continue;
      if (toSkip > 0) toSkip--;
      else yield void rows.push(rowOf(columns.frame(row)));
    }
  }
  return rows;
}

export function* stepFrom(trace: ViewedTrace, { where, frame, by, within }: Asks<"step">): Scan<number | null> {
  const { chunks, probes } = trace.file;
  const matching = trace.matching(where);
  const columns = new Columns(trace.file);
  const origin = within === "trace" ? undefined : trace.frame(frame);
  const isInScope = (row: number): boolean => {
    if (!origin) return true;
    if (within === "thread") return columns.pid[row] === origin.pid && columns.tid[row] === origin.tid;
    return probes[columns.probe[row]!]!.tracepoint === origin.probe.tracepoint;
  };
  const direction = Math.sign(by);
  const start = Math.min(trace.file.chunkAt(frame), chunks.length - 1);
  let left = Math.abs(by);
  let found: number | null = null;
  for (let chunk = start; left > 0 && chunks[chunk]; chunk += direction) {
    yield { fraction: Math.abs(chunk - start) / chunks.length };
    if ((yield* matching.countIn(chunk)) === 0) continue;
    const { count, firstFrame } = columns.load(chunk);
    for (let row = direction > 0 ? 0 : count - 1; left > 0 && row >= 0 && row < count; row += direction) {
      const number = firstFrame + row;
      if (Math.sign(number - frame) !== direction || !isInScope(row) || !matching.has(number)) continue;
      found = number;
      left--;
    }
  }
  return found;
}
