// All that the page shows of one snapshot.

import { laneOf } from "../../analysis/pairing.js";
import { REGISTER_NAMES } from "../../compile/expression/builtins.js";
import { referent } from "../../compile/expression/layout.js";
import { visibleVariables } from "../../compile/expression/names.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { hex } from "../../model/address.js";
import { isSampled, metadataOf, type RawSnapshot } from "../../model/raw-snapshot.js";
import type { Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { Machine } from "../../trace/values/machine.js";
import { partsOf, pathTo, readerOf, type Reading, readingsOf } from "../../trace/values/reading.js";
import { recordedValue } from "../../trace/values/recorded-scope.js";
import { levelsOf, stackEntry } from "../../trace/values/stack.js";
import { forTerminal, shortened } from "../../trace/values/terminal.js";
import { readingText } from "../../trace/values/text.js";
import { errors } from "./errors.js";
import { numberIn } from "./numbers.js";
import type { Details, Row, Source, ValueNode } from "./protocol.js";
import type { ViewedTrace } from "./viewed-trace.js";

/** More than a line of the page has room for. */
const MAX_LINE_CHARACTERS = 400;
const SOURCE_LINES_AROUND = 60;
const NAMED_KINDS = ["return", "sample", "wait"] as const;
const REGISTERS = new Set(REGISTER_NAMES.map((name) => `$${name}`));

interface Named {
  readonly name: string;
  readonly expression: string;
  readonly reading: Reading;
  readonly type?: Type;
}

export const asLine = (text: string): string => shortened(text, MAX_LINE_CHARACTERS);

export function headingOf({ number, time, tid, probe, position, pc }: RawSnapshot): Omit<Row, "values"> {
  const name = forTerminal(position.function ?? (pc === 0n ? "??" : hex(pc)));
  const kind = NAMED_KINDS.find((each) => each === probe.kind) ?? "";
  return { frame: number, time, tid, tracepoint: probe.tracepoint, name, kind };
}

function read(frame: RawSnapshot, value: Value): Reading {
  return readerOf(value, frame.probe.collection.limits)(new Machine(frame));
}

function evaluate(frame: RawSnapshot, expression: string): Named {
  const value = recordedValue(parseExpression(expression), frame.probe.collection);
  return { name: expression, expression, reading: read(frame, value), type: value.type };
}

/** What was collected, and then the other variables that can be worked out from it. */
function variablesOf(frame: RawSnapshot): Named[] {
  const { collected, scope } = frame.probe.collection;
  const shown = readingsOf(frame).flatMap(([name, reading], index) => {
    const item = collected[index]!;
    return item.kind === "stack" ? [] : [{ name, expression: name, reading, type: item.value.type }];
  });
  const others = visibleVariables(scope)
    .filter((variable) => !collected.some(({ name }) => name === variable.name))
    .map(({ name, ...value }) => ({ name, expression: name, reading: read(frame, referent(value)), type: value.type }));
  return [...shown, ...others.filter(({ reading }) => reading.kind !== "missing")];
}

function namedParts({ expression, reading }: Named): Named[] {
  return partsOf(reading).map((part) => ({ ...part, expression: pathTo(expression, part.name) }));
}

function kindOf(reading: Reading): ValueNode["kind"] {
  if (reading.kind === "missing" || reading.kind === "text") return reading.kind;
  if (partsOf(reading).length > 0) return "compound";
  return numberIn(reading) === undefined ? "other" : "number";
}

function nodeOf({ name, expression, reading, type }: Named): ValueNode {
  return {
    name: forTerminal(name),
    expression: forTerminal(expression),
    type: forTerminal((reading.kind === "scalar" ? (type ?? reading.type) : type)?.name ?? ""),
    text: reading.kind === "text" ? readingText(reading) : asLine(readingText(reading)),
    kind: kindOf(reading),
  };
}

function registersOf(frame: RawSnapshot): Details["registers"] {
  return REGISTER_NAMES.flatMap((name) => {
    const { reading } = evaluate(frame, `$${name}`);
    return reading.kind === "scalar" ? [[name, readingText(reading, "x")] as const] : [];
  });
}

export function detailsOf({ file, sites, sources }: ViewedTrace, frame: RawSnapshot): Details {
  const { levels, cut } = levelsOf(frame);
  const stack = levels.map(({ position, pc }) => {
    const entry = stackEntry(position, pc);
    const place = [entry.file, entry.line].filter((part) => part !== null).join(":");
    return { name: forTerminal(entry.function ?? "??"), place: forTerminal(place), pc: entry.pc };
  });
  const hasStack = frame.captures.some(({ kind }) => kind === "stack");
  // Samples and allocations are mostly in a library, and it is the program's line that the user is after.
  const isChosenPlace = !isSampled(frame.probe) && !isHeapTrace(file);
  const duration = metadataOf(frame, "duration");
  return {
    ...headingOf(frame),
    pid: frame.pid,
    lane: laneOf(sites.sites[file.probes.indexOf(frame.probe)]!, metadataOf(frame, "callFrame"), frame.tid),
    duration: Number.isNaN(duration) ? null : duration,
    variables: variablesOf(frame)
      .filter(({ name }) => !REGISTERS.has(name))
      .map(nodeOf),
    registers: registersOf(frame),
    stack,
    level: isChosenPlace
      ? 0
      : Math.max(
          0,
          levels.findIndex(({ position }) => sources.find(position)),
        ),
    stackIs: hasStack ? (cut ? "cut" : "whole") : "not collected",
  };
}

export function valueOf(frame: RawSnapshot, expression: string, path: string): ValueNode {
  // Something such as `$n++` cannot be worked out again, so what was collected under a name comes first.
  let named = variablesOf(frame).find(({ name }) => forTerminal(name) === expression) ?? evaluate(frame, expression);
  for (const index of path === "" ? [] : path.split(".")) {
    const part = namedParts(named)[Number(index)];
    if (!part) throw errors.noPart(path);
    named = part;
  }
  return { ...nodeOf(named), parts: namedParts(named).map(nodeOf) };
}

/** The page names a snapshot and never a path, so it can be given no file that the trace does not name. */
export function sourceOf({ sources }: ViewedTrace, frame: RawSnapshot, level: number): Source {
  const position = levelsOf(frame).levels[level]?.position ?? {};
  const { file, line } = position;
  const absent = (why: string): Source => ({ kind: "absent", why: forTerminal(why) });
  if (file === undefined || !line) return absent("The trace has no source line for this code.");
  const lines = sources.find(position)?.lines;
  if (!lines) return absent(`${file} was not found. The flag --source-dir DIR says where to look.`);
  if (line > lines.length) return absent(`${file} has no line ${line}, so it is not the file that was compiled.`);
  const first = Math.max(1, line - SOURCE_LINES_AROUND);
  return { kind: "lines", first, line, lines: lines.slice(first - 1, line + SOURCE_LINES_AROUND).map(asLine) };
}
