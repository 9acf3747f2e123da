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
import type { TermCompiler } from "../values/term-compiler.js";
import type { Findings } from "./finders.js";

/** A snapshot's own body, or one within it: an item, or what a return kept of its entry. */
export interface Part {
  readonly machine: Machine;
  readonly program: ItemProgram | undefined;
  /** By field. */
  readonly within: readonly (readonly Part[] | undefined)[];
  /** The fields without which no reader could take the record apart. */
  readonly spared: readonly number[];
}

/** The bytes of one field of memory. */
export interface Piece {
  readonly machine: Machine;
  readonly slot: FieldSlot;
  readonly kind: Field["kind"];
  readonly address: number;
  readonly bytes: Buffer;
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

/** What to seek of a secret's bytes: a text without what follows its end, or a number that is not small. */
function soughtOf(bytes: Buffer): Buffer | undefined {
  const zero = bytes.indexOf(0);
  const length = zero < 0 ? bytes.length : zero;
  const isNumber = bytes.length <= WORD;
  if (bytes.every((byte) => byte === bytes[0]) || (isNumber && length < LEAST_SIGNIFICANT_BYTES)) return undefined;
  const sought = bytes.subarray(0, length >= SHORTEST_COPY ? length : isNumber ? SHORTEST_COPY : undefined);
  return sought.length >= SHORTEST_COPY ? Buffer.from(sought) : undefined;
}

/** The highest byte that the rest of a field lacks. Where it has them all, the rarest, whose bytes are then lost too. */
function fillerFor(bytes: Buffer, from: number, to: number): number {
  const [before, after] = [bytes.subarray(0, from), bytes.subarray(to)];
  for (let byte = BYTE_VALUES - 1; byte > 0; byte--) if (!before.includes(byte) && !after.includes(byte)) return byte;
  const counts = new Uint32Array(BYTE_VALUES);
  for (const byte of bytes) counts[byte]!++;
  return counts.indexOf(Math.min(...counts));
}

function overwrite({ machine, slot, bytes }: Piece, from: number, to: number): void {
  if (machine.fillerOf(slot) === NONE) {
    const status = machine.start + slot.status;
    machine.view.setInt32(status, machine.view.getInt32(status, true) | STATUS_MASKED, true);
    machine.view.setInt32(status + HALF_WORD, fillerFor(bytes, from, to), true);
  }
  bytes.fill(machine.fillerOf(slot), from, to);
}

const inputsOf = (field: Field): Term[] => ("term" in field ? operands(field.term) : termsOf(field));

export class SnapshotMasks implements Findings {
  readonly parts: Part[] = [];
  readonly pieces: Piece[] = [];
  /** These three are found, and yet to be masked. Finders need the bytes as they were. */
  readonly #ranges: (readonly [address: number, size: number])[] = [];
  readonly #words: (readonly [machine: Machine, slot: FieldSlot])[] = [];
  readonly #copies: Buffer[] = [];
  readonly #wholeFields = new Set<number>();

  /** A word has no status, so it is masked only where readers look for that. */
  constructor(
    machine: Machine,
    private readonly masksWords: boolean,
  ) {
    this.#add(partAt(machine, undefined, metadataOf(machine.compiler)));
  }

  memory(address: number, size: number, isContent: boolean): void {
    this.#ranges.push([address, size]);
    for (const { address: start, bytes } of isContent ? this.pieces : []) {
      const from = address - start;
      if (from >= 0 && from < bytes.length) this.#seek(bytes.subarray(from, from + size));
    }
  }

  word(machine: Machine, slot: FieldSlot, isContent: boolean): void {
    if (machine.lengthOf(slot) === NONE) return;
    this.#words.push([machine, slot]);
    if (isContent) this.#seek(machine.bytes.subarray(machine.startOf(slot), machine.startOf(slot) + WORD));
  }

  /** Wherever the snapshot has these bytes. */
  copiesOf(secret: Buffer): void {
    this.#copies.push(secret);
  }

  /** Masks all that was found, and then all that follows from it. */
  apply(): void {
    while (this.#ranges.length + this.#words.length + this.#copies.length > 0) {
      for (const secret of this.#copies.splice(0)) this.#findCopies(secret);
      for (const [address, size] of this.#ranges.splice(0)) this.#maskRange(address, size);
      for (const [machine, slot] of this.#words.splice(0)) this.#maskWord(machine, slot);
      for (const part of this.parts) this.#findDependents(part);
    }
  }

  /** The buffer is used again and again, so what a hit did not write may be the secret of an earlier one. */
  clearUnwritten(end: number): void {
    const { machine: whole } = this.parts[0]!;
    const clear = (from: number, to: number): void => {
      for (let at = from; at < Math.min(to, end); at++) whole.bytes[at] = 0;
    };
    for (const { machine, within } of this.parts) {
      machine.layout.slots.forEach((slot, index) => {
        if (slot.status === NONE) return;
        const [start, length] = [machine.startOf(slot), Math.max(0, machine.lengthOf(slot))];
        const used = within[index] ? (within[index].at(-1)?.machine.end ?? start) : start + length;
        clear(used, start + roundUp(slot.data === NONE ? length : slot.size, WORD));
        if (machine.lengthOf(slot) === NONE) clear(machine.start + slot.offset, machine.start + slot.status);
      });
    }
    clear(whole.end, end);
  }

  #add(part: Part): void {
    const { machine, within } = part;
    this.parts.push(part);
    machine.compiler.collection.fields.forEach((field, index) => {
      if (within[index]) return within[index].forEach((inner) => this.#add(inner));
      const slot = machine.layout.slots[index]!;
      const length = "address" in field ? machine.lengthOf(slot) : 0;
      if (length <= 0) return;
      machine.load(machine.view, machine.start + slot.offset, WORD);
      const [address, start] = [unsignedOf(machine.low, machine.high), machine.startOf(slot)];
      this.pieces.push({
        machine,
        slot,
        kind: field.kind,
        address,
        bytes: machine.bytes.subarray(start, start + length),
      });
    });
  }

  #seek(bytes: Buffer): void {
    const sought = soughtOf(bytes);
    if (sought && !this.#copies.some((it) => it.equals(sought))) this.#copies.push(sought);
  }

  #findCopies(secret: Buffer): void {
    for (const { address, bytes } of this.pieces) {
      for (let at = bytes.indexOf(secret); at >= 0; at = bytes.indexOf(secret, at + secret.length))
        this.#ranges.push([address + at, secret.length]);
    }
    for (const { machine } of this.masksWords ? this.parts : []) {
      for (const slot of machine.layout.slots) {
        if (!slot.isWord || machine.lengthOf(slot) === NONE) continue;
        const word = machine.bytes.subarray(machine.startOf(slot), machine.startOf(slot) + WORD);
        const text = word.subarray(0, word.includes(0) ? word.indexOf(0) : WORD);
        if (word.includes(secret) || (text.length >= SHORTEST_COPY && secret.includes(text)))
          this.#words.push([machine, slot]);
      }
    }
  }

  #maskRange(address: number, size: number): void {
    for (const piece of this.pieces) {
      const [from, to] = [
        Math.max(0, address - piece.address),
        Math.min(piece.bytes.length, address + size - piece.address),
      ];
      if (from < to) overwrite(piece, from, to);
    }
  }

  #maskWord(machine: Machine, slot: FieldSlot): void {
    const { spared } = this.parts.find((part) => part.machine === machine)!;
    if (!this.masksWords || spared.includes(machine.layout.slots.indexOf(slot))) return;
    const { view, start } = machine;
    view.setInt32(start + slot.offset, MASKED_WORD.low, true);
    view.setInt32(start + slot.offset + HALF_WORD, MASKED_WORD.high, true);
    if (slot.status !== NONE) view.setInt32(start + slot.status, STATUS_FAILED | STATUS_MASKED, true);
  }

  /** Such as the text behind a masked pointer, the items of a masked container, and the length of a masked text. */
  #findDependents(part: Part): void {
    const { machine } = part;
    const { compiler } = machine;
    compiler.collection.fields.forEach((field, index) => {
      if (inputsOf(field).some((term) => compiler.word(term)(machine) === REDACTED)) this.#findWhole(part, index);
    });
  }

  #findWhole({ machine, within, spared }: Part, index: number): void {
    const slot = machine.layout.slots[index]!;
    const offset = machine.start + slot.offset;
    if (this.#wholeFields.has(offset) || spared.includes(index)) return;
    this.#wholeFields.add(offset);
    if (slot.isWord) return this.word(machine, slot, false);
    for (const inner of within[index] ?? []) inner.machine.layout.slots.forEach((_, at) => this.#findWhole(inner, at));
    const piece = this.pieces.find((it) => it.machine === machine && it.slot === slot);
    if (piece) this.memory(piece.address, piece.bytes.length, piece.kind !== "block");
    // The address of `table[pin]` tells the pin.
    if (machine.layout.memorySlots.includes(slot)) machine.bytes.fill(0, offset, offset + WORD);
  }
}
