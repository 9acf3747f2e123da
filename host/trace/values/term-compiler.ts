// Compiles terms to closures that evaluate them against the snapshots of one probe. Which field holds a term, or the
// memory at an address, is found here once. No source text is generated, so what a trace holds stays data.

import { DIVISION_BY_ZERO } from "../../model/arithmetic.js";
import type { Collection, MetadataFields } from "../../model/collection.js";
import { bigintOf, binaryStep, Halves, unaryStep, unsignedOf } from "../../model/halves.js";
import { cached, onceEach } from "../../model/memo.js";
import type { Field, WalkField } from "../../model/probe.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { WORD } from "../../model/record-layout.js";
import { splitOffset, type Term, TermNumbering, type Text } from "../../model/term.js";
import type { Walk } from "../../model/walk.js";
import { Absence, NOT_COLLECTED, reasons, REDACTED } from "./absence.js";
import { BodyLayout, type FieldSlot, type KnownBytes, NONE } from "./body.js";
import type { Machine } from "./machine.js";
import { searchCode } from "./recorded-walks.js";
import { compare, measure, positionOf } from "./text-terms.js";

/** Leaves a term's word in the machine's halves, or else says why there is none. */
export type WordCode = (machine: Machine) => Absence | undefined;

/** Bytes that lie in `source`, and why those after them are not known, if they were wanted. */
export class FoundText {
  source: Uint8Array = new Uint8Array();
  start = 0;
  end = 0;
  rest: Absence | undefined = undefined;

  set(source: Uint8Array, start: number, end: number, rest: Absence | undefined): this {
    if (source !== this.source) this.source = source;
    this.start = start;
    this.end = end;
    this.rest = rest;
    return this;
  }

  take({ bytes, rest }: KnownBytes): this {
    return this.set(bytes, 0, bytes.length, rest);
  }

  fail(absence: Absence): this {
    return this.set(this.source, 0, 0, absence);
  }
}

/** Finds up to `size` bytes. The answer lasts until the next call. */
export type TextCode = (machine: Machine, size: number) => FoundText;

/** Bytes are at `at` in any body that has `wholeStatus` at `status`, or in every body where that is NONE. */
export type FixedPlace = readonly [at: number, status: number, wholeStatus: number];

/** Bytes at a fixed place within one field. */
export class FieldPart {
  /** Where they are in a body that has the field whole, and the field's status then. NONE for a field in the tail. */
  readonly #at: number = NONE;
  readonly #status: number = NONE;
  readonly #wholeStatus: number = 0;

  constructor(
    readonly slot: FieldSlot,
    readonly offset: number,
    readonly size: number,
  ) {
    this.#at = slot.data === NONE ? NONE : (slot.data + offset) | 0;
    this.#status = slot.status | 0;
    this.#wholeStatus = slot.isWord ? 0 : slot.size | 0;
  }

  /** Where they are in the machine's bytes, which have a whole word there. Else NONE: the term must be worked out. */
  find(machine: Machine): number {
    const { start } = machine;
    const status = this.#status;
    const isWhole = status === NONE || machine.view.getInt32(start + status, true) === this.#wholeStatus;
    const at = isWhole && this.#at !== NONE ? start + this.#at : this.#search(machine);
    return at <= machine.lastWord && !machine.hasOwnState ? at : NONE;
  }

  /** For a loop that copies a whole column. Undefined for a field in the tail. */
  get fixedPlace(): FixedPlace | undefined {
    return this.#at === NONE ? undefined : [this.#at, this.#status, this.#wholeStatus];
  }

  #search(machine: Machine): number {
    const { slot, offset, size } = this;
    return machine.unmaskedLengthOf(slot) < offset + size ? NONE : machine.startOf(slot) + offset;
  }
}

type Heading = Pick<RawSnapshot, "number" | "time" | "pid" | "probe" | "position">;

/** The variables, most of them GDB's, that describe the snapshot itself. They are -1 where none is selected. */
export const FRAME_VARIABLES = new Map<string, (frame: Heading) => number | undefined>([
  ["trace_frame", (frame) => frame.number],
  ["tracepoint", (frame) => frame.probe.tracepoint],
  ["tpnum", (frame) => frame.probe.tracepoint],
  ["trace_line", (frame) => frame.position.line],
  ["trace_time", (frame) => frame.time],
  ["pid", (frame) => frame.pid],
]);

/** A state variable in a branch is held with the condition of that branch around it. */
export const withoutBranch = (held: Term): Term => (held.op === "select" ? held.then : held);

const BY_ZERO = new Absence(DIVISION_BY_ZERO);
const BEFORE_RUN = new Absence(reasons.beforeRun);
const FAILED_AT_HIT = new Absence(reasons.failedAtHit);

const SEARCH_FAILED = new Absence(reasons.searchFailed);

export interface WalkSlot {
  readonly field: WalkField;
  readonly slot: FieldSlot;
}

/** A memory field, and its address as an offset from some term. */
interface Extent {
  readonly field: Field;
  readonly slot: FieldSlot;
  readonly start: bigint;
}

export class TermCompiler {
  readonly layout: BodyLayout;
  readonly walks: WalkSlot[] = [];
  readonly #numbering = new TermNumbering();
  /** These two are by the number of a term. */
  readonly #heldWords = new Map<number, FieldSlot>();
  readonly #extents = new Map<number, Extent[]>();
  readonly #compiled = new WeakMap<Term, WordCode>();

  constructor(readonly collection: Collection) {
    this.layout = new BodyLayout(collection.fields);
    collection.fields.forEach((field, index) => {
      const slot = this.layout.slots[index]!;
      if ("term" in field) this.#heldWords.set(this.#numbering.of(withoutBranch(field.term)), slot);
      if (field.kind === "walk") this.walks.push({ field, slot });
      if (!("address" in field)) return;
      const { address } = field;
      // In a trace from GDB, zero stands for an address that only a snapshot knows.
      if (address.op === "constant" && address.value === 0n) return;
      // A field that is read only under a guard has the guarded address wherever it has any.
      const isGuarded = address.op === "select" && address.otherwise.op === "missing";
      for (const { base, offset } of (isGuarded ? [address, address.then] : [address]).map(splitOffset))
        cached(this.#extents, this.#numberOfBase(base), () => []).push({ field, slot, start: offset });
    });
  }

  /** Undefined unless the probe has that field, and it gives a word. */
  metadataSlot(name: keyof MetadataFields): FieldSlot | undefined {
    const slot = this.layout.slots[this.collection.metadata?.[name] ?? NONE];
    return slot?.isWord ? slot : undefined;
  }

  word(term: Term): WordCode {
    let code = this.#compiled.get(term);
    if (!code) this.#compiled.set(term, (code = this.#compile(term)));
    return code;
  }

  /** Where a snapshot usually holds a term's word as it is. */
  partOf(term: Term): FieldPart | undefined {
    if (term.op === "load") return this.#partAt(term.address, term.size);
    const slot = COMPUTED.has(term.op) || this.collection.masksWords ? undefined : this.heldSlotOf(term);
    return slot && new FieldPart(slot, 0, WORD);
  }

  heldSlotOf(term: Term): FieldSlot | undefined {
    return this.#heldWords.get(this.#numbering.of(term));
  }

  /** Where `terminated`, a zero byte ends the text, and is left out. */
  text(address: Term, terminated: boolean): TextCode {
    const found = new FoundText();
    const addressCode = this.word(address);
    const search: TextCode = (machine, size) => {
      const absence = addressCode(machine);
      if (absence) return found.fail(absence);
      if (!machine.hasOwnState) return found.take(machine.textAt(machine, size, terminated));
      return found.take(machine.memory.text(bigintOf(machine.low, machine.high), size, terminated));
    };
    const part = this.#partAt(address, 1, ({ kind }) => terminated && kind === "text") ?? this.#partAt(address, 1);
    if (!part) return search;
    const { slot, offset } = part;
    return (machine, size) => {
      const length = Math.min(machine.unmaskedLengthOf(slot) - offset, size);
      if (length < 0 || machine.hasOwnState) return search(machine, size);
      const { bytes } = machine;
      const start = machine.startOf(slot) + offset;
      const limit = start + length;
      const end = terminated ? machine.zeroFrom(start, limit) : limit;
      return end < limit || length === size ? found.set(bytes, start, end, undefined) : search(machine, size);
    };
  }

  /** The fields that take this walk with just these terms as its arguments. */
  walksOf({ name }: Walk, given: readonly Term[]): WalkSlot[] {
    const keyOf = (terms: readonly Term[]): string => terms.map((term) => this.#numbering.of(term)).join();
    return this.walks.filter(({ field }) => field.walker.walk.name === name && keyOf(field.arguments) === keyOf(given));
  }

  #numberOfBase(base: Term | undefined): number {
    return base ? this.#numbering.of(base) : NONE;
  }

  #partAt(address: Term, size: number, isWanted: (field: Field) => boolean = () => true): FieldPart | undefined {
    const { base, offset } = splitOffset(address);
    for (const { field, slot, start } of this.#extents.get(this.#numberOfBase(base)) ?? []) {
      const within = Number(offset - start);
      if (within >= 0 && within + size <= slot.size && isWanted(field)) return new FieldPart(slot, within | 0, size);
    }
    return undefined;
  }

  #compile(term: Term): WordCode {
    switch (term.op) {
      case "constant": {
        const word = new Halves();
        word.setBigint(term.value);
        const { low, high } = word;
        return (machine) => void machine.set(low, high);
      }
      case "missing": {
        const absence = new Absence(term.why);
        return () => absence;
      }
      case "load":
        return this.#load(term);
      case "unary": {
        const [operand, step] = [this.word(term.operand), unaryStep(term.operator)];
        return (machine) => operand(machine) ?? void step(machine);
      }
      case "binary": {
        const [left, right, step] = [this.word(term.left), this.word(term.right), binaryStep(term.operator)];
        return (machine) => {
          const absence = left(machine);
          const { low, high } = machine;
          return absence ?? right(machine) ?? (step(machine, low, high) ? undefined : BY_ZERO);
        };
      }
      case "select": {
        const [condition, then, otherwise] = [
          this.word(term.condition),
          this.word(term.then),
          this.word(term.otherwise),
        ];
        return (machine) => condition(machine) ?? (machine.isZero ? otherwise(machine) : then(machine));
      }
      case "local": {
        const recorded = this.#recorded(term) ?? this.#unrecorded(term);
        return (machine) => {
          const own = machine.local(term.offset);
          return own === undefined ? recorded(machine) : void machine.setBigint(own);
        };
      }
      default:
        return this.#recorded(term) ?? this.#unrecorded(term);
    }
  }

  #load(term: Extract<Term, { op: "load" }>): WordCode {
    const { size } = term;
    const [part, address] = [this.partOf(term), this.word(term.address)];
    return (machine) => {
      const at = part ? part.find(machine) : NONE;
      if (at !== NONE) return void machine.load(machine.view, at, size);
      const absence = address(machine);
      if (absence || !machine.hasOwnState) return absence ?? machine.loadFromAddress(size);
      const word = machine.memory.word(bigintOf(machine.low, machine.high), size);
      return word instanceof Absence ? word : void machine.setBigint(word);
    };
  }

  #recorded(term: Term): WordCode | undefined {
    const slot = this.heldSlotOf(term);
    if (!slot) return undefined;
    const duration = this.metadataSlot("duration");
    const isOfEntry = term.op === "atEntry" || term.op === "call";
    return (machine) => {
      if (machine.lengthOf(slot) !== NONE) return void machine.load(machine.view, machine.startOf(slot), WORD);
      if (machine.hasMasks(slot)) return REDACTED;
      if (term.op === "search") return SEARCH_FAILED;
      return isOfEntry && (!duration || machine.lengthOf(duration) === NONE) ? BEFORE_RUN : FAILED_AT_HIT;
    };
  }

  #unrecorded(term: Term): WordCode {
    if (term.op === "search") return searchCode(this, term);
    if (term.op === "variable") {
      return (machine) => {
        const word = machine.search?.variables[term.index];
        return word === undefined ? NOT_COLLECTED : void machine.setBigint(word);
      };
    }
    if (term.op === "compareText") {
      const [left, right] = [this.#operand(term.left), this.#operand(term.right)];
      return (machine) => compare(machine, left(machine), right(machine), term.ignoresCase);
    }
    if (term.op === "textLength") {
      const text = this.#operand(term.text);
      return (machine) => measure(machine, text(machine));
    }
    if (term.op === "searchText") return this.#search(term);
    if (term.op === "snapshotTime")
      return (machine) => (machine.hasSnapshot ? void machine.setNumber(machine.time) : NOT_COLLECTED);
    if (term.op === "atEntry") {
      return (machine) => {
        const entry = machine.entry();
        if (!entry) return NOT_COLLECTED;
        return entry.compiler.word(term.value)(entry) ?? void machine.set(entry.low, entry.high);
      };
    }
    if (term.op === "threadId")
      return (machine) => (machine.hasSnapshot ? void machine.setNumber(machine.tid) : NOT_COLLECTED);
    const ofFrame = term.op === "state" ? FRAME_VARIABLES.get(term.name) : undefined;
    if (!ofFrame) return () => NOT_COLLECTED;
    return (machine) => void machine.setNumber((machine.hasSnapshot ? ofFrame(machine) : undefined) ?? -1);
  }

  #search({ search, text, part }: Extract<Term, { op: "searchText" }>): WordCode {
    const [whole, wanted] = [this.#operand(text), this.#operand(part)];
    const address = search === "address" && text.kind === "memory" ? this.word(text.address) : undefined;
    return (machine) => {
      const position = positionOf(search, whole(machine), wanted(machine));
      if (position instanceof Absence) return position;
      if (!address || position < 0) return void machine.setNumber(Number(position >= 0));
      return address(machine) ?? void machine.setBigint(bigintOf(machine.low, machine.high) + BigInt(position));
    };
  }

  #operand(text: Text): (machine: Machine) => FoundText {
    const fixed = new FoundText();
    if (text.kind === "literal") {
      const { bytes } = text;
      const length = text.length && this.word(text.length);
      if (!length) return (fixed.take({ bytes, rest: undefined }), () => fixed);
      return (machine) => {
        const absence = length(machine);
        return absence
          ? fixed.fail(absence)
          : fixed.set(bytes, 0, Math.min(machine.low >>> 0, bytes.length), undefined);
      };
    }
    const [address, length] = [this.word(text.address), this.word(text.length)];
    const find = this.text(text.address, text.terminated);
    return (machine) => {
      const absence = length(machine);
      return absence ? fixed.fail(address(machine) ?? absence) : find(machine, unsignedOf(machine.low, machine.high));
    };
  }
}

/** These are worked out from their operands, even where a field holds them. */
const COMPUTED = new Set<Term["op"]>(["constant", "missing", "unary", "binary", "select"]);

export const compilerOf = onceEach((collection: Collection) => new TermCompiler(collection));
