import { hex, type LiveAddress } from "../../model/address.js";
import { nameOfCode, type SourcePosition } from "../../model/location.js";
import { instructionOf } from "../../model/probe.js";
import { type RawSnapshot, instructionAt } from "../../model/raw-snapshot.js";

/** One frame of `$stack`. An inlined function has an entry of its own, with the `pc` of the one that holds it. */
export interface StackEntry {
  readonly function: string | null;
  readonly file: string | null;
  readonly line: number | null;
  readonly pc: string;
}

/** The kernel made this frame, and no call: its address is where the handler returns to. */
export const SIGNAL_FRAME: SourcePosition = { function: "<signal handler called>" };

export function stackEntry(position: SourcePosition, pc: LiveAddress): StackEntry {
  return {
    function: nameOfCode(position) ?? null,
    file: position.file ?? null,
    line: position.line ?? null,
    pc: hex(pc),
  };
}

/**
 * The site's own position, then the functions that it is inlined into. The line table may give its instruction
 * another name or line, or give it to an inlined call that has not begun at the site.
 */
function sitePositions(frame: RawSnapshot): SourcePosition[] {
  const { pc, position, probe } = frame;
  const positions = frame.positionsAt(instructionAt(probe, pc));
  if (position.function === undefined && positions[0]?.offset !== undefined) return [...positions];
  const { atCall, given } = probe.collection.scope;
  // Only a function's return has `$retword`. That of a system call or a library call lies in the caller.
  if (atCall || (probe.kind === "return" && given?.has("retword"))) return [position];
  return [position, ...positions.slice(positions.findIndex((it) => it.function === position.function) + 1)];
}

function signalFrameIn([{ module } = {}]: readonly SourcePosition[]): SourcePosition {
  return module === undefined ? SIGNAL_FRAME : { ...SIGNAL_FRAME, module };
}

export interface Level {
  readonly position: SourcePosition;
  readonly pc: LiveAddress;
  /** The function is inlined into that of the next level. */
  readonly isInlined: boolean;
}

/** Innermost first. Where no stack was collected, it has the site's own frames only. */
export function levelsOf(frame: RawSnapshot): { levels: Level[]; cut: boolean } {
  const levelsAt = (positions: readonly SourcePosition[], pc: LiveAddress): Level[] =>
    (positions.length > 0 ? positions : [{}]).map((position, at) => ({
      position,
      pc,
      isInlined: at < positions.length - 1,
    }));
  const own = levelsAt(sitePositions(frame), frame.pc);
  const stack = frame.captures.find((capture) => capture.kind === "stack");
  const callers = (stack?.callers ?? []).flatMap((caller, level, all) =>
    all[level + 1]?.interrupted
      ? levelsAt([signalFrameIn(frame.positionsAt(instructionOf(caller)))], caller.pc)
      : levelsAt(frame.positionsAt(instructionOf(caller)), caller.pc),
  );
  return { levels: [...own, ...callers], cut: !stack?.complete };
}

export function stackOf(frame: RawSnapshot): { entries: StackEntry[]; cut: boolean } {
  const { levels, cut } = levelsOf(frame);
  return { entries: levels.map(({ position, pc }) => stackEntry(position, pc)), cut };
}
