// Reading the program's memory. The program copies what it foresees will be wanted, and the host looks among those
// copies for the address that it has worked out itself. So a wrong guess is a fault, and never a wrong value.

import { type Absence, littleEndian, NOT_COLLECTED } from "../../trace/values/machine.js";
import type { Context } from "./context.js";
import { errors, type Fault, faults } from "./errors.js";
import { type DHit, isScratch } from "./hit.js";
import { converted } from "./operators.js";
import type { Position } from "./syntax.js";
import { integerRun, joinRemotes, type Remote, type Eval, type Typed } from "./typed.js";
import { LONG, pointerTo, sizeOf, STRING, type DType, UNSIGNED_LONG, VOID, wordType, wrapperOf } from "./types.js";
import { asInteger } from "./values.js";
import { stringOf, untilZero } from "./strings.js";

function faultAt({ frame }: DHit, address: bigint, absence: Absence): Fault {
  if (!frame) return faults.outsideProgram(address);
  return absence === NOT_COLLECTED && address !== 0n ? faults.notRead(address) : faults.badAddress(address);
}

function readBytes(hit: DHit, address: bigint, size: number): Uint8Array {
  if (isScratch(address)) return hit.locals.scratch.from(address, size).subarray(0, size);
  const { bytes, rest } = hit.machine.memory.text(address, size, false);
  if (rest) throw faultAt(hit, address + BigInt(bytes.length), rest);
  return bytes;
}

function readString(hit: DHit, address: bigint, limit: number): string {
  if (isScratch(address)) return untilZero(hit.locals.scratch.from(address).subarray(0, limit));
  const { bytes, rest } = hit.machine.memory.text(address, limit, true);
  if (rest) throw faultAt(hit, address + BigInt(bytes.length), rest);
  return stringOf(bytes);
}

/** What is in a copy has been fetched already. */
function fetch({ collector }: Context, address: Typed, wanted: Remote | undefined): void {
  if (wanted && !address.remote?.isCopy) collector?.fetch(wanted, address.at);
}

function requireForeseen({ collector }: Context, { at, remote }: Typed): void {
  if (collector && !remote) throw errors.notInProgram(at);
}

/** `size` bytes. Where that is no constant, the program copies no more than of a string. */
export function bytesAt(
  context: Context,
  pointer: Typed,
  size: Typed,
): Eval<{ address: bigint; bytes: Uint8Array; count: number }> {
  const { strsize } = context.shared.options;
  const [address, length] = [converted(pointer, UNSIGNED_LONG), converted(size, LONG)];
  const [where, howMany] = [integerRun(address), integerRun(length)];
  const counted = joinRemotes([address.remote, length.remote], (at, count) => `*(char *)${at}@${count}`);
  const most = joinRemotes([address.remote], (at) => `*(char *)${at}@${strsize}`);
  if (length.constant !== 0n) fetch(context, address, counted ?? most);
  return (hit) => {
    const [start, count] = [where(hit), Number(howMany(hit))];
    if (count < 0) throw faults.badSize(count);
    const isCut = length.constant === undefined && !isScratch(start);
    return { address: start, count, bytes: readBytes(hit, start, isCut ? Math.min(count, strsize) : count) };
  };
}

export function copyin(context: Context, pointer: Typed, size: Typed, at: Position): Typed {
  const { remote } = converted(pointer, UNSIGNED_LONG);
  const make = (): Eval => {
    requireForeseen(context, pointer);
    const read = bytesAt(context, pointer, size);
    return (hit) => {
      const { address, bytes, count } = read(hit);
      return hit.locals.scratch.copy(address, bytes, count);
    };
  };
  return { at, type: pointerTo(VOID), remote: remote && { ...remote, isCopy: true }, make };
}

/** With `isCopyin`, the string must be the program's. A value of the program that is text already stays as it is. */
export function stringAt(context: Context, pointer: Typed, limit: Typed | undefined, isCopyin: boolean): Typed {
  const address = converted(pointer, UNSIGNED_LONG);
  const own = pointer.type.kind === "array" ? pointer.type.length : Infinity;
  const longest = Math.min(own, context.shared.options.strsize);
  const make = (): Eval => {
    if (isCopyin) requireForeseen(context, pointer);
    const [where, most] = [pointer.make(), limit && integerRun(converted(limit, UNSIGNED_LONG))];
    const isText = pointer.type.kind === "source" && !isCopyin;
    if (!isText)
      fetch(
        context,
        address,
        joinRemotes([address.remote], (at) => `(char *)${at}`),
      );
    return (hit) => {
      const value = where(hit);
      const size = most ? Math.min(Number(most(hit)), longest) : longest;
      if (typeof value === "string") return value.slice(0, size);
      return readString(hit, BigInt.asUintN(64, asInteger(value)), size);
    };
  };
  const isWhole = !limit && own === Infinity && pointer.type.kind !== "source" && !address.remote?.isCopy;
  const asText = isWhole ? joinRemotes([address.remote], (at) => `((char *)${at})`, { mayFail: true }) : undefined;
  return { at: pointer.at, type: STRING, asText, make };
}

/** The value of this type at an address. */
export function loaded(context: Context, pointer: Typed, type: DType, at: Position): Typed {
  const address = converted(pointer, pointerTo(type));
  if (type.kind === "struct" || type.kind === "array") return { ...address, type, constant: undefined, address };
  const size = sizeOf(type, at);
  const word = wordType(type);
  const remote = joinRemotes([address.remote], (text) => `(*(${word.name} *)${text})`, {
    mayFail: true,
    isCopy: false,
  });
  const make = (): Eval => {
    const [where, wrap] = [integerRun(address), wrapperOf(word)];
    fetch(context, address, remote);
    return (hit) => wrap(littleEndian(readBytes(hit, where(hit), size), 0, size));
  };
  const typed: Typed = { at, type, address, make };
  // The script may have changed its copy.
  return {
    ...typed,
    remote: remote && address.remote?.isCopy ? { ...remote, guesses: [...remote.guesses, typed] } : remote,
  };
}

export function stored(address: Typed, value: Typed): Eval {
  const [run, where] = [integerRun(value), integerRun(address)];
  const size = sizeOf(value.type, value.at);
  return (hit) => {
    const word = run(hit);
    hit.locals.scratch.write(where(hit), new Uint8Array(BigInt64Array.of(word).buffer, 0, size));
    return word;
  };
}
