// A probe program says what one tracepoint does at one site: its statements, a condition, then the fields of a record.

import { advance, type LiveAddress } from "./address.js";
import { type Statements, statementsIn, termsOfStatement } from "./statement.js";
import type { Term } from "./term.js";
import type { Item } from "./view.js";
import type { Walk } from "./walk.js";

/**
 * Fields are filled in order. A term that an earlier `word` or `result` holds, or a load of just what an earlier
 * `block` holds, is taken from the record, so that a snapshot agrees with itself while other threads write.
 */
export type Field =
  /** A term that cannot fail, such as a register. */
  | { readonly kind: "word"; readonly term: Term }
  /** A term that can fail, and that cannot be worked out afterwards. */
  | { readonly kind: "result"; readonly term: Term }
  | { readonly kind: "block"; readonly address: Term; readonly size: number }
  /** `length` bytes, and no more than `limit`. */
  | { readonly kind: "span"; readonly address: Term; readonly length: Term; readonly limit: number }
  /** Up to and including a zero byte, and no more than `limit` bytes. */
  | { readonly kind: "text"; readonly address: Term; readonly limit: number }
  | WalkField
  /** The return addresses of up to `limit` callers. */
  | { readonly kind: "stack"; readonly limit: number };

/** What a hit records of one item of a walk, as the body of a record in itself. The item's words are the first fields. */
export interface ItemProgram extends Item {
  readonly fields: readonly Field[];
  /** Of a dynamic type. */
  readonly name?: string | undefined;
}

/** It serves in place of a walker's own `item` where the item's first word is `key`. */
export interface Case {
  readonly key: Term;
  readonly item: ItemProgram;
}

/** Many probes share one, and their code for it. */
export interface Walker {
  readonly walk: Walk;
  /** The most items that are recorded. */
  readonly most: number;
  /** How many containers the items are within. */
  readonly depth: number;
  readonly item: ItemProgram;
  readonly cases?: readonly Case[] | undefined;
}

/**
 * A body for each item, where `guard` holds. They may also fill the room that earlier fields left of their limits. Within
 * an item no `limit` is set aside: each field is cut where the outermost walk's room ends.
 */
export interface WalkField {
  readonly kind: "walk";
  readonly walker: Walker;
  readonly guard: Term;
  readonly arguments: readonly Term[];
  readonly limit: number;
}

/** What the start of a call keeps for its end. */
export interface EntryProgram {
  /** One for each term that a return asks for by `atEntry`. */
  readonly words: readonly Field[];
  /** For `$entry()` of more than a number: a snapshot in itself, which a return copies. */
  readonly kept: readonly Field[];
}

export interface ProbeProgram {
  /** Where this fails or is zero, the instruction is not the site this time. */
  readonly when?: Term | undefined;
  readonly statements?: Statements | undefined;
  /** A hit counts where this is not zero. Where it fails, the hit is counted as undecided. */
  readonly condition?: Term | undefined;
  readonly fields: readonly Field[];
  /** After its record, a thread waits until this state variable is zero, or is its own id, which it then replaces with -1. */
  readonly holdsWhile?: string | undefined;
  /** After its record, a thread waits for the agent script, for up to so many milliseconds. The first field takes its ticket. */
  readonly holdsFor?: number | undefined;
}

/** What one hit put into one field. */
export type Capture =
  | { readonly kind: "word"; readonly value: bigint }
  /** `faulted` says that the byte after `bytes` was wanted, and was unreadable. */
  | { readonly kind: "memory"; readonly address: LiveAddress; readonly bytes: Uint8Array; readonly faulted: boolean }
  /** `complete` says that the outermost frame was reached. */
  | { readonly kind: "stack"; readonly callers: readonly Caller[]; readonly complete: boolean }
  | { readonly kind: "items"; readonly bodies: Uint8Array }
  /** A term of the field failed. */
  | { readonly kind: "failed" };

export interface Caller {
  readonly pc: LiveAddress;
  /** A signal interrupted this frame, so `pc` is the instruction itself and not the one after a call. */
  readonly interrupted: boolean;
}

export function termsOf(field: Field): Term[] {
  switch (field.kind) {
    case "word":
    case "result":
      return [field.term];
    case "block":
    case "text":
      return [field.address];
    case "span":
      return [field.address, field.length];
    case "walk":
      return [field.guard, ...field.arguments];
    case "stack":
      return [];
  }
}

export function rootsOf({ when, statements, condition, fields }: ProbeProgram): Term[] {
  const ofStatements = statements ? Array.from(statementsIn(statements.list), termsOfStatement) : [];
  return [when ?? [], ...ofStatements, condition ?? [], ...fields.map(termsOf)].flat();
}

/** An address within the instruction that a caller is executing. A return address may lie past its function's end. */
export function instructionOf(caller: Caller): LiveAddress {
  return caller.interrupted ? caller.pc : advance(caller.pc, -1);
}
