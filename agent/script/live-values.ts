// The values of a held thread as JavaScript objects, whose members are read as they are asked for.

import type { Access, NumberForm, ValueId } from "../../host/agent/script/protocol.js";
import { distinctNamer } from "../../host/compile/expression/shape.js";
import { hex } from "../../host/model/address.js";
import { HALF_RANGE, HALF_WORD, WORD } from "../../host/model/record-layout.js";
import type { Term } from "../../host/model/term.js";
import { reasons } from "../../host/trace/values/absence.js";
import { NONE } from "../../host/trace/values/body.js";
import { plainText, valueOf } from "../../host/trace/values/json.js";
import type { Reading } from "../../host/trace/values/reading.js";
import type { Value } from "./api.js";
import { ask } from "./channel.js";
import { Failure, type LiveMachine } from "./live-machine.js";
import { cachedView, END_OF_MEMORY, find, MOST_HIGH_HALF, SAFE_HIGH_HALF } from "./memory.js";

/** A thread that waits. */
export interface Hold {
  readonly machine: LiveMachine;
  /** Throws unless the thread is still waiting, and so was during whatever has just been read. */
  check(): void;
}

/** The variables of an access. An address is mostly a number, since bigints are slow. */
type Context = number | bigint[];
type Reader = (context: Context, hold: Hold) => Value;
type AccessOf<Kind> = Extract<Access, { kind: Kind }>;

const MOST_ITEMS = 1 << 22;

const variablesOf = (context: Context): bigint[] => (typeof context === "number" ? [BigInt(context)] : context);
const contextAt = (address: bigint): Context => (address < END_OF_MEMORY ? Number(address) : [address]);
const offsetBy = (address: bigint, bytes: number): bigint => BigInt.asUintN(8 * WORD, address + BigInt(bytes));

function orThrow<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof Failure ? new Error(`a value cannot be read: ${error.absence.why}`) : error;
  }
}

const wordOf = (term: Term, context: Context, { machine }: Hold): bigint =>
  orThrow(() => machine.wordOf(term, variablesOf(context)));

const accesses: Access[] = [];
const readers: Reader[] = [];

const accessTo = (id: ValueId): Access => (accesses[id] ??= ask("accessTo", id));
export const readerOf = (id: ValueId): Reader => (readers[id] ??= readerFor(accessTo(id)));

/** For a value that was bound as a whole. */
export function readingOf(id: ValueId, context: Context, { machine }: Hold): Reading {
  return machine.read((accessTo(id) as AccessOf<"whole">).collection, variablesOf(context));
}

/** Null would pass for a null pointer. */
function present(reading: Reading): Reading {
  if (reading.kind === "missing") throw new Error(`a value cannot be read: ${reading.why}`);
  return reading;
}

/** Gives NaN where a number cannot hold the value. */
function numberAt(form: NumberForm): (at: number) => number {
  if (form !== "Int64" && form !== "Uint64") {
    const get = cachedView[`get${form}`].bind(cachedView);
    return (at) => get(at, true);
  }
  const least = form === "Int64" ? -SAFE_HIGH_HALF : 0;
  return (at) => {
    const low = cachedView.getUint32(at, true);
    const high = cachedView.getInt32(at + HALF_WORD, true);
    return high === 0 ? low : high >= least && high <= SAFE_HIGH_HALF ? high * HALF_RANGE + low : NaN;
  };
}

function numberReader({ offset, form, whole }: AccessOf<"number">): Reader {
  const get = numberAt(form);
  return (context, hold) => {
    const at = typeof context === "number" ? find(context + offset, WORD) : NONE;
    const number = at === NONE ? NaN : get(at);
    return Number.isFinite(number) ? number : readerOf(whole)(context, hold);
  };
}

/** A struct, or a pointer to something else. */
export class LiveObject {
  readonly #context: Context;
  readonly #hold: Hold;

  constructor(context: Context, hold: Hold) {
    this.#context = context;
    this.#hold = hold;
  }

  /** Gives what reads a part of any such object. */
  static reading(read: Reader): (this: LiveObject) => Value {
    return function (this: LiveObject): Value {
      const hold = this.#hold;
      try {
        return read(this.#context, hold);
      } finally {
        hold.check();
      }
    };
  }
}

interface Parts {
  readonly type: string;
  readonly address: (context: Context, hold: Hold) => bigint | undefined;
  /** For the neighbours in an array. */
  readonly size: number;
  readonly at: Reader;
  readonly json: Reader;
  readonly members: readonly (readonly [string, ValueId])[];
}

function objectReader({ type, address, size, at, json, members }: Parts): Reader {
  class Typed extends LiveObject {}
  const getter = (read: Reader, enumerable = false): PropertyDescriptor => ({
    get: LiveObject.reading(read),
    enumerable,
    configurable: true,
  });
  const neighbour = (index: number): Reader => {
    return (context, hold) => {
      const first = address(context, hold);
      if (first === undefined) throw new Error(`this \`${type}\` is not in memory`);
      return at(contextAt(offsetBy(first, index * size)), hold);
    };
  };
  Object.defineProperties(Typed.prototype, {
    $type: { value: type, configurable: true },
    $address: getter((context, hold) => {
      const own = address(context, hold);
      return own === undefined ? null : hex(own);
    }),
    $at: {
      value(this: LiveObject, index: number): Value {
        return LiveObject.reading(neighbour(index)).call(this);
      },
      configurable: true,
    },
    toJSON: { value: LiveObject.reading(json), configurable: true },
  });
  for (const [name, id] of members) {
    const read: Reader = (context, hold) => (readers[id] ?? readerOf(id))(context, hold);
    Object.defineProperty(Typed.prototype, name, getter(read, true));
  }
  return (context, hold) => new Typed(context, hold);
}

function recordReader({ type, address, size, members, whole, neighbour }: AccessOf<"record">): Reader {
  return objectReader({
    ...{ type, size, members },
    address: (context, hold) => address && wordOf(address, context, hold),
    at: (context, hold) => readerOf(neighbour)(context, hold),
    json: (context, hold) => readerOf(whole)(context, hold),
  });
}

function pointerReader({ type, address, offset, target, size, isIndexed }: AccessOf<"pointer">): Reader {
  const at: Reader = (context, hold) => (readers[target] ?? readerOf(target))(context, hold);
  const own = (context: Context): bigint => variablesOf(context)[0]!;
  const json: Reader = (context) => hex(own(context));
  const follow = isIndexed ? objectReader({ type, address: own, size, at, json, members: [] }) : at;
  return (context, hold) => {
    const place = offset !== undefined && typeof context === "number" ? find(context + offset, WORD) : NONE;
    const high = place === NONE ? Infinity : cachedView.getUint32(place + HALF_WORD, true);
    const next =
      high <= MOST_HIGH_HALF
        ? high * HALF_RANGE + cachedView.getUint32(place, true)
        : contextAt(wordOf(address, context, hold));
    return next === 0 ? null : follow(next, hold);
  };
}

function sequenceReader({ first, length, stride, element }: AccessOf<"sequence">): Reader {
  return (context, hold) => {
    const count = Number(wordOf(length, context, hold));
    if (count > MOST_ITEMS) throw new RangeError(`an array of ${count} elements is too long to follow`);
    if (count === 0) return [];
    const [start, read] = [Number(wordOf(first, context, hold)), readerOf(element)];
    return Array.from({ length: count }, (_, index): Value => read(start + index * stride, hold));
  };
}

function itemsReader({ walk, arguments: given, size, key, value }: AccessOf<"items">): Reader {
  return (context, hold) => {
    const items: Context[] = [];
    const words = given.map((term) => wordOf(term, context, hold));
    const add = (own: bigint[]): unknown => items.push(own.length === 1 ? contextAt(own[0]!) : own);
    orThrow(() => hold.machine.walk(walk, words, MOST_ITEMS, add));
    if (size && Number(wordOf(size, context, hold)) !== items.length)
      throw new Error("a container does not have the items that it says: it is being changed, or is corrupt");
    const values = items.map((item): Value => readerOf(value)(item, hold));
    if (key === undefined) return values;
    const keys = items.map((item) => plainText(present(readingOf(key, item, hold))));
    return Object.fromEntries(keys.map(distinctNamer()).map((text, index) => [text, values[index]]));
  };
}

function readerFor(access: Access): Reader {
  switch (access.kind) {
    case "whole":
      return (context, { machine }) => valueOf(present(machine.read(access.collection, variablesOf(context))));
    case "number":
      return numberReader(access);
    case "record":
      return recordReader(access);
    case "pointer":
      return pointerReader(access);
    case "sequence":
      return sequenceReader(access);
    case "items":
      return itemsReader(access);
    case "choice":
      return (context, hold) => {
        const chosen = access.choices.find(({ holds }) => wordOf(holds, context, hold));
        if (!chosen) throw new Error(`a value cannot be read: ${reasons.unknownVariant}`);
        const value: Value = readerOf(chosen.value)(context, hold);
        return chosen.name === undefined ? value : { [chosen.name]: value };
      };
  }
}
