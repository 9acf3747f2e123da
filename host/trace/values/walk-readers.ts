// Reads the containers and pointers that a walk recorded. Each item is a snapshot in itself, with readers of its own.

import { isUtf8 } from "node:buffer";
import {
  distinctNamer,
  type DynamicShape,
  type ItemsShape,
  type PointerShape,
} from "../../compile/expression/shape.js";
import { targetWalk, type WalkCall } from "../../compile/expression/walks.js";
import { cached } from "../../model/memo.js";
import type { ItemProgram } from "../../model/probe.js";
import { DATA, FORMAT_MEMBER } from "../../model/view.js";
import { Absence, NOT_COLLECTED } from "./absence.js";
import { plainText } from "./json.js";
import { Machine } from "./machine.js";
import { Context, isGap, Length, type Reader } from "./reader-context.js";
// prettier-ignore
import {
  arrayReading, copyInto, isAsciiText, isBare, isTuple, lasting, memberOf, type Reading, recordReading, shorten, type Slot, TextReading,
} from "./reading.js";
import { type FoundWalk, walkFinder } from "./recorded-walks.js";

/** The member that names the class of a C++ object. */
const TYPE_MEMBER = "$type";

const isMissing = ({ kind }: Reading): boolean => kind === "missing";

const NIL: Reading = { kind: "null", word: "nil" };

interface ItemReader {
  readonly context: Context;
  readonly key: Reader | undefined;
  readonly value: Reader;
}

/** They last until the next reading. */
interface Items {
  readonly keys: Reading[];
  readonly values: Reading[];
  /** Of the last one's dynamic type. */
  name: string | undefined;
  cut: boolean;
}

/** Finds the field that holds one container, and reads its items. */
export class WalkReader {
  readonly find: (machine: Machine) => FoundWalk | Absence;
  readonly #readers = new Map<ItemProgram, ItemReader>();
  readonly #items: Items = { keys: [], values: [], name: undefined, cut: false };
  readonly #array = arrayReading(this.#items.values);
  readonly #map = recordReading([], false, this.#items.keys);
  /** It is made at the first reading. */
  #machine: Machine | undefined = undefined;

  constructor(
    private readonly context: Context,
    call: WalkCall,
  ) {
    this.find = walkFinder(context.compiler, call.walk, call.arguments, !context.wasCollected);
  }

  /** No more than `most`. */
  items({ holder, walk }: FoundWalk, most: number): Items {
    const { context } = this;
    const items = this.#items;
    const { keys, values } = items;
    let keyCount = 0;
    let count = 0;
    let reader: ItemReader | undefined;
    items.name = undefined;
    const add = (item: Machine, program: ItemProgram): true | undefined => {
      if (count === most || context.partsLeft-- <= 0) return true;
      if (reader?.context.compiler !== item.compiler) reader = this.#readerOf(item, program, walk.field.walker.depth);
      reader.context.partsLeft = context.partsLeft;
      if (reader.key) copyInto(keys, keyCount++, reader.key.read(item));
      // A Go interface that holds a nil pointer is not nil itself.
      const isNil = program.name?.startsWith("*") && item.evaluate(DATA) === 0n;
      copyInto(values, count++, isNil ? NIL : reader.value.read(item));
      items.name = program.name;
      context.partsLeft = reader.context.partsLeft;
      return undefined;
    };
    const hasMore = holder.visitItems(walk, add, (this.#machine ??= new Machine(undefined)));
    shorten(keys, keyCount);
    shorten(values, count);
    const lastKey = keyCount > 0 ? keys[keyCount - 1] : undefined;
    const isKeyCut = lastKey?.kind === "text" && lastKey.cut && lastKey.bytes.length < context.limits.stringSize;
    const hasRoomEnded = isKeyCut || (lastKey && isGap(lastKey)) || (count > 0 && isGap(values[count - 1]!));
    if (hasRoomEnded) for (const list of [keys, values]) list.pop();
    items.cut = holder.isShort(walk.slot) || hasRoomEnded || hasMore === true;
    return items;
  }

  /** `size` is how many items the container says that it has. Any other number means that it was changing, or is corrupt. */
  container(found: FoundWalk, isMap: boolean, size: number | undefined): Reading {
    const { keys, values, cut } = this.items(found, size ?? Infinity);
    // Parts that are all missing make one missing value.
    if (values.length > 0 && values.every(isMissing) && keys.every(isMissing)) return keys[0] ?? values[0]!;
    const reading = isMap ? this.#map : this.#array;
    reading.cut = cut || values.length < (size ?? 0);
    if (isMap) nameEntries(this.#map.members, keys, values);
    return reading;
  }

  #readerOf(item: Machine, program: ItemProgram, depth: number): ItemReader {
    return this.#readers.get(program) ?? cached(this.#readers, program, () => this.#compile(item, program, depth));
  }

  #compile({ compiler }: Machine, { key, value }: ItemProgram, depth: number): ItemReader {
    const context = new Context(compiler, this.context.limits, true, this.context.shapeReader);
    return { context, key: key && context.readerOf(key, depth), value: context.readerOf(value, depth) };
  }
}

/** What a variant holds, where that is one value. */
const heldBy = (reading: Reading): Reading =>
  reading.kind === "variant" && isTuple(reading.fields) && reading.fields.members.length === 1
    ? heldBy(reading.fields.members[0]![1])
    : reading;

/** Undefined unless it is a whole text, a number or a name, or a variant that holds one. */
function simpleText(reading: Reading): string | undefined {
  const held = heldBy(reading);
  const isSimple =
    held.kind === "scalar" || (held.kind === "text" && !held.cut) || (held.kind === "variant" && isBare(held));
  return isSimple ? plainText(held) : undefined;
}

function keyText(key: Reading): string {
  if (key.kind === "scalar" && key.isSmallNatural) return String(key.low);
  if (key.kind === "missing") return `<${key.why}>`;
  return simpleText(key) ?? plainText(key) + (key.kind === "text" ? "..." : "");
}

/** Makes `entries`, which are those of an earlier hit, those of these keys and values. Their names are distinct. */
function nameEntries(entries: Slot[], keys: readonly Reading[], values: readonly Reading[]): void {
  let hasNewName = false;
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index]!;
    const entry = index < entries.length ? entries[index] : undefined;
    // A map mostly has the keys that it had at the last hit.
    const name = entry && isAsciiText(key, entry[0]) ? entry[0] : keyText(key);
    if (entry?.[0] === name) entry[1] = values[index]!;
    else {
      entries[index] = [name, values[index]!, undefined];
      hasNewName = true;
    }
  }
  shorten(entries, keys.length);
  if (!hasNewName) return;
  const distinct = distinctNamer();
  for (const entry of entries) entry[0] = distinct(entry[0]);
}

/** Shows a record as one text, where each member that the format names has one. */
export class FormatReader implements Reader {
  readonly #parts: readonly string[];

  constructor(
    private readonly record: Reader,
    format: string,
  ) {
    this.#parts = format.split(FORMAT_MEMBER);
  }

  read(machine: Machine): Reading {
    const record = this.record.read(machine);
    const texts = this.#parts.map((part, index) => {
      const member = index % 2 === 0 ? undefined : memberOf(record, part, 0);
      // An address in place of an error's text would pass for that text.
      const held = member && heldBy(member);
      if (held?.kind === "text" && !isUtf8(held.bytes)) return undefined;
      if (held !== member && held?.kind === "scalar" && held.type.kind !== "enum") return undefined;
      return index % 2 === 0 ? part : held?.kind === "variant" ? undefined : held && simpleText(held);
    });
    return texts.includes(undefined) ? record : new TextReading(Buffer.from(texts.join("")));
  }
}

export class DynamicReader implements Reader {
  readonly #walk: WalkReader;
  readonly #otherwise: Reader;

  constructor(
    private readonly context: Context,
    private readonly shape: DynamicShape,
    depth: number,
  ) {
    this.#walk = new WalkReader(context, shape);
    this.#otherwise = context.shapeReader(context, shape.otherwise, depth);
  }

  read(machine: Machine): Reading {
    const found = this.#walk.find(machine);
    const items = found instanceof Absence ? undefined : this.#walk.items(found, 1);
    const [key, value] = [items?.keys[0], items?.values[0]];
    const name = items?.name ?? (key?.kind === "text" ? keyText(key) : undefined);
    if (!value) return this.#withoutType(machine, found);
    if (name === undefined) return this.#otherwise.read(machine);
    switch (this.shape.style) {
      case "variant": {
        const isStruct = value.kind === "record" && !value.keys;
        return {
          kind: "variant",
          name,
          fields: isStruct ? value : { kind: "record", members: [["0", value]], cut: false },
        };
      }
      case "member":
        if (value.kind !== "record") return value;
        return {
          ...value,
          members: [[TYPE_MEMBER, new TextReading(Buffer.from(name))], ...value.members],
          templates: undefined,
        };
      case "label": {
        const pointer = lasting(this.#otherwise.read(machine));
        return pointer.kind === "scalar" ? Object.assign(pointer, { label: `${name} *` }) : pointer;
      }
    }
  }

  /** The hit did not look for the type, or had no room. An address would pass for the value, and a base for the whole object. */
  #withoutType(machine: Machine, found: FoundWalk | Absence): Reading {
    if (this.shape.style === "variant") return this.context.absent(found instanceof Absence ? found : NOT_COLLECTED);
    const declared = this.#otherwise.read(machine);
    return declared.kind === "record" && !(found instanceof Absence)
      ? { ...declared, cut: true, templates: undefined }
      : declared;
  }
}

export class ItemsReader implements Reader {
  readonly #walk: WalkReader;
  readonly #size: Length;

  constructor(
    private readonly context: Context,
    private readonly shape: ItemsShape,
  ) {
    this.#walk = new WalkReader(context, shape);
    this.#size = new Length(context.compiler, shape.size);
  }

  read(machine: Machine): Reading {
    const { size, item } = this.shape;
    const found = this.#size.evaluate(machine) ?? this.#walk.find(machine);
    if (found instanceof Absence) return this.context.absent(found);
    return this.#walk.container(found, item.key !== undefined, size && this.#size.atMost(Infinity));
  }
}

export class PointerReader implements Reader {
  readonly #walk: WalkReader | undefined;
  readonly #otherwise: Reader;

  constructor(
    private readonly context: Context,
    { address, target }: PointerShape,
    depth: number,
  ) {
    const { type, place } = target;
    this.#walk = place.kind === "memory" ? new WalkReader(context, targetWalk(type, place.address)) : undefined;
    this.#otherwise = context.readerOf(address, depth);
  }

  read(machine: Machine): Reading {
    const found = this.#walk?.find(machine);
    if (!found || found instanceof Absence) return this.#otherwise.read(machine);
    return this.#walk!.items(found, 1).values[0] ?? this.context.absent(NOT_COLLECTED);
  }
}
