// Masks the secrets of one snapshot where its body lies, as model/record-layout.ts describes. A secret goes with every other
// field that holds its address, every copy of its bytes, and every field that was read or worked out by way of it.

import { roundUp } from "../../model/address.js";
import { unsignedOf } from "../../model/halves.js";
import { onceEach } from "../../model/memo.js";
import { type Field, type ItemProgram, termsOf } from "../../model/probe.js";
import { HALF_WORD, MASKED_WORD, STATUS_FAILED, STATUS_MASKED, WORD } from "../../model/record-layout.js";
import { operands, subterms, type Term } from "../../model/term.js";
import { REDACTED } from "../values/absence.js";
import { type FieldSlot, NONE } from "../values/body.js";
import { Machine } from "../values/machine.js";
import type { TermCompiler, WordCode } from "../values/term-compiler.js";
import type { Findings } from "./finders.js";
import type { Setting } from "./signs.js";
import { isDistinctive, SHORTEST_DISTINCTIVE } from "./texts.js";

/** A snapshot's own body, or one within it: an item, or what a return kept of its entry. */
export interface Part {
  readonly machine: Machine;
  readonly program: ItemProgram | undefined;
  /** By field. */
  readonly within: readonly (readonly Part[] | undefined)[];
  /** The fields without which no reader could take the record apart. */
  readonly spared: readonly number[];
}

/** The bytes of one field of memory, from `start` to `end` in its machine's. */
export interface Piece {
  readonly machine: Machine;
  readonly slot: FieldSlot;
  readonly kind: Field["kind"];
  readonly address: number;
  readonly start: number;
  readonly end: number;
}

/** Anything shorter would be found by chance. */
const SHORTEST_COPY = 4;
const LEAST_SIGNIFICANT_BYTES = 2;
const BYTE_VALUES = 256;

const metadataOf = onceEach(({ collection }: TermCompiler) => Object.values(collection.metadata ?? {}) as number[]);

/** In the item of a dynamic value, these tell its type. Other values of that type have the same. */
const typeFieldsOf = onceEach(({ fields }: ItemProgram): number[] => {
  const isOfValue = (term: Term): boolean => term.op === "variable" && term.index > 0;
  return fields.flatMap((field, index) => ([...subterms(termsOf(field))].some(isOfValue) ? [] : index));
});

function placedLike({ compiler, bytes, start, end }: Machine): Machine {
  const machine = new Machine(undefined);
  machine.compiler = compiler;
  machine.place(compiler.layout, bytes, start, end);
  return machine;
}

function partAt(machine: Machine, program: ItemProgram | undefined, spared: readonly number[]): Part {
  const { walks, layout, collection } = machine.compiler;
  const within: Part[][] = [];
  for (const walk of walks) {
    const items: Part[] = (within[layout.slots.indexOf(walk.slot)] = []);
    const isDynamic = walk.field.walker.cases !== undefined;
    machine.visitItems(
      walk,
      (item, its) => void items.push(partAt(placedLike(item), its, isDynamic ? typeFieldsOf(its) : [])),
    );
  }
  const entry = machine.entry();
  if (collection.entry) within[collection.entry.index] = entry ? [partAt(placedLike(entry), undefined, [])] : [];
  return { machine, program, within, spared };
}

// Fields are short, so a loop here takes less time than making a view for one of Buffer's methods.

/** Or else `end`. */
function indexOfByte(bytes: Uint8Array, start: number, end: number, byte: number): number {
  while (start < end && bytes[start] !== byte) start++;
  return start;
}

/** Where the bytes first have those of `sought`, or else NONE. */
function indexOfBytes(
  bytes: Uint8Array,
  start: number,
  end: number,
  sought: Uint8Array,
  from = 0,
  to = sought.length,
): number {
  const size = to - from;
  for (let at = start; at + size <= end; at++) {
    let same = 0;
    while (same < size && bytes[at + same] === sought[from + same]) same++;
    if (same === size) return at;
  }
  return NONE;
}

/** How much to seek of a secret's bytes: a text without what follows its end, or a number that is not small. */
function soughtSize(bytes: Buffer, start: number, end: number): number {
  const [size, length] = [end - start, indexOfByte(bytes, start, end, 0) - start];
  let alike = 1;
  while (alike < size && bytes[start + alike] === bytes[start]) alike++;
  if (size < SHORTEST_COPY || alike === size) return 0;
  if (length >= SHORTEST_COPY) return length;
  return size > WORD ? size : length >= LEAST_SIGNIFICANT_BYTES ? SHORTEST_COPY : 0;
}

/** The highest byte that the rest of a field lacks. Where it has them all, the rarest, whose bytes are then lost too. */
function fillerFor({ machine: { bytes }, start, end }: Piece, from: number, to: number): number {
  for (let byte = BYTE_VALUES - 1; byte > 0; byte--)
    if (indexOfByte(bytes, start, from, byte) === from && indexOfByte(bytes, to, end, byte) === end) return byte;
  const counts = new Uint32Array(BYTE_VALUES);
  for (let at = start; at < end; at++) counts[bytes[at]!]!++;
  return counts.indexOf(Math.min(...counts));
}

function overwrite(piece: Piece, from: number, to: number): void {
  const { machine, slot } = piece;
  if (!machine.hasMasks(slot)) {
    const status = machine.start + slot.status;
    machine.view.setInt32(status, machine.view.getInt32(status, true) | STATUS_MASKED, true);
    machine.view.setInt32(status + HALF_WORD, fillerFor(piece, from, to), true);
  }
  fill(machine.bytes, from, to, machine.fillerOf(slot));
}

function fill(bytes: Uint8Array, from: number, to: number, byte: number): void {
  for (let at = from; at < to; at++) bytes[at] = byte;
}

/** By field: the terms that it was read or worked out by. */
const inputsOf = onceEach((compiler: TermCompiler): WordCode[][] =>
  compiler.collection.fields.map((field) =>
    ("term" in field ? operands(field.term) : termsOf(field)).map((term) => compiler.word(term)),
  ),
);

export class SnapshotMasks implements Findings {
  readonly parts: Part[] = [];
  readonly pieces: Piece[] = [];
  /** Whether any field has been masked that was whole before. */
  hasMasked = false;
  readonly #bytes: Buffer;
  /** These two are found, and yet to be masked, since finders need the bytes as they were. Ranges are addresses and sizes in turn. */
  #ranges: number[] = [];
  #words: (readonly [machine: Machine, slot: FieldSlot])[] = [];
  /** Where the secrets are whose copies have been sought. */
  readonly #sought: number[] = [];
  #wholeFields: Set<number> | undefined;

  /**
   * A word has no status, so it is masked only where readers look for that. Unless it `seeksCommon` ones too, only the copies
   * of a distinctive secret go with it.
   */
  constructor(
    machine: Machine,
    private readonly masksWords: boolean,
    private readonly seeksCommon: boolean,
  ) {
    this.#bytes = machine.bytes;
    this.#add(partAt(machine, undefined, metadataOf(machine.compiler)));
  }

  memory(address: number, size: number, isContent: boolean): void {
    this.#ranges.push(address, size);
    if (!isContent) return;
    for (const piece of this.pieces) {
      const from = piece.start + (address - piece.address);
      if (from >= piece.start && from < piece.end) this.#seek(from, Math.min(from + size, piece.end));
    }
  }

  word(machine: Machine, slot: FieldSlot, isContent: boolean): void {
    if (machine.lengthOf(slot) === NONE) return;
    this.#words.push([machine, slot]);
    if (isContent) this.#seek(machine.startOf(slot), machine.startOf(slot) + WORD);
  }

  /** A stretch of a piece that looks like a secret. */
  text({ address, start }: Piece, from: number, to: number): void {
    this.memory(address + from, to - from, isDistinctive(this.#bytes, start + from, start + to));
  }

  setting({ bytes, secretSize }: Setting): void {
    this.#findInMemory(bytes, 0, bytes.length, secretSize);
  }

  /** Wherever the snapshot has these bytes, or a word has `shortestPart` of them or more. No 32-bit number has the default. */
  copiesOf(secret: Uint8Array, from = 0, to = secret.length, shortestPart = SHORTEST_DISTINCTIVE): void {
    const bytes = this.#bytes;
    this.#findInMemory(secret, from, to, to - from);
    if (!this.masksWords) return;
    for (const { machine } of this.parts) {
      for (const slot of machine.layout.slots) {
        if (!slot.isWord || machine.lengthOf(slot) === NONE) continue;
        const start = machine.startOf(slot);
        const textEnd = indexOfByte(bytes, start, start + WORD, 0);
        const isPart =
          textEnd - start >= shortestPart && indexOfBytes(secret, from, to, bytes, start, textEnd) !== NONE;
        if (isPart || indexOfBytes(bytes, start, start + WORD, secret, from, to) !== NONE)
          this.#words.push([machine, slot]);
      }
    }
  }

  /** Masks all that was found, and then all that follows from it. */
  apply(): void {
    while (this.#ranges.length + this.#words.length > 0) {
      const [ranges, words] = [this.#ranges, this.#words];
      this.#ranges = [];
      this.#words = [];
      for (let at = 0; at < ranges.length; at += 2) this.#maskRange(ranges[at]!, ranges[at + 1]!);
      for (const [machine, slot] of words) this.#maskWord(machine, slot);
      for (const part of this.parts) this.#findDependents(part);
    }
  }

  /** The buffer is used again and again, so what a hit did not write may be the secret of an earlier one. */
  clearUnwritten(end: number): void {
    const bytes = this.#bytes;
    for (const { machine, within } of this.parts) {
      const { slots } = machine.layout;
      for (let index = 0; index < slots.length; index++) {
        const [slot, inner] = [slots[index]!, within[index]];
        if (slot.status === NONE) continue;
        const [start, held] = [machine.startOf(slot), machine.lengthOf(slot)];
        const length = Math.max(0, held);
        const used = inner ? (inner.at(-1)?.machine.end ?? start) : start + length;
        fill(bytes, used, Math.min(end, start + roundUp(slot.data === NONE ? length : slot.size, WORD)), 0);
        if (held === NONE) fill(bytes, machine.start + slot.offset, machine.start + slot.status, 0);
      }
    }
    fill(bytes, this.parts[0]!.machine.end, end, 0);
  }

  #add(part: Part): void {
    const { machine, within } = part;
    const { fields } = machine.compiler.collection;
    this.parts.push(part);
    for (let index = 0; index < fields.length; index++) {
      const [{ kind }, slot, inner] = [fields[index]!, machine.layout.slots[index]!, within[index]];
      if (inner) inner.forEach((it) => this.#add(it));
      const length = inner || slot.isWord || kind === "stack" ? 0 : machine.lengthOf(slot);
      if (length <= 0) continue;
      machine.load(machine.view, machine.start + slot.offset, WORD);
      const start = machine.startOf(slot);
      this.pieces.push({
        machine,
        slot,
        kind,
        address: unsignedOf(machine.low, machine.high),
        start,
        end: start + length,
      });
    }
  }

  #seek(start: number, end: number): void {
    if (this.#sought.includes(start)) return;
    this.#sought.push(start);
    const size = soughtSize(this.#bytes, start, end);
    if (size > 0 && this.seeksCommon) this.copiesOf(this.#bytes, start, start + size, SHORTEST_COPY);
    else if (isDistinctive(this.#bytes, start, start + size)) this.copiesOf(this.#bytes, start, start + size);
  }

  /** The last `secretSize` bytes of each match are to be masked. */
  #findInMemory(sought: Uint8Array, from: number, to: number, secretSize: number): void {
    const size = to - from;
    for (const { address, start, end } of this.pieces) {
      for (let at = start; (at = indexOfBytes(this.#bytes, at, end, sought, from, to)) !== NONE; at += size)
        this.#ranges.push(address + (at - start) + size - secretSize, secretSize);
    }
  }

  #maskRange(address: number, size: number): void {
    for (const piece of this.pieces) {
      const start = piece.start + (address - piece.address);
      const [from, to] = [Math.max(piece.start, start), Math.min(piece.end, start + size)];
      if (from >= to) continue;
      this.hasMasked ||= !piece.machine.hasMasks(piece.slot);
      overwrite(piece, from, to);
    }
  }

  #maskWord(machine: Machine, slot: FieldSlot): void {
    const { spared } = this.parts.find((part) => part.machine === machine)!;
    if (!this.masksWords || spared.includes(machine.layout.slots.indexOf(slot))) return;
    const { view, start } = machine;
    this.hasMasked = true;
    view.setInt32(start + slot.offset, MASKED_WORD.low, true);
    view.setInt32(start + slot.offset + HALF_WORD, MASKED_WORD.high, true);
    if (slot.status !== NONE) view.setInt32(start + slot.status, STATUS_FAILED | STATUS_MASKED, true);
  }

  /** Such as the text behind a masked pointer, the items of a masked container, and the length of a masked text. */
  #findDependents(part: Part): void {
    const { machine } = part;
    const inputs = inputsOf(machine.compiler);
    for (let index = 0; index < inputs.length; index++)
      if (inputs[index]!.some((code) => code(machine) === REDACTED)) this.#findWhole(part, index);
  }

  #findWhole({ machine, within, spared }: Part, index: number): void {
    const slot = machine.layout.slots[index]!;
    const offset = machine.start + slot.offset;
    if ((this.#wholeFields ??= new Set()).has(offset) || spared.includes(index)) return;
    this.#wholeFields.add(offset);
    if (slot.isWord) return this.word(machine, slot, false);
    for (const inner of within[index] ?? []) inner.machine.layout.slots.forEach((_, at) => this.#findWhole(inner, at));
    const piece = this.pieces.find((it) => it.machine === machine && it.slot === slot);
    if (piece) this.memory(piece.address, piece.end - piece.start, piece.kind !== "block");
    // The address of `table[pin]` tells the pin.
    if (machine.layout.memorySlots.includes(slot)) fill(machine.bytes, offset, offset + WORD, 0);
  }
}
