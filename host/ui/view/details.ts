// The page's table of snapshots, and all that it shows of one of them.

import { Columns } from "../../analysis/columns.js";
import { editWarning } from "../../analysis/edited-sources.js";
import { REGISTER_NAMES } from "../../compile/expression/builtins.js";
import { visibleVariables } from "../../compile/expression/names.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { hex } from "../../model/address.js";
import { nameOfCode } from "../../model/location.js";
import { isSampled, metadataOf, type RawSnapshot } from "../../model/raw-snapshot.js";
import { goroutineName, isGoroutineLane, lacksGoroutine, laneOf, taskNoun } from "../../model/task.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { laneOfSnapshot } from "../../trace/pairing.js";
import { Machine } from "../../trace/values/machine.js";
import { printfLineAt } from "../../trace/values/printf-line.js";
import { readingsOf } from "../../trace/values/reader.js";
import { partsOf } from "../../trace/values/parts.js";
import type { Reading } from "../../trace/values/reading.js";
import { recordedValue } from "../../trace/values/recorded-scope.js";
import { levelsOf, stackEntry } from "../../trace/values/stack.js";
import { forTerminal, shortened } from "../../trace/values/terminal.js";
import { namedText, readingText } from "../../trace/values/text.js";
import { Evaluator, partItems, type TreeItem } from "../replay/evaluator.js";
import { otherEndsOf } from "./call-ends.js";
import { errors } from "./errors.js";
import { numberIn } from "./plot.js";
import type { Asks, Details, Row, SnapshotValues, SourceExcerpt, StackLevel, ValueNode, Window } from "./protocol.js";
import { type Scan, withSoFar } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** More than a line of the page has room for. */
const MAX_LINE_CHARACTERS = 400;
const SOURCE_LINES_AROUND = 60;
const NAMED_KINDS = ["return", "sample", "wait"] as const;
const REGISTERS = new Set(REGISTER_NAMES.map((name) => `$${name}`));

const asLine = (text: string): string => shortened(text, MAX_LINE_CHARACTERS);

function headingOf({ number, time, tid, probe, position, pc }: RawSnapshot): Omit<Row, "values"> {
  const name = forTerminal(nameOfCode(position) ?? (pc === 0n ? "??" : hex(pc)));
  const kind = NAMED_KINDS.find((each) => each === probe.kind) ?? "";
  return { frame: number, time, tid, tracepoint: probe.tracepoint, name, kind };
}

function evaluate(frame: RawSnapshot, expression: string): TreeItem {
  return new Evaluator(frame).item(expression, recordedValue(parseExpression(expression), frame.probe.collection));
}

/** What was collected, and then the other variables that can be worked out from it. */
function variablesOf(frame: RawSnapshot): TreeItem[] {
  const evaluator = new Evaluator(frame);
  const shown = evaluator.collectedItems().filter(({ reading }) => reading.kind !== "stack");
  const others = visibleVariables(evaluator.scope)
    .filter((variable) => !shown.some(({ name }) => name === variable.name))
    .map((variable) => evaluator.item(variable.name, variable));
  return [...shown, ...others.filter(({ reading }) => reading.kind !== "missing")];
}

function kindOf(reading: Reading, isUnnamed = false): ValueNode["kind"] {
  if (reading.kind === "missing" || reading.kind === "text") return reading.kind;
  if (partsOf(reading).length > 0) return "compound";
  return isUnnamed || numberIn(reading) === undefined ? "other" : "number";
}

function nodeOf({ name, path, reading, type, format, isUnnamed }: TreeItem): ValueNode {
  return {
    name: forTerminal(name),
    expression: forTerminal(path),
    type: forTerminal((reading.kind === "scalar" ? (type ?? reading.type) : type)?.name ?? ""),
    text: reading.kind === "text" ? readingText(reading, format) : asLine(readingText(reading, format)),
    kind: kindOf(reading, isUnnamed),
  };
}

function registersOf(frame: RawSnapshot): Details["registers"] {
  return REGISTER_NAMES.flatMap((name) => {
    const { reading } = evaluate(frame, `$${name}`);
    return reading.kind === "scalar" ? [[name, readingText(reading, "x")] as const] : [];
  });
}

function valuesOf(frame: RawSnapshot): SnapshotValues {
  const variables = variablesOf(frame).filter(({ name }) => !REGISTERS.has(name));
  return { ...headingOf(frame), variables: variables.map(nodeOf) };
}

const hasStack = ({ captures }: RawSnapshot): boolean => captures.some(({ kind }) => kind === "stack");

function stackLevelsOf(frame: RawSnapshot): StackLevel[] {
  return levelsOf(frame).levels.map(({ position, pc }, level) => {
    const { function: name, file, line, pc: address } = stackEntry(position, pc);
    const source = { frame: frame.number, level };
    return { name: forTerminal(name ?? "??"), file: forTerminal(file ?? ""), line, pc: address, source };
  });
}

function stackOf(frame: RawSnapshot, otherEnds: readonly RawSnapshot[]): Pick<Details, "stack" | "stackIs"> {
  const holder = [frame, ...otherEnds].find(hasStack);
  const own = stackLevelsOf(frame);
  if (!holder) return { stack: own, stackIs: "not collected" };
  const stack = holder === frame ? own : [own[0]!, ...stackLevelsOf(holder).slice(1)];
  return { stack, stackIs: levelsOf(holder).cut ? "cut" : "whole" };
}

function spanOf(ends: readonly RawSnapshot[]): Window | null {
  const last = ends.find((end) => !Number.isNaN(metadataOf(end, "duration")));
  return last ? { from: last.time - metadataOf(last, "duration"), to: last.time } : null;
}

export function* detailsOf(trace: ViewedTrace, frame: RawSnapshot): Scan<Details> {
  const { file, sources } = trace;
  // Samples and allocations are mostly in a library, and it is the program's line that the user is after.
  const isChosenPlace = !isSampled(frame.probe) && !isHeapTrace(file);
  const level = isChosenPlace ? 0 : levelsOf(frame).levels.findIndex(({ position }) => sources.find(position));
  const lane = laneOfSnapshot(frame);
  const detailsWith = (otherEnds: readonly RawSnapshot[]): Details => ({
    ...valuesOf(frame),
    ...stackOf(frame, otherEnds),
    pid: frame.pid,
    lane,
    task: isGoroutineLane(lane) ? `${taskNoun(file.probes)} ${goroutineName(lane)}` : null,
    call: spanOf([frame, ...otherEnds]),
    otherEnds: otherEnds.map(valuesOf),
    registers: registersOf(frame),
    level: Math.max(0, level),
  });
  return detailsWith(yield* withSoFar(otherEndsOf(trace, frame), () => detailsWith([])));
}

export function valueOf(frame: RawSnapshot, expression: string, path: string): ValueNode {
  // Something such as `$n++` cannot be worked out again, so what was collected under a name comes first.
  let named = variablesOf(frame).find(({ name }) => forTerminal(name) === expression) ?? evaluate(frame, expression);
  const evaluator = new Evaluator(frame);
  for (const index of path === "" ? [] : path.split(".")) {
    const part = partItems(named, evaluator)[Number(index)];
    if (!part) throw errors.noPart(path);
    named = part;
  }
  return { ...nodeOf(named), parts: partItems(named, evaluator).map(nodeOf) };
}

/** The page names a snapshot and never a path, so it can be given no file that the trace does not name. */
export function sourceOf(
  { file: { catalogue }, sources }: ViewedTrace,
  frame: RawSnapshot,
  level: number,
): SourceExcerpt {
  const position = levelsOf(frame).levels[level]?.position ?? {};
  const { file, line } = position;
  const absent = (why: string): SourceExcerpt => ({ kind: "absent", why: forTerminal(why) });
  if (file === undefined || !line) return absent("The trace has no source line for this code.");
  const lines = sources.find(position)?.lines;
  if (!lines) return absent(`${file} was not found. The flag --source-dir DIR says where to look.`);
  if (line > lines.length) return absent(`${file} has no line ${line}, so it is not the file that was compiled.`);
  const first = Math.max(1, line - SOURCE_LINES_AROUND);
  const warning = editWarning(catalogue, sources, position);
  const excerpt = lines.slice(first - 1, line + SOURCE_LINES_AROUND).map(asLine);
  return { kind: "lines", first, line, lines: excerpt, warning: warning ? `${forTerminal(warning)}.` : null };
}

// The snapshots that pass a filter, as a list. A snapshot's rank is its place in that list.

function rowOf(frame: RawSnapshot): Row {
  const line = printfLineAt(new Machine(frame))?.replace(/[\t\n]/g, " ");
  return { ...headingOf(frame), values: asLine(line ?? readingsOf(frame).map(namedText).join(", ")) };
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
  const lane = origin && laneOfSnapshot(origin);
  const laneAt = (row: number): number =>
    lacksGoroutine(probes[columns.probe[row]!]!)
      ? laneOfSnapshot(columns.frame(row))
      : laneOf(columns.goroutine[row]!, columns.tid[row]!);
  const isInScope = (row: number): boolean => {
    if (!origin) return true;
    if (within === "thread") return columns.pid[row] === origin.pid && laneAt(row) === lane;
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
