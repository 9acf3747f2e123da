// A snapshot in one short line: beside the source, or as a log point's message.

import { editWarning } from "../../analysis/edited-sources.js";
import { orNothing } from "../../compile/language/errors.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { Catalogue } from "../../trace/catalogue.js";
import type { Machine } from "../../trace/values/machine.js";
import { partsOf } from "../../trace/values/parts.js";
import { printfLineAt } from "../../trace/values/printf-line.js";
import { readingsAt } from "../../trace/values/reader.js";
import type { Sources } from "../../trace/values/sources.js";
import { forTerminal, shortened } from "../../trace/values/terminal.js";
import { namedText, readingText, stringText } from "../../trace/values/text.js";
import { Evaluator, type TreeItem } from "../replay/evaluator.js";
import { partsOfMessage } from "./tracepoint-text.js";

/** In characters. */
const LONGEST = { value: 80, line: 240, searched: 1000 };

/** A variable and the members that are taken from it, as in `order->buyer.name`. */
const MEMBER_PATH = /(?<![\p{L}\p{N}_$.]|->|::)[\p{L}_][\p{L}\p{N}_]*(?:(?:\.|->)[\p{L}\p{N}_]+)*/gu;
const LAST_MEMBER = /(?:\.|->)[\p{L}\p{N}_]+$/u;
const STRINGS_AND_COMMENTS = /"(?:\\.|[^"\\])*"|\/\*.*?\*\/|\/\/.*/g;
const ASSIGNMENT = /^\s*:?=(?!=)/;

/** A hit comes before its line runs, so what the line only assigns has no value worth showing yet. */
function pathsReadIn(source: string): string[] {
  const code = source.slice(0, LONGEST.searched).replace(STRINGS_AND_COMMENTS, " ");
  return [...code.matchAll(MEMBER_PATH)].flatMap(({ 0: path, index }) =>
    ASSIGNMENT.test(code.slice(index + path.length)) ? [] : path,
  );
}

const hasParts = ({ reading }: TreeItem): boolean => partsOf(reading).length > 0;

/** Between two items if it can be, since the start of a number would pass for a smaller one. */
function cutList(text: string, length: number): string {
  const comma = text.length > length ? text.lastIndexOf(", ", length) : -1;
  return shortened(text, comma < 0 ? length : comma + ", ".length);
}

/** The last part of a path may be a method, or lie in memory that was not collected. */
function longestKnown(path: string, evaluator: Evaluator): TreeItem | undefined {
  const item = orNothing(() => evaluator.item(path, evaluator.bind(parseExpression(path))));
  if (item && item.reading.kind !== "missing") return item;
  return LAST_MEMBER.test(path) ? longestKnown(path.replace(LAST_MEMBER, ""), evaluator) : undefined;
}

/**
 * First what the source line reads, then the parameters and whatever the tracepoint's text asks for by name. Other
 * locals may not have been set yet. Structs and arrays come last, since they take the most room.
 */
function valuesOf(frame: RawSnapshot, sourceLine: string, tracepoint: string): string {
  const evaluator = new Evaluator(frame);
  const printed = printfLineAt(evaluator.machine);
  if (printed !== undefined) return shortened(forTerminal(printed), LONGEST.line);

  const collected = evaluator.collectedItems().filter(({ reading }) => reading.kind !== "stack");
  const named = new Set(pathsReadIn(tracepoint));
  const variableOf = ({ name }: TreeItem): string => name.replace(/^\*/, "");
  const isAmong = (variables: readonly { name: string }[], item: TreeItem): boolean =>
    variables.some(({ name }) => name === variableOf(item));
  const { parameters, locals } = evaluator.scope;
  const isWanted = (item: TreeItem): boolean =>
    named.has(variableOf(item)) ||
    (!isAmong(locals, item) && !(isAmong(parameters, item) && item.reading.kind === "missing"));
  const orTarget = (item: TreeItem): TreeItem =>
    collected.find(({ name, reading }) => name === `*${item.name}` && reading.kind !== "missing") ?? item;

  const read = pathsReadIn(sourceLine).flatMap((path) => longestKnown(path, evaluator) ?? []);
  const items = new Map([...read, ...collected.filter(isWanted)].map(orTarget).map((item) => [item.name, item]));
  const texts = [...items.values()]
    .sort((a, b) => Number(hasParts(a)) - Number(hasParts(b)))
    .map(
      ({ name, reading, format }) => `${forTerminal(name)} = ${cutList(readingText(reading, format), LONGEST.value)}`,
    );
  return cutList(texts.join(", "), LONGEST.line);
}

/** `heading` says which hit it is. */
export function textBeside(frame: RawSnapshot, heading: string, catalogue: Catalogue, sources: Sources): string {
  const { position, probe } = frame;
  const warning = editWarning(catalogue, sources, position);
  const sourceLine = warning ? undefined : sources.find(position)?.lines[(position.line ?? 0) - 1];
  const values = valuesOf(frame, sourceLine ?? "", catalogue.run.tracepoints[probe.tracepoint - 1] ?? "");
  return `${heading}${warning ? ` (${forTerminal(warning)})` : ""}${values && `: ${values}`}`;
}

/** Each expression in braces gives way to its value, and a text has no quotes. */
export function logLine(message: string, machine: Machine): string {
  const readings = readingsAt(machine);
  const valueOf = (expression: string): string => {
    const reading = readings.find(([name]) => name === expression)?.[1];
    // `$args` and its like have spread into their variables.
    if (!reading) return readings.map(namedText).join(", ");
    return reading.kind === "text" ? stringText(reading, String) + (reading.cut ? "..." : "") : readingText(reading);
  };
  const parts = partsOfMessage(message).map((part, index) => (index % 2 === 1 ? valueOf(part) : part));
  return forTerminal(parts.join(""));
}
