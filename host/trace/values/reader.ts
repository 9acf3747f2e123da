// Compiles a value to a reader for the snapshots of one probe. Each shape has a class of reader, which owns the reading
// that it fills at every hit. To add a shape, write its class and name it in `shapeReader`.

import { elementAt } from "../../compile/expression/layout.js";
import { slice, wordAt } from "../../compile/expression/places.js";
import {
  atMost,
  MAX_CONTAINER_DEPTH,
  type SequenceShape,
  type Shape,
  type TextShape,
} from "../../compile/expression/shape.js";
import { VOID_POINTER, WORD_BITS } from "../../compile/expression/types.js";
import type { Collected, Collection, CollectionLimits, Label } from "../../model/collection.js";
import { bigintOf } from "../../model/halves.js";
import { onceEach, onceEachInRuns } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { HALF_WORD, MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import { constant, type Term } from "../../model/term.js";
import type { Place, Value } from "../../model/value.js";
import { StackCache } from "../stack-cache.js";
import type { ChunkRows } from "../unpack.js";
import { type Absence, NOT_COLLECTED, reasons } from "./absence.js";
import { NONE } from "./body.js";
import { entryCollectionOf, Machine } from "./machine.js";
// prettier-ignore
import {
  allLasting, lasting, type NamedReading, type Reading, ScalarReading, scalarReading, Spellings, type StackReading, TextReading,
} from "./reading.js";
import { shownShapeOf } from "./shown-shape.js";
import { stackOf } from "./stack.js";
import {
  compilerOf,
  type FieldPart,
  type FixedPlace,
  FoundText,
  type TermCompiler,
  type TextCode,
  type WordCode,
} from "./term-compiler.js";

export interface Reader {
  /** The reading lasts until this reader's next, and while the machine's rows hold the same chunk. */
  read(machine: Machine): Reading;
}

/** Elements and members. Bit fields and unions let a snapshot hold more of them than bytes. */
const MOST_PARTS = 4 * MAX_SNAPSHOT_BYTES;
const BYTE_MASK = 0xff;
const NULL_POINTER = scalarReading(VOID_POINTER, 0n);
const UNSET: Reading = { kind: "missing", why: reasons.notKnown };

/** A named reading, which is replaced at each hit. */
type Slot = [string, Reading, Spellings];
const slotFor = ({ name, format }: Label): Slot => [name, UNSET, new Spellings(format)];

/** What the readers of one value's parts share. */
class Context {
  /** How many parts were found not to have been collected, in the reading at hand. */
  gaps = 0;
  /** Garbage can make containers that hold each other, so that a small snapshot shows without end. */
  partsLeft = MOST_PARTS;

  constructor(
    readonly compiler: TermCompiler,
    readonly limits: CollectionLimits,
    /** The probe set out to collect all of this value, so what it lacks was cut. */
    readonly wasCollected: boolean,
  ) {}

  absent(cause: Absence, why = cause.why): Reading {
    if (cause === NOT_COLLECTED) this.gaps++;
    return { kind: "missing", why, cause };
  }
}

type ShapeOf<Kind> = Extract<Shape, { kind: Kind }>;

/** For a scalar of up to a word. */
export class WordReader implements Reader {
  readonly #reading: ScalarReading;
  readonly #part: FieldPart | undefined;
  readonly #code: WordCode;

  constructor(
    private readonly context: Context,
    { type }: ShapeOf<"scalar">,
    term: Term,
  ) {
    this.#reading = new ScalarReading(type);
    const part = context.compiler.partOf(term);
    this.#part = part && part.size >= type.size ? part : undefined;
    this.#code = context.compiler.word(term);
  }

  read(machine: Machine): Reading {
    const reading = this.#reading;
    const at = this.#part ? this.#part.find(machine) : NONE;
    if (at === NONE) return this.#compute(machine);
    // What lies above the scalar's own bytes is dropped, so a whole word can be taken.
    reading.low = machine.view.getInt32(at, true);
    reading.high = machine.view.getInt32(at + HALF_WORD, true);
    if (reading.width < WORD_BITS) reading.extend(reading.width, reading.isSigned);
    return reading;
  }

  /** Where a record holds the scalar as it is, if it has `size` bytes. */
  placeOf(size: number): FixedPlace | undefined {
    return size === this.#reading.type.size ? this.#part?.fixedPlace : undefined;
  }

  #compute(machine: Machine): Reading {
    const reading = this.#reading;
    const absence = this.#code(machine);
    if (absence) return this.context.absent(absence);
    reading.set(machine.low, machine.high);
    reading.extend(reading.width, reading.isSigned);
    return reading;
  }
}

class WideReader implements Reader {
  readonly #reading: ScalarReading;
  readonly #highestFirst: readonly WordCode[];

  constructor(
    private readonly context: Context,
    { type, words }: ShapeOf<"scalar">,
  ) {
    this.#reading = new ScalarReading(type);
    this.#highestFirst = words.map((word) => context.compiler.word(word)).reverse();
  }

  read(machine: Machine): Reading {
    let bits = 0n;
    for (const code of this.#highestFirst) {
      const absence = code(machine);
      if (absence) return this.context.absent(absence);
      bits = (bits << BigInt(WORD_BITS)) | bigintOf(machine.low, machine.high);
    }
    return this.#reading.setBits(bits);
  }
}

/** For a text in registers or constants. */
function byteByByte(compiler: TermCompiler, place: Place, terminated: boolean): TextCode {
  const codes: WordCode[] = [];
  const found = new FoundText();
  return (machine, size) => {
    const bytes: number[] = [];
    let rest: Absence | undefined;
    for (let at = 0; at < size; at++) {
      rest = (codes[at] ??= compiler.word(wordAt(slice(place, at, 1), 1)))(machine);
      if (rest || (terminated && (machine.low & BYTE_MASK) === 0)) break;
      bytes.push(machine.low & BYTE_MASK);
    }
    return found.take({ bytes: Uint8Array.from(bytes), rest });
  };
}

/** No limit comes near this, and V8 does not box it. */
const LONGEST = 2 ** 30;

/** Gives a length. Most are constants, which need no work at a hit. */
class Length {
  readonly #code: WordCode | undefined;
  #value = LONGEST;

  constructor(compiler: TermCompiler, term: Term | undefined) {
    this.#code = !term || term.op === "constant" ? undefined : compiler.word(term);
    if (term?.op === "constant") this.#value = atMost(term, LONGEST) | 0;
  }

  evaluate(machine: Machine): Absence | undefined {
    if (!this.#code) return undefined;
    const absence = this.#code(machine);
    this.#value = machine.high === 0 && machine.low >= 0 ? machine.low : LONGEST;
    return absence;
  }

  atMost(limit: number): number {
    return Math.min(this.#value, limit);
  }
}

class TextReader implements Reader {
  readonly #reading = new TextReading(new Uint8Array());
  readonly #pointer: WordCode | undefined;
  readonly #length: Length;
  readonly #limit: number;
  readonly #find: TextCode;

  constructor(
    private readonly context: Context,
    { place, length, terminated, limit, pointer }: TextShape,
  ) {
    const { compiler } = context;
    this.#pointer = pointer && compiler.word(pointer);
    this.#length = new Length(compiler, length);
    this.#limit = limit;
    this.#find =
      place.kind === "memory" ? compiler.text(place.address, terminated) : byteByByte(compiler, place, terminated);
  }

  read(machine: Machine): Reading {
    const hasAddress = this.#pointer !== undefined && !this.#pointer(machine);
    if (hasAddress && machine.isZero) return NULL_POINTER;
    const { low, high } = machine;
    const absence = this.#length.evaluate(machine);
    if (absence) return this.context.absent(absence);
    const reading = this.#reading;
    const limit = this.#limit;
    const size = this.#length.atMost(limit + 1);
    if (size === 0) return EMPTY_TEXT;
    const { source, start, end, rest } = this.#find(machine, size);
    if (rest && start === end) {
      // As a value the address would pass for the text, so it goes in the reason.
      const isAddressOnly = rest === NOT_COLLECTED && hasAddress;
      return this.context.absent(rest, isAddressOnly ? reasons.textNotCollected(bigintOf(low, high)) : rest.why);
    }
    reading.source = source;
    reading.start = start;
    reading.end = Math.min(end, start + limit);
    reading.cut = rest !== undefined || end - start > limit;
    return reading;
  }
}

const EMPTY_TEXT = new TextReading(new Uint8Array());

// Parts that are all missing make one missing value, which is easier to read than a struct of nulls.

class SequenceReader implements Reader {
  readonly #reading = { kind: "array" as const, items: [] as Reading[], cut: false };
  readonly #length: Length;
  /** Each is compiled when a hit first has that element. */
  readonly #elements: Reader[] = [];

  constructor(
    private readonly context: Context,
    private readonly shape: SequenceShape,
    private readonly depth: number,
  ) {
    this.#length = new Length(context.compiler, shape.length);
  }

  read(machine: Machine): Reading {
    const { context } = this;
    const absence = this.#length.evaluate(machine);
    if (absence) return context.absent(absence);
    const reading = this.#reading;
    const { items } = reading;
    const length = this.#length.atMost(this.shape.limit + 1);
    const most = Math.min(length, this.shape.limit);
    let count = 0;
    let hasValue = false;
    for (; count < most && context.partsLeft-- > 0; count++) {
      const { gaps } = context;
      const item = (this.#elements[count] ?? this.#compile(count)).read(machine);
      if (count > 0 && context.gaps > gaps) {
        // The probe's budget ended here.
        context.gaps = gaps;
        break;
      }
      if (items[count] !== item) items[count] = item;
      hasValue ||= item.kind !== "missing";
    }
    if (items.length > count) items.length = count;
    reading.cut = count < length;
    return hasValue || count === 0 ? reading : items[0]!;
  }

  #compile(index: number): Reader {
    return (this.#elements[index] = partReader(this.context, elementAt(this.shape, constant(index)), this.depth));
  }
}

const isGap = (reading: Reading): boolean => reading.kind === "missing" && reading.cause === NOT_COLLECTED;

class RecordReader implements Reader {
  readonly #reading: { kind: "record"; members: Slot[]; cut: boolean };
  readonly #readers: readonly Reader[];

  constructor(
    private readonly context: Context,
    { members }: ShapeOf<"record">,
    depth: number,
  ) {
    this.#reading = { kind: "record", members: members.map(slotFor), cut: false };
    this.#readers = members.map(({ value }) => partReader(context, value, depth));
  }

  read(machine: Machine): Reading {
    const readers = this.#readers;
    const { members } = this.#reading;
    this.context.partsLeft -= readers.length;
    let missing = 0;
    for (let index = 0; index < readers.length; index++) {
      const reading = readers[index]!.read(machine);
      const member = members[index]!;
      if (member[1] !== reading) member[1] = reading;
      if (reading.kind === "missing") missing++;
    }
    if (missing === 0) return this.#reading;
    if (missing === members.length) return members[0]![1];
    const kept = this.context.wasCollected ? members.filter((member) => !isGap(member[1])) : members;
    return { kind: "record", members: kept, cut: kept.length < members.length };
  }
}

class VariantsReader implements Reader {
  readonly #variants: readonly { name: string; holds: WordCode; reader: Reader }[];

  constructor(
    private readonly context: Context,
    { variants }: ShapeOf<"variants">,
    depth: number,
  ) {
    this.#variants = variants.map(({ name, holds, value }) => ({
      name,
      holds: context.compiler.word(holds),
      reader: partReader(context, value, depth),
    }));
  }

  read(machine: Machine): Reading {
    for (const { name, holds, reader } of this.#variants) {
      const absence = holds(machine);
      if (absence) return this.context.absent(absence);
      if (!machine.isZero) return { kind: "variant", name, fields: reader.read(machine) };
    }
    return { kind: "missing", why: reasons.unknownVariant };
  }
}

class MissingReader implements Reader {
  readonly #reading: Reading;

  constructor(why: string) {
    this.#reading = { kind: "missing", why };
  }

  read(): Reading {
    return this.#reading;
  }
}

function partReader(context: Context, value: Value, depth: number): Reader {
  return shapeReader(context, shownShapeOf(value, context.limits), depth);
}

function shapeReader(context: Context, shape: Shape, depth: number): Reader {
  switch (shape.kind) {
    case "scalar": {
      const [word] = shape.words;
      return word && shape.words.length === 1 ? new WordReader(context, shape, word) : new WideReader(context, shape);
    }
    case "text":
      return new TextReader(context, shape);
    case "sequence": {
      const inner = depth + Number(shape.isContainer);
      return inner > MAX_CONTAINER_DEPTH
        ? new MissingReader(reasons.tooDeep)
        : new SequenceReader(context, shape, inner);
    }
    case "record":
      return new RecordReader(context, shape, depth);
    case "variants":
      return new VariantsReader(context, shape, depth);
    case "missing":
      return new MissingReader(shape.why);
  }
}

/** Starts the counts of a value's context afresh at each hit. */
class WholeReader implements Reader {
  constructor(
    private readonly context: Context,
    private readonly root: Reader,
  ) {}

  read(machine: Machine): Reading {
    this.context.gaps = 0;
    this.context.partsLeft = MOST_PARTS;
    return this.root.read(machine);
  }
}

interface ReaderOptions {
  readonly wasCollected?: boolean;
  readonly limits?: CollectionLimits;
  /** Of a struct, only these are read. */
  readonly members?: ReadonlySet<string> | undefined;
}

/** For machines that are at a snapshot of `collection`. */
export function compileReader(
  value: Value,
  collection: Collection,
  { wasCollected = false, limits = collection.limits, members }: ReaderOptions = {},
): Reader {
  const context = new Context(compilerOf(collection), limits, wasCollected);
  const shape = shownShapeOf(value, limits);
  const isWanted = ({ name }: { name: string }): boolean => members?.has(name) ?? true;
  const wanted = shape.kind === "record" ? { ...shape, members: shape.members.filter(isWanted) } : shape;
  const root = shapeReader(context, wanted, 0);
  // A word has no parts to count.
  return root instanceof WordReader ? root : new WholeReader(context, root);
}

/** For any machine. Its readings last. */
export function readerOf(
  value: Value,
  limits: CollectionLimits,
  { wasCollected = false } = {},
): (machine: Machine) => Reading {
  const readerIn = onceEach((collection: Collection) => compileReader(value, collection, { wasCollected, limits }));
  return (machine) => lasting(readerIn(machine.compiler.collection).read(machine));
}

/** Writers keep a text for each, which for a deep stack is kilobytes. */
const MOST_STACKS_KEPT = 4096;

const stackReadingOf = (frame: RawSnapshot): StackReading => ({ kind: "stack", ...stackOf(frame) });
const stacksOf = onceEachInRuns<ChunkRows, StackCache<StackReading>>(
  () => new StackCache(stackReadingOf, MOST_STACKS_KEPT),
);

export function collectedReader(item: Collected, collection: Collection, members?: ReadonlySet<string>): Reader {
  if (item.kind === "value") return compileReader(item.value, collection, { wasCollected: true, members });
  if (item.kind === "stack") {
    const isRecorded = collection.fields.some(({ kind }) => kind === "stack");
    return {
      read: (machine) =>
        machine.rows && isRecorded
          ? stacksOf(machine.rows).get(machine.rows, machine.row)
          : stackReadingOf(machine.snapshot()),
    };
  }
  const reader = compileReader(item.value, entryCollectionOf(collection), { wasCollected: true, members });
  return {
    read(machine) {
      const entry = machine.entry();
      return entry ? reader.read(entry) : { kind: "missing", why: reasons.beforeRun };
    },
  };
}

/** One for each of the collection's `collected`. */
export const collectedReaders = onceEach((collection: Collection): readonly Reader[] =>
  collection.collected.map((item) => collectedReader(item, collection)),
);

const collectedOf = onceEachInRuns((collection: Collection) => ({
  readers: collectedReaders(collection),
  readings: collection.collected.map(slotFor),
}));

/** All that the tracepoint collected, by name. It lasts until the next snapshot of that tracepoint is read. */
export function readingsAt(machine: Machine): readonly NamedReading[] {
  const { readers, readings } = collectedOf(machine.compiler.collection);
  for (let index = 0; index < readers.length; index++) {
    const reading = readers[index]!.read(machine);
    const slot = readings[index]!;
    if (slot[1] !== reading) slot[1] = reading;
  }
  return readings;
}

/** The same for a frame, to keep. */
export const readingsOf = (frame: RawSnapshot): NamedReading[] => allLasting(readingsAt(new Machine(frame)));
