// Terms for Go's goroutines, whose stacks move as they grow and shrink.

import { NATIVE } from "../../generated/layout.js";
import { binary, select } from "../../model/arithmetic.js";
import { UNNAMED_GOROUTINES } from "../../model/task.js";
import { atEntry, constant, missing, plus, register, type Term, ZERO } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inWord, type Place, type Value } from "../../model/value.js";
import { computed, slice, wordAt } from "./places.js";
import { shiftedRight } from "./terms.js";
import { LONG, WORD_BYTES } from "./types.js";

const member = (offset: number): Term => ({ op: "goroutine", offset });

const STACK_LOW = member(NATIVE.GOROUTINE_STACK_LOW);
const STACK_HIGH = member(NATIVE.GOROUTINE_STACK_HIGH);
const ADDRESS = member(NATIVE.GOROUTINE_SELF);

const UNKNOWN_ID = "without debug information, goroutines' ids are not known in this release of Go";
const UNKNOWN_PARENT = "a goroutine's parent is known from Go 1.21, and after 1.26 only with debug information";
const NO_PARENT = "no goroutine started this task";

/** Above any stack's depth, so that a frame's place is positive. */
const STACK_TOP = 2 ** 32;
const GOROUTINE_ALIGNMENT_BITS = 4;
/** The range of an open call's key, 2^47, over the golden ratio. Its multiples lie as far apart as any can. */
const KEY_SPREAD = constant(0x4f1bbcdcbfa5n);

/** Tells the open calls of all goroutines apart, at a function's entry and its exits. */
export const MOVING_FRAME_KEY = binary(
  "subtract",
  binary(
    "add",
    binary("multiply", shiftedRight(register("r14"), GOROUTINE_ALIGNMENT_BITS), KEY_SPREAD),
    register("rsp"),
  ),
  STACK_HIGH,
);

export interface GoroutineTerms {
  /** For the `goroutine` metadata field. */
  readonly word: Term;
  /** Undefined for a task that has no stack of its own. */
  readonly address?: Term;
  /** `$task`. */
  readonly task: Value;
  /** `$parent_task`. */
  readonly parentTask: Value;
}

/** `idOffset` is that of `goid`, which is 0 on the stack that Go's scheduler has for each thread. */
export function goroutineTerms(idOffset: number | undefined, parentOffset: number | undefined): GoroutineTerms {
  const parent = parentOffset === undefined ? missing(UNKNOWN_PARENT) : member(parentOffset);
  const parentTask = computed(LONG, select(parent, parent, missing(NO_PARENT)));
  if (idOffset === undefined) {
    const word = select(ADDRESS, plus(ADDRESS, UNNAMED_GOROUTINES), ZERO);
    return { word, address: ADDRESS, task: computed(LONG, missing(UNKNOWN_ID)), parentTask };
  }
  const id = member(idOffset);
  return { word: id, address: ADDRESS, task: computed(LONG, select(id, id, { op: "threadId" })), parentTask };
}

/** A task of tokio's, or a C++ coroutine, is recorded as a goroutine is. */
export function stacklessTerms(id: Term): GoroutineTerms {
  const parentTask = computed(LONG, missing("only Go keeps which task started another"));
  return { word: id, task: computed(LONG, select(id, id, { op: "threadId" })), parentTask };
}

/** From its frame's address. */
export const coroutineNumber = (frame: Term): Term => shiftedRight(frame, GOROUTINE_ALIGNMENT_BITS);

export function coroutineTerms(frame: Place | undefined): GoroutineTerms | undefined {
  const address = frame && wordAt(frame, WORD_BYTES);
  if (!address || address.op === "missing") return undefined;
  return stacklessTerms(coroutineNumber(address));
}

/** Stands for a frame's address, by which calls nest, and stays the same when the stack moves. */
export function placeOnStack({ word, address }: GoroutineTerms, frame: Term): Term {
  if (!address) return frame;
  return select(word, plus(binary("subtract", frame, STACK_HIGH), STACK_TOP), frame);
}

/** At a return: where what `pointer` pointed to at the entry is now. Go keeps its distance from the stack's top. */
function moved(pointer: Term): Term {
  const [low, high] = [atEntry(STACK_LOW), atEntry(STACK_HIGH)];
  const wasOnStack = binary("lessUnsigned", binary("subtract", pointer, low), binary("subtract", high, low));
  return select(wasOnStack, binary("add", pointer, binary("subtract", STACK_HIGH, high)), pointer);
}

function pointerOffsets(type: Type, offset = 0): number[] {
  if (type.kind === "pointer") return [offset];
  if (type.kind === "struct") return type.members.flatMap((it) => pointerOffsets(it.type, offset + it.offset));
  if (type.kind !== "array" || type.size === 0) return [];
  const { element, length = 0 } = type;
  return Array.from({ length }, (_, index) => pointerOffsets(element, offset + index * element.size)).flat();
}

/** A value that was kept from the entry, with the words at `offsets` following the stack as Go's own pointers do. */
export function withMovedPointers(value: Value, offsets?: readonly number[]): Value {
  const { type, place } = value;
  if (place.kind === "missing") return value;
  const pieces: { size: number; place: Place }[] = [];
  let done = 0;
  const keepUntil = (end: number): void => {
    if (end > done) pieces.push({ size: end - done, place: slice(place, done, end - done) });
  };
  for (const offset of offsets ?? pointerOffsets(type)) {
    const pointer = wordAt(slice(place, offset, WORD_BYTES), WORD_BYTES);
    if (pointer.op === "missing") continue;
    keepUntil(offset);
    pieces.push({ size: WORD_BYTES, place: inWord(moved(pointer)) });
    done = offset + WORD_BYTES;
  }
  if (done === 0) return value;
  keepUntil(type.size);
  return { ...value, place: pieces.length === 1 ? pieces[0]!.place : { kind: "pieces", pieces } };
}
