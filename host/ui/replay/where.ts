// The commands that show where a frame is: its stack, in which they can move, and its source.

import { editWarning } from "../../analysis/edited-sources.js";
import { VOID_POINTER } from "../../compile/expression/types.js";
import { nameOfCode, type SourcePosition } from "../../model/location.js";
import { hasVaryingPc, type RawSnapshot } from "../../model/raw-snapshot.js";
import { recordedPath } from "../../trace/values/sources.js";
import { type Level, levelsOf } from "../../trace/values/stack.js";
import { FORMATS, levelLabel, readingText } from "../../trace/values/text.js";
import { errors } from "./errors.js";
import { Evaluator } from "./evaluator.js";
import type { Command } from "./interpreter.js";
import { hasLine, knownLines, type LinePosition, linesNamed } from "./places.js";
import type { Listing, ReplaySession } from "./session.js";

const LOCAL_INDENT = " ".repeat(8);

/** As in GDB, only scalars and strings are spelt out. */
function argumentsText(frame: RawSnapshot): string {
  const evaluator = new Evaluator(frame);
  const texts = evaluator.parameters.map((parameter) => {
    const reading = evaluator.read(parameter);
    return `${parameter.name}=${["scalar", "text", "missing"].includes(reading.kind) ? readingText(reading) : "..."}`;
  });
  return texts.join(", ");
}

function levelLine(frame: RawSnapshot, { position, pc }: Level, level: number): string {
  const { probe } = frame;
  const isAtLine = level === 0 && hasLine(position) && !hasVaryingPc(probe) && probe.kind !== "address";
  const address = isAtLine ? "" : `${FORMATS.z(pc, VOID_POINTER)} in `;
  const isDescribed = level === 0 && (!hasVaryingPc(probe) || probe.collection.scope.parameters.length > 0);
  const library = level === 0 && !hasVaryingPc(probe) ? ` from ${probe.module}` : "";
  const place = hasLine(position) ? ` at ${position.file}:${position.line}` : library;
  return `${levelLabel(level)} ${address}${nameOfCode(position) ?? "??"} (${isDescribed ? argumentsText(frame) : "..."})${place}`;
}

/** The selected level, and its source line where that can be found. */
export function whereLines(session: ReplaySession): string[] {
  const { position } = session.level;
  const text = hasLine(position) ? session.sourceToShow(position)?.lines[position.line - 1] : undefined;
  const heading = levelLine(session.frame, session.level, session.evaluator.level);
  return text === undefined ? [heading] : [heading, `${position.line}\t${text}`];
}

export const backtrace: Command = {
  name: "backtrace",
  aliases: ["bt", "where"],
  parameters: "[full] [N]",
  summary: "Show the stack, or its innermost N frames (outermost, if N is negative)",
  run(session, argument) {
    const { frame } = session;
    const { levels, cut } = levelsOf(frame);
    const countText = argument.replace(/(^|\s)-?full\b/, "").trim();
    const site = new Evaluator(frame);
    const locals = countText === argument ? [] : site.scope.locals;
    const details = locals.map((local) => `${LOCAL_INDENT}${local.name} = ${readingText(site.read(local))}`);
    const groups = levels.map((level, index) => [levelLine(frame, level, index), ...(index === 0 ? details : [])]);
    const count = countText === "" ? groups.length : session.integer(countText);
    if (count >= 0 && count < groups.length) return [...groups.slice(0, count).flat(), "(More stack frames follow...)"];
    const hasStack = frame.captures.some(({ kind }) => kind === "stack");
    const why = hasStack ? "no further callers were recorded" : "callers were not collected (collect $stack)";
    return [...groups.slice(Math.min(count, 0)).flat(), ...(cut ? [`Backtrace stopped: ${why}`] : [])];
  },
};

export const selectLevel: Command = {
  name: "frame",
  aliases: ["f"],
  parameters: "[LEVEL]",
  summary: "Show where this is, or select a level of the stack",
  run(session, argument) {
    const level = argument === "" ? session.evaluator.level : session.integer(argument.replace(/^level\s/, ""));
    if (!levelsOf(session.frame).levels[level]) throw errors.noLevel(level);
    session.moveTo(session.frame, level);
    return whereLines(session);
  },
};

function climbing(name: string, summary: string, sign: number): Command {
  const run: Command["run"] = (session, argument) => {
    const { level } = session.evaluator;
    const wanted = level + sign * (argument === "" ? 1 : session.integer(argument));
    const reached = Math.max(0, Math.min(wanted, levelsOf(session.frame).levels.length - 1));
    if (reached === level && wanted !== level) throw wanted > level ? errors.atOutermost() : errors.atInnermost();
    session.moveTo(session.frame, reached);
    return whereLines(session);
  };
  return { name, parameters: "[N]", summary, run };
}

export const up = climbing("up", "Select the caller", 1);
export const down = climbing("down", "Select the function that was called", -1);

/** A comma within brackets belongs to a function's name. */
const RANGE = /^([^,<(]*),([^,]*)$/;

function around(position: LinePosition, size: number): Listing {
  const first = Math.max(1, position.line - Math.floor(size / 2));
  return { position, first, last: first + size - 1 };
}

function endingAt(position: LinePosition, last: number, size: number): Listing {
  return { position, first: Math.max(1, last - size + 1), last };
}

function currentPosition(session: ReplaySession): SourcePosition | undefined {
  return session.selected ? session.level.position : knownLines(session.trace)[0];
}

function aroundCurrent(session: ReplaySession): Listing {
  const position = currentPosition(session);
  if (!position || !hasLine(position)) throw errors.noLineInformation();
  return around(position, session.settings.listSize);
}

function wantedLines(session: ReplaySession, argument: string): Listing {
  const { listing, trace } = session;
  const size = session.settings.listSize;
  if (argument === "." || (!listing && ["", "+", "-"].includes(argument))) return aroundCurrent(session);
  if (listing && ["", "+"].includes(argument))
    return { ...listing, first: listing.last + 1, last: listing.last + size };
  if (listing && argument === "-") {
    if (listing.first === 1) throw errors.atFirstLine(listing.position.file);
    return endingAt(listing.position, listing.first - 1, size);
  }
  const named = (text: string, base = listing?.position ?? currentPosition(session)): LinePosition =>
    linesNamed(text, trace, base)[0]!;
  const [isRange, from = "", to = ""] = RANGE.exec(argument)?.map((part) => part.trim()) ?? [];
  if (isRange === undefined) return around(named(argument), size);
  const position = named(from || to);
  if (from === "") return endingAt(position, position.line, size);
  const last = to === "" ? position.line + size - 1 : named(to, position).line;
  return { position, first: Math.max(1, position.line), last };
}

export const list: Command = {
  name: "list",
  aliases: ["l"],
  parameters: "[PLACE | FIRST,LAST | -]",
  summary: "Show source lines: around this frame or a place, then further on, or before",
  completes: "location",
  again: (argument) => (argument === "-" ? argument : ""),
  run(session, argument) {
    const { position, first, last } = wantedLines(session, argument);
    const source = session.sourceToShow(position);
    if (!source) throw errors.noSource(recordedPath(position)!);
    const { lines } = source;
    if (first > lines.length) throw errors.pastLastLine(first, position.file, lines.length);
    const shown = lines.slice(first - 1, Math.max(last, 0));
    session.listing = { position, first, last: first + shown.length - 1 };
    return shown.map((text, index) => `${first + index}\t${text}`);
  },
};

export const infoSource: Command = {
  name: "source",
  summary: "Show where the source file was found",
  run(session) {
    const position = session.listing?.position ?? currentPosition(session);
    if (position?.file === undefined) throw errors.noLineInformation();
    const source = session.sources.find(position);
    const found = source && [`Located in ${source.path ?? "the trace"}`, `Contains ${source.lines.length} lines.`];
    const directory = position.directory === undefined ? [] : [`Compilation directory is ${position.directory}`];
    const warning = editWarning(session.trace.catalogue, session.sources, position);
    const edited = warning === undefined ? [] : [`${warning}.`];
    return [`Current source file is ${position.file}`, ...directory, ...(found ?? ["Not found."]), ...edited];
  },
};
