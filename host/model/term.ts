// A term computes one 64-bit word from the machine's state at a site. DWARF locations and C expressions both become
// terms. The same term is compiled to machine code for a hit, and interpreted against a snapshot afterwards.
//
// Only a search has a loop. A term fails when a part of it that is evaluated fails. Floats are held as their bit patterns.

import { EVENT } from "../generated/layout.js";
import type { WordRegister } from "./registers.js";
import type { Walk } from "./walk.js";

export type WordSize = 1 | 2 | 4 | 8;

// prettier-ignore
export type UnaryOperator =
  | "signExtend8" | "signExtend16" | "signExtend32"
  | "f32ToF64" | "f64ToF32"
  | "signedToF32" | "signedToF64"
  /** Rounds towards zero. Out of range gives 1 << 63, as the processor does. */
  | "f64ToSigned"
  /** The position of the highest bit that is set, counted from 1. */
  | "bitLength";

// prettier-ignore
export type BinaryOperator =
  | "add" | "subtract" | "multiply" | "and" | "or" | "xor"
  /** These fail on a divisor of zero. The one signed overflow wraps. */
  | "divideSigned" | "divideUnsigned" | "remainderSigned" | "remainderUnsigned"
  /** The count is taken modulo 64. */
  | "shiftLeft" | "shiftRightSigned" | "shiftRightUnsigned"
  /** Comparisons give 0 or 1. */
  | "equal" | "lessSigned" | "lessUnsigned"
  /** Rounds to nearest, whatever mode the program has set. Rounding the result to f32 gives f32 arithmetic exactly. */
  | "addF64" | "subtractF64" | "multiplyF64" | "divideF64"
  /** 0 when either side is not a number. */
  | "equalF64" | "lessF64" | "lessOrEqualF64";

export type Term =
  /** `value` is unsigned. */
  | { readonly op: "constant"; readonly value: bigint }
  /** What the loader has added to the addresses of the module with this key. Relocation makes it a constant. */
  | { readonly op: "loadBias"; readonly module: string }
  | { readonly op: "register"; readonly register: WordRegister }
  /** Word `word` of a vector register: 0 and 1 are xmm, 2 and 3 the upper half of ymm. */
  | { readonly op: "vector"; readonly index: number; readonly word: number }
  /** Word `word` of st(`index`): 0 is the mantissa, 1 the sign and exponent. */
  | { readonly op: "x87"; readonly index: number; readonly word: number }
  /** Zero-extended. Fails where the memory is unreadable. */
  | { readonly op: "load"; readonly address: Term; readonly size: WordSize }
  | { readonly op: "unary"; readonly operator: UnaryOperator; readonly operand: Term }
  | { readonly op: "binary"; readonly operator: BinaryOperator; readonly left: Term; readonly right: Term }
  /** Evaluates only the branch that it takes: `then` where `condition` is not zero. */
  | { readonly op: "select"; readonly condition: Term; readonly then: Term; readonly otherwise: Term }
  /** Always fails, for this reason. */
  | { readonly op: "missing"; readonly why: string }
  | { readonly op: "threadId" }
  /** In Go code: the word at `offset` in the `runtime.g` whose stack the thread is on. Zero where there is none. */
  | { readonly op: "goroutine"; readonly offset: number }
  /** For a hit that arrives as a signal: the word at `offset` in the runtime's `struct event`. */
  | { readonly op: "event"; readonly offset: number }
  /** The number of the processor that the thread is on. */
  | { readonly op: "processor" }
  /** The processor time that the thread has used, in nanoseconds. */
  | { readonly op: "threadTime" }
  /** Nanoseconds since the run began, by the processor's counter as the hit reads it. */
  | { readonly op: "runTime" }
  /** The `time` of the snapshot, which only readers know. */
  | { readonly op: "snapshotTime" }
  /** About the monotonic clock, in nanoseconds. It is read once a hit. Only for a probe that has statements, as are the next two. */
  | { readonly op: "time" }
  /** The word at `offset` in the thread's own memory. */
  | { readonly op: "local"; readonly offset: number }
  /** The address of that memory. */
  | { readonly op: "threadMemory" }
  /**
   * At a return. `duration` is in nanoseconds; `kept` and `keptLength` are the bytes of the entry probe's `kept` fields. These
   * fail where the call began before the run did. `hasReturned` is 0 where a tail call's callee was not followed to its end.
   * `number` is at an entry too: the word that numbers the call, as native/common/layout.h describes it. `isMatch`
   * is 1 at a return of `--within` whose condition held.
   */
  | { readonly op: "call"; readonly part: "duration" | "kept" | "keptLength" | "hasReturned" | "number" | "isMatch" }
  /**
   * At the edges of a poll of an async function. The operands are those of the routines in native/runtime/polls.c. `begin` gives
   * the future's state, `future` its address, as does `end`, which stops the poll's clock, and `running` the nanoseconds of all its polls.
   * `enter` and `leave` are at the edges of a C++ coroutine's resumption, and give zero. `current` gives the coroutine that
   * the thread is running, or zero.
   */
  | { readonly op: "poll"; readonly part: PollPart; readonly operands: readonly Term[] }
  /**
   * What `value` was when the call began: at a return any term, and elsewhere a register or vector term.
   * Fails where that call began before the run did.
   */
  | { readonly op: "atEntry"; readonly value: Term }
  /**
   * A state variable, zero at first, and shared by all threads unless `isPerThread` says so of its name. With `update` it is
   * changed atomically, and the term is the new value. `occurrence` tells apart the mentions within one tracepoint; each is evaluated at most once a hit.
   */
  | {
      readonly op: "state";
      readonly name: string;
      readonly occurrence: number;
      readonly update?: { readonly kind: "set" | "add"; readonly operand: Term };
    }
  /** One of a walk's variables, or of the words that it yields for an item. */
  | { readonly op: "variable"; readonly index: number }
  | Search
  /** Orders two texts bytewise as `strcmp` does, giving -1, 0 or 1. Fails where a byte that it needs is unreadable. */
  | { readonly op: "compareText"; readonly left: Text; readonly right: Text; readonly ignoresCase?: true }
  /** These two fail in the same way, and where they would take a hit too long. */
  | { readonly op: "textLength"; readonly text: Text }
  | { readonly op: "searchText"; readonly search: TextSearch; readonly text: Text; readonly part: Text }
  /** Whether a text in memory, of up to 512 bytes, matches a glob of `*` and `?`. */
  | { readonly op: "matchText"; readonly text: Text; readonly glob: Uint8Array }
  /** From the address of a C++ type's mangled name to that of its name in the source, where the runtime can tell it. */
  | { readonly op: "demangled"; readonly name: Term }
  /** What `what()` would return for a C++ object with this `type_info`. Zero where only calling it could tell. */
  | { readonly op: "exceptionMessage"; readonly object: Term; readonly typeInfo: Term };

export type PollPart = "begin" | "future" | "end" | "running" | "enter" | "leave" | "current";

/** `address` is where a text in memory first has the part, or zero. The others give 0 or 1. */
export type TextSearch = "startsWith" | "endsWith" | "contains" | "address";

/** Runs a walk up to the first item that `matches`. It fails where the walk is cut before that. */
export interface Search {
  readonly op: "search";
  readonly walk: Walk;
  readonly arguments: readonly Term[];
  readonly sought: readonly Term[];
  /** Its variables are the item's words, then how many items came before it, then the `sought`. */
  readonly matches: Term;
  /** Which of those variables is the result. Where no item matches, the item's words are zero. */
  readonly gives: number;
  /** The result is 0 or 1 instead. */
  readonly isTest: boolean;
  /** How many items the container says that it has. Where a reader finds another number, no item is known to be absent. */
  readonly size?: Term | undefined;
  /** Where this one's walk was made for the look-up: the search of the container's own walk, by which a trace knows the result. */
  readonly standsFor?: Term | undefined;
}

/** The term as a trace has it. */
export const asRecorded = (term: Term): Term => (term.op === "search" && term.standsFor) || term;

export type Text =
  /** With `length`, which is no more than it has, only its first bytes. */
  | { readonly kind: "literal"; readonly bytes: Uint8Array; readonly length?: Term }
  /** At most `length` bytes; where `terminated`, a zero byte ends it sooner. */
  | { readonly kind: "memory"; readonly address: Term; readonly length: Term; readonly terminated: boolean };

export const EVENT_PC: Term = { op: "event", offset: EVENT.pc };

export function constant(value: bigint | number): Term {
  return { op: "constant", value: BigInt.asUintN(64, BigInt(value)) };
}

export const ZERO = constant(0);
export const ONE = constant(1);

export function register(name: WordRegister): Term {
  return { op: "register", register: name };
}

export function load(address: Term, size: WordSize = 8): Term {
  return { op: "load", address, size };
}

export function local(offset: number): Term {
  return { op: "local", offset };
}

export function variable(index: number): Term {
  return { op: "variable", index };
}

export function missing(why: string): Term {
  return { op: "missing", why };
}

export function atEntry(value: Term): Term {
  return isStatic(value) || value.op === "missing" ? value : { op: "atEntry", value };
}

export function isPerThread(stateVariable: string): boolean {
  return stateVariable.startsWith("self->");
}

/** Splits a term into `base + offset`. A constant has no base. */
export function splitOffset(term: Term): { base: Term | undefined; offset: bigint } {
  if (term.op === "constant") return { base: undefined, offset: term.value };
  if (term.op === "binary" && term.operator === "add" && term.right.op === "constant") {
    return { base: term.left, offset: BigInt.asIntN(64, term.right.value) };
  }
  return { base: term, offset: 0n };
}

/** Whether its value is known before any hit: it is a constant, or an address in a module. */
export function isStatic(term: Term): boolean {
  return term.op === "constant" || splitOffset(term).base?.op === "loadBias";
}

/** Adds a constant, keeping the form that `splitOffset` takes apart. */
export function plus(term: Term, bytes: bigint | number): Term {
  const { base, offset } = splitOffset(term);
  const total = offset + BigInt(bytes);
  if (base === undefined) return constant(total);
  return total === 0n ? base : { op: "binary", operator: "add", left: base, right: constant(total) };
}

function termsOfText(text: Text): Term[] {
  if (text.kind === "memory") return [text.address, text.length];
  return text.length ? [text.length] : [];
}

/** The terms that `term` is computed from, at the site. */
export function operands(term: Term): Term[] {
  switch (term.op) {
    case "load":
      return [term.address];
    case "unary":
      return [term.operand];
    case "binary":
      return [term.left, term.right];
    case "select":
      return [term.condition, term.then, term.otherwise];
    case "state":
      return term.update ? [term.update.operand] : [];
    case "poll":
      return [...term.operands];
    case "search":
      return [...term.arguments, ...term.sought];
    case "compareText":
      return [term.left, term.right].flatMap(termsOfText);
    case "demangled":
      return [term.name];
    case "exceptionMessage":
      return [term.object, term.typeInfo];
    case "matchText":
    case "textLength":
      return termsOfText(term.text);
    case "searchText":
      return [term.text, term.part].flatMap(termsOfText);
    default:
      return [];
  }
}

/** Every term within `roots`, once each, operands before their users. */
export function subterms(roots: Iterable<Term>): Set<Term> {
  const found = new Set<Term>();
  const visit = (term: Term): void => {
    if (found.has(term)) return;
    operands(term).forEach(visit);
    found.add(term);
  };
  for (const root of roots) visit(root);
  return found;
}

/** Numbers terms so that two get the same number exactly when they are built alike. */
export class TermNumbering {
  readonly #byObject = new WeakMap<Term, number>();
  readonly #byShape = new Map<string, number>();

  of(term: Term): number {
    let number = this.#byObject.get(term);
    if (number === undefined) {
      const shape = this.#usualShape(term) ?? this.#shape(asRecorded(term));
      number = this.#byShape.get(shape) ?? this.#byShape.size;
      this.#byShape.set(shape, number);
      this.#byObject.set(term, number);
    }
    return number;
  }

  /** A quicker way, for nearly all terms. */
  #usualShape(term: Term): string | undefined {
    if (term.op === "register") return term.register;
    if (term.op === "constant") return String(term.value);
    if (term.op === "local") return `local ${term.offset}`;
    if (term.op === "load") return `load ${this.of(term.address)} ${term.size}`;
    return term.op === "binary" ? `${term.operator} ${this.of(term.left)} ${this.of(term.right)}` : undefined;
  }

  #shape(part: object): string {
    const entries = Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1));
    return `{${entries.map(([key, value]) => `${key}:${this.#shapeOfMember(value)}`).join()}}`;
  }

  #shapeOfMember(value: unknown): string {
    if (typeof value !== "object" || value === null) return String(value);
    if (value instanceof Uint8Array) return value.join(" ");
    if ("words" in value) return (value as Walk).name;
    return "op" in value ? `#${this.of(value as Term)}` : this.#shape(value);
  }
}
