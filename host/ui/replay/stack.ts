// The commands that show the stack, and move within it.

import { VOID_POINTER } from "../../compile/expression/types.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { type Level, levelsOf } from "../../trace/values/stack.js";
import { FORMATS, levelLabel, readingText } from "../../trace/values/text.js";
import type { Command } from "./invocation.js";
import { errors } from "./errors.js";
import { Evaluator } from "./evaluator.js";
import { hasLine, hasVaryingPc } from "./places.js";
import type { ReplaySession } from "./session.js";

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
  return `${levelLabel(level)} ${address}${position.function ?? "??"} (${isDescribed ? argumentsText(frame) : "..."})${place}`;
}

export const selectedLevel = (session: ReplaySession): Level =>
  levelsOf(session.frame).levels[session.evaluator.level]!;

/** Makes a frame, at one level of its stack, the one that commands ask of. */
export function moveTo(session: ReplaySession, frame: RawSnapshot | undefined, level = 0): void {
  session.evaluator = new Evaluator(frame, level);
  session.listing = undefined;
}

/** The selected level, and its source line where that can be found. */
export function whereLines(session: ReplaySession): string[] {
  const level = selectedLevel(session);
  const { position } = level;
  const text = hasLine(position) ? session.sources.find(position)?.lines[position.line - 1] : undefined;
  return [
    levelLine(session.frame, level, session.evaluator.level),
    ...(text === undefined ? [] : [`${position.line}\t${text}`]),
  ];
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
    moveTo(session, session.frame, level);
    return whereLines(session);
  },
};

function climb(session: ReplaySession, argument: string, sign: number): string[] {
  const { level } = session.evaluator;
  const wanted = level + sign * (argument === "" ? 1 : session.integer(argument));
  const reached = Math.max(0, Math.min(wanted, levelsOf(session.frame).levels.length - 1));
  if (reached === level && wanted !== level) throw wanted > level ? errors.atOutermost() : errors.atInnermost();
  moveTo(session, session.frame, reached);
  return whereLines(session);
}

export const up: Command = {
  name: "up",
  parameters: "[N]",
  summary: "Select the caller",
  run: (session, argument) => climb(session, argument, 1),
};

export const down: Command = {
  name: "down",
  parameters: "[N]",
  summary: "Select the function that was called",
  run: (session, argument) => climb(session, argument, -1),
};
