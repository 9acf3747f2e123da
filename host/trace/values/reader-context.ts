// What the readers of one value's parts share.

import { atMost, type Shape, shapeOf } from "../../compile/expression/shape.js";
import type { CollectionLimits } from "../../model/collection.js";
import { MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import type { Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { type Absence, NOT_COLLECTED } from "./absence.js";
import type { PlainValue } from "./field-words.js";
import type { Machine } from "./machine.js";
import type { Reading } from "./reading.js";
import type { TermCompiler, WordCode } from "./term-compiler.js";

export interface Reader {
  /** The reading lasts until this reader's next, and while the machine's rows hold the same chunk. */
  read(machine: Machine): Reading;
  /** Undefined unless the value is plain. Arrays can tell only once they have been read. */
  plainValue?(): PlainValue | undefined;
}

/** Elements and members. Bit fields and unions let a snapshot hold more of them than bytes. */
export const MOST_PARTS = 4 * MAX_SNAPSHOT_BYTES;
/** Printers that show their own types could otherwise make readers without end. */
const MOST_PRINTED_RECORDS = 1 << 14;

export const isGap = (reading: Reading): boolean => reading.kind === "missing" && reading.cause === NOT_COLLECTED;

export class Context {
  /** How many parts were found not to have been collected, in the reading at hand. */
  gaps = 0;
  /** Garbage can make containers that hold each other, so that a small snapshot shows without end. */
  partsLeft = MOST_PARTS;
  printedRecordsLeft = MOST_PRINTED_RECORDS;

  constructor(
    readonly compiler: TermCompiler,
    readonly limits: CollectionLimits,
    /** The probe set out to collect all of this value, so what it lacks was cut. */
    readonly wasCollected: boolean,
    readonly shapeReader: (context: Context, shape: Shape, depth: number) => Reader,
  ) {}

  /** `depth` is how many containers the value is within. */
  readerOf(value: Value, depth: number): Reader {
    return this.shapeReader(this, shapeOf(value, this.limits), depth);
  }

  absent(cause: Absence, why = cause.why): Reading {
    if (cause === NOT_COLLECTED) this.gaps++;
    return { kind: "missing", why, cause };
  }
}

/** No limit comes near this, and V8 does not box it. */
const LONGEST = 2 ** 30;

/** Gives a length. Most are constants, which need no work at a hit. */
export class Length {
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

  get isConstant(): boolean {
    return !this.#code;
  }

  atMost(limit: number): number {
    return Math.min(this.#value, limit);
  }
}
