// The frames of a recorded stack, and their names.

import { hex } from "../model/address.js";
import { nameOfCode, type SourcePosition } from "../model/location.js";
import { onceEach } from "../model/memo.js";
import type { RawSnapshot } from "../model/raw-snapshot.js";
import { type Level, levelsOf } from "../trace/values/stack.js";

export interface StackFrame extends SourcePosition {
  /** As `nameOfCode` gives it, or else the address. */
  readonly function: string;
  /** Into the function of the next frame. */
  readonly isInlined?: boolean;
}

export interface Stack {
  /** Innermost first. */
  readonly frames: readonly StackFrame[];
  /** Its outermost callers are missing. */
  readonly isCut: boolean;
}

const sharedFrames = onceEach<SourcePosition, StackFrame[]>(() => []);

export function frameOf({ position, pc, isInlined }: Level): StackFrame {
  if ((position.function ?? position.offset) === undefined) return { ...position, function: hex(pc), isInlined };
  const shared = sharedFrames(position);
  return (shared[Number(isInlined)] ??= { ...position, function: nameOfCode(position)!, isInlined });
}

export function namedStackOf(snapshot: RawSnapshot): Stack {
  const { levels, cut } = levelsOf(snapshot);
  return { frames: levels.map(frameOf), isCut: cut };
}

/** As flame graphs show a stack: never empty, and with a frame that stands for any missing callers. */
export function flameFrames({ frames, isCut }: Stack): readonly StackFrame[] {
  if (frames.length === 0) return [{ function: "(stack not seen)" }];
  return isCut ? [...frames, { function: "(callers not recorded)" }] : frames;
}
