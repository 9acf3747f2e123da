// What a probe does at a hit before it decides whether to record. Statements work on their thread's own memory, which
// is laid out in native/common/tables.h, and name its places by their offsets. There is no loop.

import { roundUp } from "./address.js";
import { WORD } from "./record-layout.js";
import type { Term } from "./term.js";

/** The offset of a text in the thread's memory, or a literal with a character for each byte. */
export type TextValue = number | string;

export type KeyPart =
  | { readonly kind: "word"; readonly term: Term }
  | { readonly kind: "text"; readonly text: TextValue }
  /** As a `stack` field has it: a status, and then the return addresses. */
  | { readonly kind: "stack"; readonly limit: number };

/** `number` tells the keys of one variable, or of one `aggregate` statement, from all others. */
export interface Key {
  readonly number: number;
  readonly parts: readonly KeyPart[];
}

/** What a row keeps besides its count. `squares` includes the sum. */
export type Aggregator = "count" | "min" | "max" | "sum" | "squares";

/** A statement fails where one of its terms does. */
export type Statement =
  | { readonly kind: "set"; readonly to: number; readonly term: Term }
  /** Up to a zero byte, and no more than `limit` bytes. Unreadable text gets a negative length, and fails unless `isLenient`. */
  | {
      readonly kind: "readText";
      readonly to: number;
      readonly address: Term;
      readonly limit: Term;
      readonly isLenient: boolean;
    }
  | { readonly kind: "copyText"; readonly to: number; readonly from: TextValue }
  /** Gives -1, 0 or 1. */
  | { readonly kind: "compareTexts"; readonly to: number; readonly left: TextValue; readonly right: TextValue }
  /** From the thread's own map. An entry that is not there is zero or empty, and storing that removes one. */
  | { readonly kind: "lookUp"; readonly to: number; readonly key: Key; readonly isText: boolean }
  | { readonly kind: "update"; readonly from: number; readonly key: Key; readonly isText: boolean }
  /** Adds to a row of the thread's own, which the host takes. Each probe has rows of its own. `value` cannot fail. */
  | { readonly kind: "aggregate"; readonly key: Key; readonly aggregator: Aggregator; readonly value: Term }
  | {
      readonly kind: "if";
      readonly condition: Term;
      readonly then: readonly Statement[];
      readonly otherwise: readonly Statement[];
    }
  /** Where a statement of the `body` fails, the `recovery` runs in place of the rest. */
  | { readonly kind: "attempt"; readonly body: readonly Statement[]; readonly recovery: readonly Statement[] };

export interface Statements {
  readonly list: readonly Statement[];
  /** Where this is zero they do nothing, and nothing is recorded. It lets a hit leave early. */
  readonly precondition?: Term | undefined;
  /** The script has `self->` variables in the program, of which each goroutine has its own. */
  readonly hasOwnVariables?: boolean;
  /** The offset at which keys are put together. */
  readonly keyRoom: number;
  /** The most bytes of any text. */
  readonly textLimit: number;
}

/** The room that a text takes: its length, and its bytes. */
export const sizeOfText = (limit: number): number => WORD + roundUp(limit, WORD);

/** Each, with all those within it. */
export function* statementsIn(list: readonly Statement[] = []): Generator<Statement> {
  for (const statement of list) {
    yield statement;
    if (statement.kind === "if") yield* statementsIn([...statement.then, ...statement.otherwise]);
    if (statement.kind === "attempt") yield* statementsIn([...statement.body, ...statement.recovery]);
  }
}

const keyPartsOf = (statement: Statement): readonly KeyPart[] => ("key" in statement ? statement.key.parts : []);

/** Without those of the statements within it. */
export function termsOfStatement(statement: Statement): Term[] {
  if (statement.kind === "set") return [statement.term];
  if (statement.kind === "readText") return [statement.address, statement.limit];
  if (statement.kind === "if") return [statement.condition];
  const words = keyPartsOf(statement).flatMap((part) => (part.kind === "word" ? [part.term] : []));
  return statement.kind === "aggregate" ? [...words, statement.value] : words;
}

/** Whether most hits call the runtime, which is more than to find the row of a key of words. */
export function callsRuntime(statements: Statements | undefined): boolean {
  const isInline = (it: Statement): boolean =>
    ["set", "if", "attempt", "aggregate"].includes(it.kind) && keyPartsOf(it).every(({ kind }) => kind === "word");
  return ![...statementsIn(statements?.list)].every(isInline);
}

export function walksStack(statements: Statements | undefined): boolean {
  return [...statementsIn(statements?.list)].some((it) => keyPartsOf(it).some(({ kind }) => kind === "stack"));
}
