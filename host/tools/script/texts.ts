// Where a value is a string, and how any value is printed or made a key.

import { decayed } from "../../compile/expression/access.js";
import { reasons } from "../../compile/expression/errors.js";
import { contentsOf, heldPointer, payloadOf } from "../../compile/expression/views.js";
import { shapeOf, type TextShape } from "../../compile/expression/shape.js";
import { isNegative, ZERO } from "../../compile/expression/terms.js";
import { isScalar, isWide, LONG, WORD_BITS } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import { select } from "../../model/arithmetic.js";
import { DEFAULT_LIMITS } from "../../model/collection.js";
import { load, missing, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { viewOf } from "../../model/view.js";
import type { Context } from "./context.js";
import { errors, faults } from "./errors.js";
import { readerInOwnMemory } from "./hit-memory.js";
import type { DHit } from "./hit.js";
import { isLocal, type Local, type Operand, termOf, type TextOperand, type WordOperand } from "./instructions.js";
import { untilZero } from "./strings.js";
import { constantOf, isUnknown, type Typed } from "./typed.js";
import { isCharArray, isCharPointer, isCompound, isText, isTextPointer, STRING, UNKNOWN } from "./types.js";
import { plainOfScalar, UNREADABLE } from "./values.js";

/** No more than `strsize` bytes, whatever the `limit`. */
export function readText(context: Context, address: WordOperand, limit?: WordOperand, isLenient = false): Local {
  const to = context.local(true);
  context.emit({ kind: "readText", to, address, limit: limit ?? BigInt(context.shared.options.strsize), isLenient });
  return to;
}

export function lengthOf(context: Context, text: TextOperand): WordOperand {
  if (!isLocal(text)) return BigInt(text.length);
  const to = context.local();
  context.emit({ kind: "length", to, text });
  return to;
}

function textShapeOf(typed: Typed): TextShape | undefined {
  if (typed.type.kind === "pointer" && !isTextPointer(typed.type) && !typed.type.name.startsWith("&")) return undefined;
  const shape = shapeOf(typed, DEFAULT_LIMITS);
  return shape.kind === "text" ? shape : undefined;
}

/** What an optional holds, and any other value as it is. */
function unwrapped(typed: Typed): Typed {
  const payload = typed.type.kind === "struct" ? payloadOf(typed) : undefined;
  return payload ? { ...payload, at: typed.at } : typed;
}

/** A string, an array of characters, or a string class of the program. A `char *` is a number unless it is beside one of these. */
export function isString(typed: Typed): boolean {
  const { type } = typed;
  return isText(type) || isCharArray(type) || (!isTextPointer(type) && textShapeOf(typed) !== undefined);
}

/** The text that a variable kept with its `char *`. Unreadable text is a fault now, when it is wanted. */
function keptText(context: Context, typed: Typed, text: TextOperand): TextOperand {
  const fault = select(
    load(termOf(context.long(typed)), 1),
    missing(reasons.notInMemory),
    missing(reasons.notInMemory),
  );
  context.word(select(isNegative(termOf(lengthOf(context, text))), fault, ZERO));
  return text;
}

/** Of a string class within a variable. */
function keptString(context: Context, type: Type, address: WordOperand): Local {
  const { store, options } = context.shared;
  const read = readerInOwnMemory(type, store, options.strsize);
  const run = (hit: DHit, where: bigint): string => {
    const { reading } = read(hit, where);
    if (reading.kind !== "text") throw faults.missing(undefined, reasons.notInMemory);
    return untilZero(reading.bytes);
  };
  return context.call({ operands: [address], run, nature: "varying", mayFault: true }, true);
}

/** Only the host has the names, so the place is noted for where the clause is read without a site. */
function nameOfEnum(context: Context, typed: Typed): TextOperand {
  context.shared.madeByHost.add(typed.at);
  const name = (bits: bigint): string => String(plainOfScalar(typed.type, bits));
  return context.compute([context.bits(typed)], name, { givesText: true }) as TextOperand;
}

/** Where a string is needed. Zero stands for the empty string, and an enum for its name. */
export function textOf(context: Context, given: Typed): TextOperand {
  const typed = unwrapped(given);
  const { at, type, text } = typed;
  if (text !== undefined) return isText(type) ? text : keptText(context, typed, text);
  if (type.kind === "enum") return nameOfEnum(context, typed);
  if (constantOf(typed) === 0n) return "";
  // It stands for an enum's name at a site, and perhaps for text in memory at another.
  if (isUnknown(typed) && context.isMadeByHost(at))
    return context.compute([readText(context, context.long(typed))], String, { givesText: true }) as TextOperand;
  if (isUnknown(typed) || isCharPointer(type)) return readText(context, context.long(typed));
  const held = type.kind === "struct" ? heldPointer(typed) : undefined;
  const shape = textShapeOf(held ? { ...held, at } : typed);
  if (!shape && typed.place.kind !== "missing")
    throw errors.wrongType(at, "a string", type.name, "copyinstr(ADDRESS) reads a string of the program");
  if (type.kind === "struct" && typed.place.kind === "memory" && context.isInVariable(typed.place.address))
    return keptString(context, type, context.word(typed.place.address));
  const place = shape?.place ?? typed.place;
  if (place.kind === "bytes") return untilZero(place.bytes).slice(0, context.shared.options.strsize);
  const address: Term =
    place.kind === "memory" ? place.address : missing(place.kind === "missing" ? place.why : reasons.notInMemory);
  return readText(context, context.word(address), shape?.length && context.word(shape.length));
}

/** A time or an IP address, which is a number that is read as text. */
function isSpelt(typed: Typed): boolean {
  const shape = viewOf(typed.type) && shapeOf(typed, DEFAULT_LIMITS);
  return shape?.kind === "scalar" && shape.type.kind === "integer" && ["time", "ip"].includes(shape.type.role);
}

/** As `stringof` and `%s` do: any pointer or address leads to a string too. */
export function textAt(context: Context, given: Typed): TextOperand {
  const typed = unwrapped(given);
  if (isSpelt(typed)) return shown(context, typed);
  const hasText = isString(typed) || isTextPointer(typed.type) || typed.type.kind === "enum" || isUnknown(typed);
  return hasText ? textOf(context, typed) : readText(context, context.long(typed));
}

/** The text that a `char *` has now, to be kept or printed. It may be unreadable. */
export function lenientText(context: Context, typed: Typed): TextOperand {
  if (typed.text !== undefined) return typed.text;
  return constantOf(typed) === 0n ? "" : readText(context, context.long(typed), undefined, true);
}

/** The type by which a value is laid out in a column. Where it is unknown, each value says whether it is a number or text. */
export function printedType(typed: Typed): Type {
  const { type } = typed;
  if (isText(type)) return type;
  if (isString(typed)) return STRING;
  if (type.kind === "integer" && !isWide(type)) return type;
  return type.kind === "pointer" && !isTextPointer(type) ? LONG : UNKNOWN;
}

export function shown(context: Context, typed: Typed): Local {
  const { type, place, length } = typed;
  // A null pointer to a struct is a fault, as one to a number is.
  if (place.kind === "memory" && type.size > 0) context.word(load(place.address, 1));
  const to = context.local();
  context.emit({ kind: "show", to, value: { type, place, ...(length && { length }) } });
  return to;
}

/** A number with its sign, or a float. */
export function plainNumber(context: Context, typed: Typed): Operand {
  const { type } = typed;
  if (isWide(type)) return shown(context, typed);
  const numeric = type.kind === "enum" ? { ...LONG, size: type.size, signed: type.signed } : type;
  return context.compute([context.bits(typed)], (bits: bigint) => plainOfScalar(numeric, bits));
}

/** As a key or for `trace`: an enum is its name, and a `char *` its text or else its address. */
export function plainOf(context: Context, typed: Typed): Operand {
  const { at, type } = typed;
  const shape = isText(type) ? undefined : textShapeOf(typed);
  if (isTextPointer(type) && shape?.place.kind === "memory") {
    const pointer = context.settled(typed);
    const text = lenientText(context, pointer);
    const ifUnreadable = context.word(
      select(isNegative(termOf(lengthOf(context, text))), termOf(context.long(pointer)), ZERO),
    );
    return context.compute([text, ifUnreadable], (it: string, address: bigint) =>
      it === UNREADABLE ? hex(BigInt.asUintN(WORD_BITS, address)) : it,
    );
  }
  if (isText(type) || shape?.place.kind === "memory" || shape?.place.kind === "bytes") return textOf(context, typed);
  const isNumber = (): boolean =>
    decayed(typed).type.kind === "integer" && !isSpelt(typed) && !contentsOf(typed)?.isNull;
  if (shape || (isCompound(type) && !isNumber())) return shown(context, typed);
  const value = { ...decayed(typed), at };
  if (!isScalar(value.type)) throw errors.wrongType(at, "a number or a string", type.name);
  if (value.type.kind !== "enum") return plainNumber(context, value);
  return context.compute([context.bits(value)], (bits: bigint) => plainOfScalar(value.type, bits));
}
