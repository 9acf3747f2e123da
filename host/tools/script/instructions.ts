// What a clause becomes at one site: instructions over locals, whose arithmetic is in terms. placement.ts decides which of
// them the program runs. lowering.ts turns those into a probe's statements, and executor.ts runs the rest in the host.

import type { Aggregator } from "../../model/statement.js";
import { constant, local, subterms, type Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { termsOfPlace } from "../../compile/expression/places.js";
import type { Aggregation } from "./aggregations.js";
import type { DHit, ProbeName } from "./hit.js";
import type { Position } from "./syntax.js";
import type { DValue } from "./values.js";
import type { DVariable } from "./variables.js";

/** It is assigned once. `offset` is in the thread's memory, where the program has it. */
export interface Local {
  readonly offset: number;
  readonly isText: boolean;
}

/** A constant word is unsigned. */
export type WordOperand = bigint | Local;
export type TextOperand = string | Local;
export type Operand = DValue | Local;

/** What only the host can do. */
export interface Call {
  readonly operands: readonly Operand[];
  run(hit: DHit, ...values: never[]): DValue | void;
  /**
   * A `pure` call depends only on its operands, its site, its thread and the stack. A `varying` one depends on more, and
   * one that is `acting` has an effect.
   */
  readonly nature: "pure" | "varying" | "acting";
  readonly mayFault?: boolean;
  /** Memory of the program that it reads. */
  readonly reads?: { readonly address: WordOperand; readonly size: WordOperand };
  /** How many callers it needs. */
  readonly stackDepth?: number;
  /** The result points to a copy of the memory that this points to. */
  readonly original?: WordOperand;
}

export interface Choice {
  readonly to: Local;
  readonly then: Operand;
  readonly otherwise: Operand;
}

export type Operation =
  /** `label` names the value, should it be missing. */
  | { readonly kind: "let"; readonly to: Local; readonly term: Term; readonly label?: string | undefined }
  /** With `isLenient`, unreadable text is no fault, and has a negative length. */
  | {
      readonly kind: "readText";
      readonly to: Local;
      readonly address: WordOperand;
      readonly limit: WordOperand;
      readonly isLenient: boolean;
    }
  | { readonly kind: "compare"; readonly to: Local; readonly left: TextOperand; readonly right: TextOperand }
  | { readonly kind: "length"; readonly to: Local; readonly text: Local }
  | { readonly kind: "siteName"; readonly to: Local; readonly field: keyof ProbeName }
  /** A value that is no one word, as `trace` prints it. */
  | { readonly kind: "show"; readonly to: Local; readonly value: Value }
  | { readonly kind: "get"; readonly to: Local; readonly variable: DVariable; readonly keys: readonly Operand[] }
  | { readonly kind: "set"; readonly from: Operand; readonly variable: DVariable; readonly keys: readonly Operand[] }
  | ({ readonly kind: "call"; readonly to: Local } & Call)
  | {
      readonly kind: "aggregate";
      readonly aggregation: Aggregation;
      readonly aggregator: Aggregator;
      readonly keys: readonly Operand[];
      /** Of a histogram. Zero for any other. */
      readonly bucket: WordOperand;
      readonly value: WordOperand;
    }
  | {
      readonly kind: "if";
      readonly condition: Local;
      readonly then: readonly Instruction[];
      readonly otherwise: readonly Instruction[];
      readonly result?: Choice | undefined;
    };

/** `at` is the statement that it is part of. */
export type Instruction = Operation & { readonly at: Position };

export type InstructionOf<Kind extends Instruction["kind"]> = Extract<Instruction, { kind: Kind }>;

export interface BoundClause {
  readonly instructions: readonly Instruction[];
  /** Where the program notes which instruction has faulted. */
  readonly fault: Local;
  /** Set where the clause may print, and its record then needs the probe's name. */
  readonly processor: WordOperand | undefined;
}

export const isLocal = (operand: Operand): operand is Local => typeof operand === "object";

export const termOf = (operand: WordOperand): Term => (isLocal(operand) ? local(operand.offset) : constant(operand));

export function localsIn(terms: readonly Term[]): Local[] {
  return [...subterms(terms)].flatMap((term) => (term.op === "local" ? [{ offset: term.offset, isText: false }] : []));
}

export const termsOfValue = ({ place, length }: Value): Term[] => [...termsOfPlace(place), ...(length ? [length] : [])];

/** Those of an `if` are without its branches' and its result's. */
export function operandsOf(instruction: Instruction): readonly Operand[] {
  switch (instruction.kind) {
    case "let":
      return localsIn([instruction.term]);
    case "readText":
      return [instruction.address, instruction.limit];
    case "compare":
      return [instruction.left, instruction.right];
    case "length":
      return [instruction.text];
    case "siteName":
      return [];
    case "show":
      return localsIn(termsOfValue(instruction.value));
    case "get":
      return instruction.keys;
    case "set":
      return [instruction.from, ...instruction.keys];
    case "call":
      return instruction.operands;
    case "aggregate":
      return [...instruction.keys, instruction.bucket, instruction.value];
    case "if":
      return [instruction.condition];
  }
}

/** Each, with all those within it. */
export function* instructionsIn(list: readonly Instruction[]): Generator<Instruction> {
  for (const instruction of list) {
    yield instruction;
    if (instruction.kind === "if") yield* instructionsIn([...instruction.then, ...instruction.otherwise]);
  }
}

const SURE_OPS: readonly Term["op"][] = [
  "constant",
  "loadBias",
  "register",
  "local",
  "unary",
  "binary",
  "select",
  "threadId",
  "event",
  "processor",
  "threadTime",
  "time",
];

export function mayFail(term: Term): boolean {
  const mayDivideByZero = (it: Term): boolean =>
    it.op === "binary" &&
    /^(divide|remainder)(Signed|Unsigned)$/.test(it.operator) &&
    (it.right.op !== "constant" || it.right.value === 0n);
  return [...subterms([term])].some((it) => !SURE_OPS.includes(it.op) || mayDivideByZero(it));
}

export function mayFault(instruction: Instruction): boolean {
  if (instruction.kind === "let") return mayFail(instruction.term);
  if (instruction.kind === "readText") return !instruction.isLenient;
  return instruction.kind === "call" && instruction.mayFault === true;
}

export function hasEffect(instruction: Instruction): boolean {
  const { kind } = instruction;
  return kind === "set" || kind === "aggregate" || (kind === "call" && instruction.nature === "acting");
}
