// Copying the program's memory, and storing into the script's own.

import { wordsAt } from "../../compile/expression/places.js";
import { VOID_POINTER, WORD_BITS } from "../../compile/expression/types.js";
import type { Context } from "./context.js";
import { errors, faults } from "./errors.js";
import { isOwn, machineOf } from "./hit-memory.js";
import type { DHit } from "./hit.js";
import { type Call, isLocal, type Local, type WordOperand } from "./instructions.js";
import type { Position } from "./syntax.js";
import { isString, textOf } from "./texts.js";
import { constantOf, isUnknown, type Typed, wordOf } from "./typed.js";
import { isCharArray, isText } from "./types.js";
import type { DValue } from "./values.js";

export interface Bytes {
  readonly address: bigint;
  /** Fewer than `count`, where that is no constant and more than `strsize`. */
  readonly bytes: Uint8Array;
  readonly count: number;
}

interface Reading {
  readonly address: WordOperand;
  readonly size: WordOperand;
  /** More operands, for `use`. */
  readonly others?: readonly WordOperand[];
  readonly nature: Call["nature"];
  readonly original?: WordOperand;
}

/** Calls `use` with the bytes at an address. */
export function withBytes(
  context: Context,
  reading: Reading,
  use: (hit: DHit, read: Bytes, ...others: bigint[]) => DValue | void,
): Local {
  const { address, size, others = [], nature, original } = reading;
  const { store, options } = context.shared;
  const run = (hit: DHit, start: bigint, word: bigint, ...rest: bigint[]): DValue | void => {
    const count = Number(BigInt.asIntN(WORD_BITS, word));
    if (count < 0) throw faults.badSize(count);
    const wanted = isLocal(size) && !isOwn(start) ? Math.min(count, options.strsize) : count;
    return use(hit, { address: start, count, bytes: machineOf(hit, store).memory.read(start, wanted, false) }, ...rest);
  };
  return context.call({
    operands: [address, size, ...others],
    run,
    nature,
    mayFault: true,
    reads: { address, size },
    original,
  });
}

export function copyin(context: Context, pointer: Typed, size: Typed, at: Position): Typed {
  const address = context.long(pointer);
  const reading = { address, size: context.long(size), nature: "varying", original: address } as const;
  const copy = withBytes(context, reading, (hit, read) =>
    hit.locals.scratch.copy(read.address, read.bytes, read.count),
  );
  return wordOf(at, VOID_POINTER, copy);
}

/** Zeros in scratch space. */
export function allocated(context: Context, size: WordOperand): Local {
  const run = (hit: DHit, bytes: bigint): bigint => hit.locals.scratch.allocate(BigInt.asIntN(WORD_BITS, bytes));
  return context.call({ operands: [size], run, nature: "varying", mayFault: true });
}

/** Where a pointer is needed. A string is copied to scratch space, with zeros after it up to `strsize`. */
export function addressIn(context: Context, typed: Typed): WordOperand {
  if (!isText(typed.type)) return context.long(typed);
  const { strsize } = context.shared.options;
  const run = ({ locals: { scratch } }: DHit, text: string): bigint => {
    const address = scratch.allocate(BigInt(Math.max(strsize, text.length)));
    scratch.write(address, Buffer.from(text, "latin1"));
    return address;
  };
  return context.call({ operands: [typed.text!], run, nature: "varying", mayFault: true });
}

export function copyBytes(context: Context, from: WordOperand, to: WordOperand, size: WordOperand): void {
  const { store } = context.shared;
  withBytes(context, { address: from, size, others: [to], nature: "acting" }, (hit, { bytes }, where) =>
    machineOf(hit, store).memory.write(where!, bytes),
  );
}

/** The first `size` bytes of these words. */
export function storeWords(context: Context, to: WordOperand, words: readonly WordOperand[], size: number): void {
  const { store } = context.shared;
  const write = (hit: DHit, where: bigint, ...values: bigint[]): void =>
    machineOf(hit, store).memory.write(where, new Uint8Array(BigUint64Array.from(values).buffer, 0, size));
  context.act([to, ...words], write, true);
}

/** Into a struct or an array of the script's, at that address. */
export function storeWhole(context: Context, to: WordOperand, target: Typed, value: Typed): void {
  const { size, name } = target.type;
  const { store } = context.shared;
  const isOfText =
    isCharArray(target.type) && (value.type.kind !== "array" || (isString(value) && value.type.size !== size));
  // Zero clears the whole, as the empty string does.
  if (isOfText || constantOf(value) === 0n) {
    const write = (hit: DHit, where: bigint, text: string): void => {
      const bytes = Buffer.alloc(size);
      bytes.write(text, "latin1");
      machineOf(hit, store).memory.write(where, bytes);
    };
    return context.act([to, textOf(context, value)], write, true);
  }
  if (isUnknown(value)) return copyBytes(context, context.long(value), to, BigInt(size));
  if (value.type.kind !== target.type.kind || value.type.size !== size)
    throw errors.wrongType(value.at, `a \`${name}\``, value.type.name);
  if (value.place.kind === "memory") return copyBytes(context, context.word(value.place.address), to, BigInt(size));
  storeWords(
    context,
    to,
    wordsAt(value.place, size).map((term) => context.word(term)),
    size,
  );
}
