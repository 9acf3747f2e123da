// Compiles a value to a reader for the snapshots of one probe. Each shape has a class of reader, which owns the reading
// that it fills at every hit. To add a shape, write its class and name it in `shapeReader`.

import { elementAt } from "../../compile/expression/layout.js";
import { slice, wordAt } from "../../compile/expression/places.js";
import {
  isContainer,
  MAX_CONTAINER_DEPTH,
  type SequenceShape,
  type Shape,
  shapeOf,
  type TextShape,
} from "../../compile/expression/shape.js";
import { VOID_POINTER, WORD_BITS } from "../../compile/expression/types.js";
import { elementsWalk } from "../../compile/expression/walks.js";
import type { Collected, Collection, CollectionLimits, Label } from "../../model/collection.js";
import { bigintOf, unsignedOf } from "../../model/halves.js";
import { onceEach, onceEachInRuns } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { constant, type Term } from "../../model/term.js";
import type { Place, Value } from "../../model/value.js";
import { StackCache } from "../stack-cache.js";
import type { ChunkRows } from "../unpack.js";
import { Absence, NOT_COLLECTED, reasons, REDACTED } from "./absence.js";
import { NONE } from "./body.js";
import { FieldWords, loadScalar, type PlainValue } from "./field-words.js";
import { entryCollectionOf, Machine } from "./machine.js";
// prettier-ignore
import {
  allLasting, arrayReading, lasting, type NamedReading, type Reading, type RecordOfSlots, recordReading, ScalarReading,
  scalarReading, shorten, type Slot, Spellings, type StackReading, Templates, TextReading,
} from "./reading.js";
import { Context, isGap, Length, MOST_PARTS, type Reader } from "./reader-context.js";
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
import { DynamicReader, FormatReader, ItemsReader, PointerReader, WalkReader } from "./walk-readers.js";
import { asShown } from "./wide-text.js";

export type { Reader };

const BYTE_MASK = 0xff;
const NULL_POINTER = scalarReading(VOID_POINTER, 0n);
const UNSET: Reading = { kind: "missing", why: reasons.notKnown };

const slotFor = ({ name, format }: Label): Slot => [name, UNSET, new Spellings(format)];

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
    loadScalar(reading, machine.view, at);
    return reading;
  }

  plainValue(): PlainValue | undefined {
    return this.#part && { reading: this.#reading, words: [{ scalar: this.#reading, part: this.#part }], parts: 0 };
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

class CodePointerReader implements Reader {
  readonly #code: WordCode;

  constructor(
    context: Context,
    private readonly pointer: WordReader,
    code: Term,
  ) {
    this.#code = context.compiler.word(code);
  }

  read(machine: Machine): Reading {
    const reading = this.pointer.read(machine);
    if (reading.kind !== "scalar") return reading;
    const isKnown = !reading.isZero && !this.#code(machine);
    reading.symbol = isKnown ? machine.symbolAt(unsignedOf(machine.low, machine.high)) : undefined;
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

/** For a text that is masked, perhaps only in part. */
function starred(compiler: TermCompiler, address: Term, terminated: boolean): TextCode {
  const [code, found] = [compiler.word(address), new FoundText()];
  return (machine, size) => {
    const absence = code(machine);
    if (absence) return found.fail(absence);
    return found.take(machine.starredText(bigintOf(machine.low, machine.high), size, terminated));
  };
}

class TextReader implements Reader {
  readonly #reading = new TextReading(new Uint8Array());
  readonly #pointer: WordCode | undefined;
  readonly #length: Length;
  readonly #limit: number;
  readonly #find: TextCode;
  readonly #findMasked: TextCode;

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
    this.#findMasked = place.kind === "memory" ? starred(compiler, place.address, terminated) : this.#find;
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
    const found = this.#find(machine, size);
    const { source, start, end, rest } = found.rest === REDACTED ? this.#findMasked(machine, size) : found;
    if (rest && start === end) {
      // As a value the address would pass for the text, so it goes in the reason.
      const isAddressOnly = rest === NOT_COLLECTED && hasAddress;
      return this.context.absent(rest, isAddressOnly ? reasons.textNotCollected(bigintOf(low, high)) : rest.why);
    }
    if (source !== reading.source) {
      reading.source = source;
      reading.view = source === machine.bytes ? machine.view : undefined;
    }
    reading.start = start;
    reading.end = Math.min(end, start + limit);
    reading.cut = rest !== undefined || end - start > limit;
    return reading;
  }
}

const EMPTY_TEXT = new TextReading(new Uint8Array());

// Parts that are all missing make one missing value, which is easier to read than a struct of nulls.

class SequenceReader implements Reader {
  readonly #reading = arrayReading();
  readonly #length: Length;
  /** Each is compiled when a hit first has that element. */
  readonly #elements: Reader[] = [];
  /** The first elements, as far as they are plain. */
  readonly #plain = new FieldWords();
  /** Where the elements lead to more memory, the probe took a walk over them. */
  readonly #walk: WalkReader | undefined;

  constructor(
    private readonly context: Context,
    private readonly shape: SequenceShape,
    private readonly depth: number,
  ) {
    this.#length = new Length(context.compiler, shape.length);
    const call = context.compiler.walks.length > 0 ? elementsWalk(shape) : undefined;
    this.#walk = call && new WalkReader(context, call);
  }

  read(machine: Machine): Reading {
    const { context } = this;
    const absence = this.#length.evaluate(machine);
    if (absence) return context.absent(absence);
    const reading = this.#reading;
    const { items } = reading;
    const length = this.#length.atMost(this.shape.limit + 1);
    const walked = this.#walk?.find(machine);
    if (walked && !(walked instanceof Absence)) return this.#walk!.container(walked, false, length);
    const most = Math.min(length, this.shape.limit);
    const plain = this.#plain;
    if (plain.read(machine, most) && context.partsLeft >= most + plain.partsIn(most)) {
      context.partsLeft -= most + plain.partsIn(most);
      for (let index = 0; index < most; index++)
        if (index >= items.length || items[index] !== plain.readings[index]) items[index] = plain.readings[index]!;
      shorten(items, most);
      reading.cut = most < length;
      return reading;
    }
    return this.#readEach(machine, most, length);
  }

  plainValue(): PlainValue | undefined {
    const { readings, words } = this.#plain;
    const length = this.#length.atMost(this.shape.limit + 1);
    const count = Math.min(length, this.shape.limit);
    if (!this.#length.isConstant || this.#walk || count === 0 || count !== readings.length) return undefined;
    return { reading: arrayReading(readings, count < length), words, parts: count + this.#plain.partsIn(count) };
  }

  #readEach(machine: Machine, most: number, length: number): Reading {
    const { context } = this;
    const reading = this.#reading;
    const { items } = reading;
    let count = 0;
    let hasValue = false;
    for (; count < most && context.partsLeft-- > 0; count++) {
      const { gaps } = context;
      const item = count < this.#elements.length ? this.#elements[count]!.read(machine) : this.#readNew(machine, count);
      if (count > 0 && context.gaps > gaps) {
        // The probe's budget ended here.
        context.gaps = gaps;
        break;
      }
      if (items[count] !== item) items[count] = item;
      hasValue ||= item.kind !== "missing";
    }
    shorten(items, count);
    reading.cut = count < length;
    return hasValue || count === 0 ? reading : items[0]!;
  }

  #readNew(machine: Machine, index: number): Reading {
    const reader = this.context.readerOf(elementAt(this.shape, constant(index)), this.depth);
    this.#elements.push(reader);
    const reading = reader.read(machine);
    if (this.#plain.readings.length === index) this.#plain.add(reader.plainValue?.());
    return reading;
  }
}

class RecordReader implements Reader {
  readonly #reading: RecordOfSlots;
  readonly #readers: readonly Reader[];
  /** The plain members, which are found after the first reading. */
  #plain: FieldWords | undefined = undefined;
  /** Those members are in `#whole` for good, and the others are read into it by their indexes. */
  readonly #whole: RecordOfSlots;
  readonly #others: number[] = [];

  constructor(
    private readonly context: Context,
    { members }: ShapeOf<"record">,
    depth: number,
  ) {
    this.#reading = recordReading(members.map(slotFor));
    this.#whole = recordReading(this.#reading.members.map((slot) => [...slot]));
    this.#readers = members.map(({ value }) => context.readerOf(value, depth));
  }

  read(machine: Machine): Reading {
    const { context } = this;
    const readers = this.#readers;
    const plain = this.#plain;
    context.partsLeft -= readers.length;
    const count = plain ? plain.readings.length : 0;
    if (!plain?.read(machine, count) || context.partsLeft < plain.partsIn(count)) return this.#readEach(machine);
    context.partsLeft -= plain.partsIn(count);
    const others = this.#others;
    const { members } = this.#whole;
    let missing = 0;
    for (let at = 0; at < others.length; at++)
      missing += readInto(members[others[at]!]!, readers[others[at]!]!, machine);
    return missing === 0 ? this.#whole : this.#withMissing(members, missing);
  }

  plainValue(): PlainValue | undefined {
    const [plain, { length }] = [this.#plain, this.#readers];
    if (length === 0 || plain?.readings.length !== length) return undefined;
    return { reading: this.#whole, words: plain.words, parts: length + plain.partsIn(length) };
  }

  #readEach(machine: Machine): Reading {
    const readers = this.#readers;
    const { members } = this.#reading;
    let missing = 0;
    for (let index = 0; index < readers.length; index++) missing += readInto(members[index]!, readers[index]!, machine);
    this.#plain ??= this.#findPlain();
    return missing === 0 ? this.#reading : this.#withMissing(members, missing);
  }

  #findPlain(): FieldWords {
    const plain = new FieldWords();
    this.#readers.forEach((reader, index) => {
      const value = reader.plainValue?.();
      if (plain.add(value)) this.#whole.members[index]![1] = value.reading;
      else this.#others.push(index);
    });
    this.#whole.templates = new Templates(this.#others);
    this.#reading.templates = new Templates([...this.#readers.keys()]);
    return plain;
  }

  #withMissing(members: Slot[], missing: number): Reading {
    if (missing === members.length) return members[0]![1];
    const kept = this.context.wasCollected ? members.filter((member) => !isGap(member[1])) : members;
    return recordReading(kept, kept.length < members.length);
  }
}

/** Gives 1 where the value is missing, and else 0. */
function readInto(slot: Slot, reader: Reader, machine: Machine): number {
  const reading = reader.read(machine);
  if (slot[1] !== reading) slot[1] = reading;
  return reading.kind === "missing" ? 1 : 0;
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
      reader: context.readerOf(value, depth),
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

class ChoiceReader implements Reader {
  readonly #condition: WordCode;
  readonly #then: Reader;
  readonly #otherwise: Reader;

  constructor(
    private readonly context: Context,
    { condition, then, otherwise }: ShapeOf<"choice">,
    depth: number,
  ) {
    this.#condition = context.compiler.word(condition);
    this.#then = shapeReader(context, then, depth);
    this.#otherwise = shapeReader(context, otherwise, depth);
  }

  read(machine: Machine): Reading {
    const absence = this.#condition(machine);
    return absence ? this.context.absent(absence) : (machine.isZero ? this.#otherwise : this.#then).read(machine);
  }
}

class FixedReader implements Reader {
  constructor(private readonly reading: Reading) {}

  read(): Reading {
    return this.reading;
  }
}

const TOO_DEEP = new FixedReader({ kind: "missing", why: reasons.tooDeep });

function shapeReader(context: Context, shape: Shape, depth: number): Reader {
  const inner = depth + Number(isContainer(shape));
  switch (shape.kind) {
    case "scalar": {
      const [word] = shape.words;
      if (!word || shape.words.length > 1) return new WideReader(context, shape);
      const reader = new WordReader(context, shape, word);
      return shape.code ? new CodePointerReader(context, reader, shape.code) : reader;
    }
    case "text":
      return new TextReader(context, shape);
    case "sequence":
      return inner > MAX_CONTAINER_DEPTH ? TOO_DEEP : asShown(new SequenceReader(context, shape, inner), shape);
    case "items":
      return inner > MAX_CONTAINER_DEPTH ? TOO_DEEP : new ItemsReader(context, shape);
    case "pointer":
      return new PointerReader(context, shape, depth);
    case "record":
      if (inner > MAX_CONTAINER_DEPTH || (shape.isContainer && context.printedRecordsLeft-- <= 0)) return TOO_DEEP;
      return shape.format === undefined
        ? new RecordReader(context, shape, inner)
        : new FormatReader(new RecordReader(context, shape, inner), shape.format);
    case "dynamic":
      return new DynamicReader(context, shape, depth);
    case "variants":
      return new VariantsReader(context, shape, depth);
    case "choice":
      return new ChoiceReader(context, shape, depth);
    case "null":
      return new FixedReader(shape);
    case "missing":
      return new FixedReader({ kind: "missing", why: shape.why });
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
  const context = new Context(compilerOf(collection), limits, wasCollected, shapeReader);
  const shape = shapeOf(value, limits);
  const isWanted = ({ name }: { name: string }): boolean => members?.has(name) ?? true;
  const wanted =
    shape.kind === "record" && !shape.format ? { ...shape, members: shape.members.filter(isWanted) } : shape;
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
