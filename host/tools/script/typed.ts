// An expression that has been checked. It has two forms: a closure that the host runs, which alone gives its value,
// and a text by which the program can foresee that value, in order to copy the memory that it points to.

import { hex } from "../../model/address.js";
import { errors, Fault } from "./errors.js";
import type { DHit } from "./hit.js";
import type { Position } from "./syntax.js";
import { INT, isText, type DType, wordType } from "./types.js";
import { asInteger, asPlain, asString, isTrue, type Plain, type DValue } from "./values.js";
import type { DVariable } from "./variables.js";

export type Eval<T = DValue> = (hit: DHit) => T;

/** An expression that the traced program evaluates. A pointer is an unsigned long in it. */
export interface Remote {
  readonly text: string;
  /** The variables of the script whose values the program can only guess. Without any, program and host agree. */
  readonly guesses: readonly Typed[];
  /** The variables that the program must mirror: it keeps a copy of each in a state variable. */
  readonly mirrors: readonly DVariable[];
  readonly mayFail: boolean;
  /** The host's value points into a copy, and the program's into the original. */
  readonly isCopy: boolean;
}

export interface Typed {
  readonly at: Position;
  /** The value of a struct or an array is its address. */
  readonly type: DType;
  readonly constant?: DValue | undefined;
  readonly remote?: Remote | undefined;
  /** For a string in the program, a `char *` that the program can compare with a literal. */
  readonly asText?: Remote | undefined;
  /** The address of a value that is in memory. */
  readonly address?: Typed;
  /** Has the program collect what the closure needs. So it is called in the order of evaluation, and only if needed. */
  make(): Eval;
}

/** Copies of copies could double at each step. */
const LONGEST_REMOTE = 1000;

/** Constants are folded by closures that never look at their hit. */
const NO_HIT = undefined as unknown as DHit;

export function remoteOf(text: string, details: Partial<Remote> = {}): Remote {
  return { text, guesses: [], mirrors: [], mayFail: false, isCopy: false, ...details };
}

export function joinRemotes(
  parts: readonly (Remote | undefined)[],
  spell: (...texts: string[]) => string,
  details: Partial<Remote> = {},
): Remote | undefined {
  if (!parts.every((part) => part !== undefined)) return undefined;
  const text = spell(...parts.map((part) => part.text));
  if (text.length > LONGEST_REMOTE) return undefined;
  return {
    text,
    guesses: parts.flatMap((part) => part.guesses),
    mirrors: parts.flatMap((part) => part.mirrors),
    mayFail: parts.some((part) => part.mayFail),
    isCopy: parts.some((part) => part.isCopy),
    ...details,
  };
}

export const isExact = (remote: Remote | undefined): remote is Remote => remote?.guesses.length === 0;

export function castText(type: DType, text: string): string {
  return `((${wordType(type).name})${text})`;
}

function numberText(type: DType, value: bigint): string {
  return type === INT && value >= 0n ? String(value) : castText(type, hex(BigInt.asUintN(64, value)));
}

export function constantOf(at: Position, type: DType, constant: DValue): Typed {
  const text = typeof constant === "bigint" ? numberText(type, constant) : undefined;
  const remote = typeof constant === "number" ? remoteOf(constant.toExponential()) : text && remoteOf(text);
  return { at, type, constant, remote: remote || undefined, make: () => () => constant };
}

/** What depends on its operands alone. It is worked out now if they are constants, unless that is a fault. */
export function derived(typed: Typed, operands: readonly Typed[]): Typed {
  if (operands.some((operand) => operand.constant === undefined)) return typed;
  try {
    return constantOf(typed.at, typed.type, typed.make()(NO_HIT));
  } catch (error) {
    if (error instanceof Fault) return typed;
    throw error;
  }
}

export function requireNumber(typed: Typed): Typed {
  const { at, type } = typed;
  if (isText(type) || type.kind === "void" || type.kind === "struct") throw errors.wrongType(at, "a number", type.name);
  return typed;
}

export function integerRun(typed: Typed): Eval<bigint> {
  const run = requireNumber(typed).make();
  return typed.type.kind === "source" ? (hit) => asInteger(run(hit)) : (run as Eval<bigint>);
}

function requireString(typed: Typed): Typed {
  const { at, type } = typed;
  if (isText(type) || type.kind === "source") return typed;
  throw errors.wrongType(at, "a string", type.name, "copyinstr(ADDRESS) reads a string of the program");
}

export function stringRun(typed: Typed): Eval<string> {
  const run = requireString(typed).make();
  return typed.type.kind === "source" ? (hit) => asString(run(hit)) : (run as Eval<string>);
}

export function plainRun(typed: Typed): Eval<Plain> {
  const run = typed.make();
  return typed.type.kind === "source" ? (hit) => asPlain(run(hit)) : (run as Eval<Plain>);
}

export function truthRun(typed: Typed): Eval<boolean> {
  const run = (isText(typed.type) ? typed : requireNumber(typed)).make();
  return (hit) => isTrue(run(hit));
}

export function constantInteger({ at, constant }: Typed): bigint {
  if (typeof constant !== "bigint") throw errors.notConstant(at, "an integer");
  return constant;
}

export function constantString({ at, constant }: Typed): string {
  if (typeof constant !== "string") throw errors.notConstant(at, "a string");
  return constant;
}

export function requireOperands(
  { at, name, operands }: { at: Position; name: string; operands: readonly unknown[] },
  least: number,
  most = least,
): void {
  if (operands.length < least || operands.length > most) throw errors.operandCount(at, name, least, most);
}
