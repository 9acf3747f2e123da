// The names that start with `$`, other than state variables.

import {
  ARGUMENT_REGISTERS,
  GENERAL_REGISTERS,
  type GeneralRegister,
  GO_ARGUMENT_REGISTERS,
} from "../../model/registers.js";
import { atEntry, missing, register, type Term } from "../../model/term.js";
import type { StructType, Type } from "../../model/type.js";
import { absent, inMemory, inWord, OPTIMIZED_OUT, type Place, type Scope, type Value } from "../../model/value.js";
import { misuse, reasons } from "./errors.js";
import { withMovedPointers } from "./goroutines.js";
import { computed, inWords, wordsAt } from "./places.js";
import * as types from "./types.js";
import { offsetBy, shiftedRight } from "./terms.js";

const RETURN_ADDRESS: Type = { ...types.VOID_POINTER, code: "return" };

type Builtin = (scope: Scope) => Value;

const VECTOR_REGISTERS = 16;
const X87_REGISTERS = 8;
const XMM_BYTES = 16;
const YMM_BYTES = 32;
const MAX_ARGUMENTS = 64;
const NO_GOROUTINE = "the goroutine was not recorded";
const NO_PARENT = "only a goroutine knows which task started it";

/** What `$regs` stands for, in GDB's order. */
// prettier-ignore
export const REGISTER_NAMES = [
  "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
  "rip", "eflags",
] as const;

/** These stand for several values, so they are no operands. */
const GROUPS = ["regs", "args", "locals", "stack"] as const;
export type Group = (typeof GROUPS)[number];

/** Names that only some sites give, and where. */
const PARTICULAR = new Map<string, string>([
  ...["retval", "retword", "duration", "entry"].map((name) => [name, "at a `%return`"] as const),
  ["syscall", "at a `syscall:`"],
]);

export const DURATION: Term = { op: "call", part: "duration" };

export const RUN_TIME: Term = { op: "runTime" };
/** What `$time` is where it is collected by itself, and in a recorded trace. */
export const SNAPSHOT_TIME = computed(types.LONG, { op: "snapshotTime" });

const count = (length: number): number[] => Array.from({ length }, (_, index) => index);

function partsOf(name: GeneralRegister): [string, Type, Term][] {
  const whole = register(name);
  const stem = name.slice(1);
  if (/^\d/.test(stem)) {
    return [
      [`${name}d`, types.INT, whole],
      [`${name}w`, types.SHORT, whole],
      [`${name}l`, types.SIGNED_CHAR, whole],
      [`${name}b`, types.SIGNED_CHAR, whole],
    ];
  }
  const letters = stem.replace("x", "");
  const parts: [string, Type, Term][] = [
    [`e${stem}`, types.INT, whole],
    [stem, types.SHORT, whole],
    [`${letters}l`, types.SIGNED_CHAR, whole],
  ];
  return stem.endsWith("x")
    ? [...parts, [`${letters}h`, types.SIGNED_CHAR, shiftedRight(whole, types.BYTE_BITS)]]
    : parts;
}

/** A union with GDB's members, such as `v2_double`. */
function vectorType(size: number): StructType {
  const lanes = {
    float: types.FLOAT,
    double: types.DOUBLE,
    int8: types.SIGNED_CHAR,
    int16: types.SHORT,
    int32: types.INT,
    int64: types.LONG,
  };
  const members = Object.entries(lanes).map(([name, lane]) => ({
    name: `v${size / lane.size}_${name}`,
    type: types.arrayOf(lane, size / lane.size),
    offset: 0,
  }));
  const whole =
    size === types.UNSIGNED_INT128.size ? [{ name: "uint128", type: types.UNSIGNED_INT128, offset: 0 }] : [];
  return { kind: "union", name: `vec${size * types.BYTE_BITS}`, size, members: [...members, ...whole] };
}

function bank(prefix: string, op: "vector" | "x87", registers: number, type: Type): [string, Builtin][] {
  const words = count(type.size / types.WORD_BYTES);
  return count(registers).map((index) => [
    `${prefix}${index}`,
    () => computed(type, ...words.map((word) => ({ op, index, word }))),
  ]);
}

/** What Go passes on the stack has no number: an argument may go there while later ones get registers. */
function goArgument(index: number, scope: Scope): Term {
  const name = GO_ARGUMENT_REGISTERS[index];
  if (!scope.atCall) return missing(reasons.notAtGoCall);
  return name ? register(name) : missing(reasons.pastGoRegisters);
}

/** A site is given its own `$task` where its hits record their goroutine, as none of format 3 do. */
const isOnGoroutine = (scope: Scope): boolean => scope.language === "go" && (scope.given?.has("task") ?? false);

function argument(index: number, scope: Scope): Value {
  if (scope.entry) {
    const kept = keptFromEntry(builtin(`arg${index}`, scope.entry)!);
    // It has no type, and a number that lies within the stack is taken for a pointer.
    return isOnGoroutine(scope) ? withMovedPointers(kept, [0]) : kept;
  }
  if (scope.language === "go") return computed(types.LONG, goArgument(index, scope));
  if (!scope.atCall) return computed(types.LONG, missing(reasons.notAtCall));
  const name = ARGUMENT_REGISTERS[index];
  if (name) return computed(types.LONG, register(name));
  // The return address comes first.
  const slot = 1 + index - ARGUMENT_REGISTERS.length;
  return { type: types.LONG, place: inMemory(offsetBy(register("rsp"), slot * types.WORD_BYTES)) };
}

function fixed(name: string, type: Type, term: Term): [string, Builtin] {
  return [name, () => computed(type, term)];
}

const programCounter: Builtin = (scope) => computed(types.VOID_POINTER, scope.pc);

/** A later entry replaces an earlier one of the same name. */
const BUILTINS = new Map<string, Builtin>([
  ...GENERAL_REGISTERS.map((name) => fixed(name, types.LONG, register(name))),
  ...GENERAL_REGISTERS.flatMap(partsOf).map((part) => fixed(...part)),
  ...["rsp", "sp"].map((name) => fixed(name, types.VOID_POINTER, register("rsp"))),
  ...["rbp", "fp"].map((name) => fixed(name, types.VOID_POINTER, register("rbp"))),
  ["rip", programCounter],
  ["pc", programCounter],
  fixed("eflags", types.INT, register("eflags")),
  fixed("fs_base", types.LONG, register("fs_base")),
  ...bank("xmm", "vector", VECTOR_REGISTERS, vectorType(XMM_BYTES)),
  ...bank("ymm", "vector", VECTOR_REGISTERS, vectorType(YMM_BYTES)),
  ...bank("st", "x87", X87_REGISTERS, types.LONG_DOUBLE),
  ...count(MAX_ARGUMENTS).map((index): [string, Builtin] => [`arg${index}`, (scope) => argument(index, scope)]),
  fixed("tid", types.INT, { op: "threadId" }),
  ["task", (scope) => computed(types.LONG, scope.language === "go" ? missing(NO_GOROUTINE) : { op: "threadId" })],
  fixed("parent_task", types.LONG, missing(NO_PARENT)),
  fixed("time", types.LONG, RUN_TIME),
  fixed("cpu", types.INT, { op: "processor" }),
  fixed("cpu_time", types.LONG, { op: "threadTime" }),
  ["errno", (scope) => scope.errno()],
  ["caller", (scope) => ({ type: RETURN_ADDRESS, place: inMemory(offsetBy(scope.frameAddress, -types.WORD_BYTES)) })],
]);

/** Every `$name` that is not a state variable, without its `$`. */
export const RESERVED_NAMES: readonly string[] = [...BUILTINS.keys(), ...GROUPS, ...PARTICULAR.keys()];

export function groupNamed(name: string): Group | undefined {
  return GROUPS.find((group) => group === name);
}

/** Undefined for the name of a state variable. */
export function builtin(name: string, scope: Scope): Value | undefined {
  const given = scope.given?.get(name);
  if (given) return given;
  if (scope.entry && name === "duration") return computed(types.LONG, DURATION);
  if (PARTICULAR.has(name)) throw misuse.onlyAt(name, PARTICULAR.get(name)!);
  if (groupNamed(name)) throw misuse.onlyInCollect(name);
  return BUILTINS.get(name)?.(scope);
}

// Values as they were when a call began, asked for where it ends.

/** In bytes. An `$entry` value is stored for every open call, so its size is limited. */
const LARGEST_KEPT_VALUE = 512;

function placeAtEntry(place: Place, size: number): Place {
  switch (place.kind) {
    case "memory":
      return size > LARGEST_KEPT_VALUE ? absent(reasons.tooLargeToKeep) : inWords(wordsAt(place, size).map(atEntry));
    case "word":
      return inWord(atEntry(place.term));
    case "pieces":
      return { ...place, pieces: place.pieces.map((it) => ({ ...it, place: placeAtEntry(it.place, it.size) })) };
    case "implicitPointer":
      return absent(OPTIMIZED_OUT);
    default:
      return place;
  }
}

/** The value's own bytes are from the entry. What they point to is read later. */
export function keptFromEntry({ type, place, length, dimensions }: Value): Value {
  if (dimensions || (length && length.op !== "constant")) return { type, place: absent(reasons.tooLargeToKeep) };
  return { type, place: placeAtEntry(place, type.size), ...(length && { length }) };
}

/** `$entry()` of a value, at a return with that scope. */
export function entryValueIn(scope: Scope, value: Value): Value {
  return isOnGoroutine(scope) ? withMovedPointers(keptFromEntry(value)) : keptFromEntry(value);
}
