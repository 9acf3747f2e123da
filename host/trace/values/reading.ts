// Reads a value out of a snapshot. All that is the same at every hit is worked out once, into a `Reader`.

import { elementAt } from "../../compile/expression/layout.js";
import { slice, wordAt } from "../../compile/expression/places.js";
import {
  MAX_CONTAINER_DEPTH,
  type SequenceShape,
  type Shape,
  shapeOf,
  type TextShape,
} from "../../compile/expression/shape.js";
import { BYTE_BITS, VOID_POINTER, WORD_BITS } from "../../compile/expression/types.js";
import type { Collected, Collection, CollectionLimits } from "../../model/collection.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import { constant } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Place, Value } from "../../model/value.js";
import { Absence, entryFrameOf, type KnownBytes, Machine, NOT_COLLECTED, reasons } from "./machine.js";
import { type StackEntry, stackOf } from "./stack.js";

/** A value at one hit. `cut` says that there was more of it. */
export type Reading =
  /** `bits` are unsigned, and as many as the type has. */
  | { readonly kind: "scalar"; readonly type: Type; readonly bits: bigint }
  | { readonly kind: "text"; readonly bytes: Uint8Array; readonly cut: boolean }
  | { readonly kind: "array"; readonly items: readonly Reading[]; readonly cut: boolean }
  | { readonly kind: "record"; readonly members: readonly (readonly [string, Reading])[]; readonly cut: boolean }
  | { readonly kind: "variant"; readonly name: string; readonly fields: Reading }
  | { readonly kind: "stack"; readonly entries: readonly StackEntry[]; readonly cut: boolean }
  | { readonly kind: "missing"; readonly why: string; readonly cause?: Absence };

export type Reader = (machine: Machine) => Reading;

/** Elements and members. Bit fields and unions let a snapshot hold more of them than bytes. */
const MOST_PARTS = 4 * MAX_SNAPSHOT_BYTES;

/** The reading of one value. */
interface Pass {
  readonly machine: Machine;
  /** The probe set out to collect all of this value, so what it lacks was cut. */
  readonly wasCollected: boolean;
  /** How many parts were found not to have been collected. */
  gaps: number;
  /** Garbage can make containers that hold each other, so that a small snapshot shows without end. */
  partsLeft: number;
}

type PartReader = (pass: Pass) => Reading;

function absent(absence: Absence, pass: Pass): Reading {
  if (absence === NOT_COLLECTED) pass.gaps++;
  return { kind: "missing", why: absence.why, cause: absence };
}

const isGap = (reading: Reading): boolean => reading.kind === "missing" && reading.cause === NOT_COLLECTED;

function scalarReader({ type, words }: Extract<Shape, { kind: "scalar" }>): PartReader {
  const width = type.size * BYTE_BITS;
  const highestFirst = words.toReversed();
  return (pass) => {
    let bits = 0n;
    for (const term of highestFirst) {
      const word = pass.machine.evaluate(term);
      if (word instanceof Absence) return absent(word, pass);
      bits = bits === 0n ? word : (bits << BigInt(WORD_BITS)) | word;
    }
    return { kind: "scalar", type, bits: BigInt.asUintN(width, bits) };
  };
}

function textAt(machine: Machine, place: Place, size: number, terminated: boolean): KnownBytes {
  if (place.kind === "memory" && size > 0) {
    const address = machine.evaluate(place.address);
    if (address instanceof Absence) return { bytes: new Uint8Array(), rest: address };
    return machine.memory.text(address, size, terminated);
  }
  const bytes: number[] = [];
  while (bytes.length < size) {
    const word = machine.evaluate(wordAt(slice(place, bytes.length, 1), 1));
    if (word instanceof Absence) return { bytes: Uint8Array.from(bytes), rest: word };
    const byte = Number(BigInt.asUintN(BYTE_BITS, word));
    if (terminated && byte === 0) break;
    bytes.push(byte);
  }
  return { bytes: Uint8Array.from(bytes) };
}

function textReader({ place, length, terminated, limit, pointer }: TextShape): PartReader {
  return (pass) => {
    const { machine } = pass;
    const address = pointer && machine.evaluate(pointer);
    if (address === 0n) return { kind: "scalar", type: VOID_POINTER, bits: 0n };
    const most = length ? machine.evaluate(length) : Infinity;
    if (most instanceof Absence) return absent(most, pass);
    const { bytes, rest } = textAt(machine, place, Math.min(Number(most), limit + 1), terminated);
    if (rest && bytes.length === 0) {
      const reading = absent(rest, pass);
      // As a value the address would pass for the text, so it goes in the reason.
      const isAddressOnly = rest === NOT_COLLECTED && typeof address === "bigint";
      return isAddressOnly ? { kind: "missing", why: reasons.textNotCollected(address), cause: rest } : reading;
    }
    return { kind: "text", bytes: bytes.subarray(0, limit), cut: rest !== undefined || bytes.length > limit };
  };
}

/** Parts that are all missing make one missing value, which is easier to read than a struct of nulls. */
function allMissing(parts: readonly Reading[]): Reading | undefined {
  return parts.every((part) => part.kind === "missing") ? parts[0] : undefined;
}

function sequenceReader(shape: SequenceShape, limits: CollectionLimits, depth: number): PartReader {
  if (depth > MAX_CONTAINER_DEPTH) return () => ({ kind: "missing", why: reasons.tooDeep });
  const readers: PartReader[] = [];
  return (pass) => {
    const length = pass.machine.evaluate(shape.length);
    if (length instanceof Absence) return absent(length, pass);
    const items: Reading[] = [];
    const count = Math.min(Number(length), shape.limit);
    for (let index = 0; index < count && pass.partsLeft-- > 0; index++) {
      const { gaps } = pass;
      const item = (readers[index] ??= partReader(elementAt(shape, constant(index)), limits, depth))(pass);
      if (index > 0 && pass.gaps > gaps) {
        // The probe's budget ended here.
        pass.gaps = gaps;
        break;
      }
      items.push(item);
    }
    return allMissing(items) ?? { kind: "array", items, cut: items.length < length };
  };
}

function partReader(value: Value, limits: CollectionLimits, depth: number): PartReader {
  const shape = shapeOf(value, limits);
  switch (shape.kind) {
    case "scalar":
      return scalarReader(shape);
    case "text":
      return textReader(shape);
    case "sequence":
      return sequenceReader(shape, limits, depth + (shape.isContainer ? 1 : 0));
    case "record": {
      const readers = shape.members.map(({ name, value }) => ({ name, read: partReader(value, limits, depth) }));
      return (pass) => {
        pass.partsLeft -= readers.length;
        const all = readers.map(({ name, read }) => [name, read(pass)] as const);
        const members = pass.wasCollected ? all.filter(([, member]) => !isGap(member)) : all;
        const cut = members.length < all.length;
        return allMissing(all.map(([, member]) => member)) ?? { kind: "record", members, cut };
      };
    }
    case "variants": {
      const variants = shape.variants.map((it) => ({ ...it, read: partReader(it.value, limits, depth) }));
      return (pass) => {
        for (const { name, holds, read } of variants) {
          const isHeld = pass.machine.evaluate(holds);
          if (isHeld instanceof Absence) return absent(isHeld, pass);
          if (isHeld !== 0n) return { kind: "variant", name, fields: read(pass) };
        }
        return { kind: "missing", why: reasons.unknownVariant };
      };
    }
    case "missing":
      return () => shape;
  }
}

export function readerOf(value: Value, limits: CollectionLimits, { wasCollected = false } = {}): Reader {
  const read = partReader(value, limits, 0);
  return (machine) => read({ machine, wasCollected, gaps: 0, partsLeft: MOST_PARTS });
}

type CollectedReader = (machine: Machine, frame: RawSnapshot) => readonly [string, Reading];

function collectedReader(item: Collected, { limits }: Collection): CollectedReader {
  if (item.kind === "stack") return (_, frame) => [item.name, { kind: "stack", ...stackOf(frame) }];
  const read = readerOf(item.value, limits, { wasCollected: true });
  if (item.kind === "value") return (machine) => [item.name, read(machine)];
  return (_, frame) => {
    const entry = entryFrameOf(frame);
    return [item.name, entry ? read(new Machine(entry)) : { kind: "missing", why: reasons.beforeRun }];
  };
}

const readersOf = onceEach((collection: Collection) =>
  collection.collected.map((item) => collectedReader(item, collection)),
);

/** All that a frame's tracepoint collected, by name. */
export function readingsOf(frame: RawSnapshot): (readonly [string, Reading])[] {
  const machine = new Machine(frame);
  return readersOf(frame.probe.collection).map((read) => read(machine, frame));
}

/** For readers that show a value as a tree, or compare two. A part's name is a member's, or `[index]`. */
export function partsOf(reading: Reading): { name: string; reading: Reading }[] {
  switch (reading.kind) {
    case "array":
      return reading.items.map((item, index) => ({ name: `[${index}]`, reading: item }));
    case "record":
      return reading.members.map(([name, member]) => ({ name, reading: member }));
    case "variant":
      return partsOf(reading.fields);
    default:
      return [];
  }
}

/** The fields of a Rust tuple, or of a struct or variant that is written like one. */
export function tupleFields(reading: Reading): Reading[] | undefined {
  if (reading.kind !== "record" || reading.members.length === 0 || reading.cut) return undefined;
  const isTuple = reading.members.every(([name], index) => name === String(index));
  return isTuple ? reading.members.map(([, field]) => field) : undefined;
}

/** The expression for a part of what `whole` gives. */
export function pathTo(whole: string, part: string): string {
  if (/^\*[\w$]+$/.test(whole) && !part.startsWith("[")) return `${whole.slice(1)}->${part}`;
  const operand = /^([\w$.:[\]]|->)+$/.test(whole) ? whole : `(${whole})`;
  return part.startsWith("[") ? `${operand}${part}` : `${operand}.${part}`;
}
