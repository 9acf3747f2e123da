// A snapshot is a partial machine: some registers and some memory. This is the one evaluator of terms against it.

import { BYTE_BITS, WORD_BITS } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import { applyBinary, applyUnary, DIVISION_BY_ZERO } from "../../model/arithmetic.js";
import type { Collection } from "../../model/collection.js";
import { onceEach } from "../../model/memo.js";
import type { Capture, Field } from "../../model/probe.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { type Term, TermNumbering, type Text } from "../../model/term.js";

/** Why a value is missing. */
export const reasons = {
  notCollected: "not collected",
  textNotCollected: (address: bigint): string => `text at ${hex(address)} not collected`,
  notKnown: "not known",
  stackAsOperand: "a stack can only be shown as it is",
  unreadable: (address: bigint): string => `unreadable at ${hex(address)}`,
  beforeRun: "its value at the function's entry was not seen, as when the call began before the run",
  failedAtHit: "it could not be worked out at the hit",
  unknownVariant: "its tag matches no variant",
  tooDeep: "containers are not followed this deep",
};

/** In place of something that a snapshot cannot give. */
export class Absence {
  constructor(
    readonly why: string,
    readonly unreadableAt?: bigint,
  ) {}
}

export const NOT_COLLECTED = new Absence(reasons.notCollected);
const unreadableAt = (address: bigint): Absence => new Absence(reasons.unreadable(address), address);

/** The bytes that are known, and why those after them are not, if they were wanted. */
export interface KnownBytes {
  readonly bytes: Uint8Array;
  readonly rest?: Absence;
}

/** Up to this many bytes fit a number, and bigints are slow. */
const NUMBER_BYTES = 4;

export function littleEndian(bytes: Uint8Array, start: number, size: number): bigint {
  if (size > NUMBER_BYTES) {
    const high = littleEndian(bytes, start + NUMBER_BYTES, size - NUMBER_BYTES);
    return littleEndian(bytes, start, NUMBER_BYTES) | (high << BigInt(NUMBER_BYTES * BYTE_BITS));
  }
  let value = 0;
  for (let index = start + size - 1; index >= start; index--) value = (value << BYTE_BITS) | (bytes[index] ?? 0);
  return BigInt(value >>> 0);
}

export interface Memory {
  word(address: bigint, size: number): bigint | Absence;
  /** Up to `size` bytes. Where `terminated`, a zero byte ends them, and is left out. */
  text(address: bigint, size: number, terminated: boolean): KnownBytes;
}

/** The memory of one snapshot. Where captures overlap the first counts, as it does for the probe itself. */
class CapturedMemory implements Memory {
  constructor(
    private readonly captures: readonly Capture[],
    private readonly fields: readonly Field[],
  ) {}

  word(address: bigint, size: number): bigint | Absence {
    for (const capture of this.captures) {
      if (capture.kind !== "memory" || address < capture.address) continue;
      const offset = Number(address - capture.address);
      if (offset + size <= capture.bytes.length) return littleEndian(capture.bytes, offset, size);
    }
    const { bytes, rest } = this.text(address, size, false);
    return rest ?? littleEndian(bytes, 0, size);
  }

  text(address: bigint, size: number, terminated: boolean): KnownBytes {
    const parts: Uint8Array[] = [];
    const joined = (): Uint8Array => (parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts));
    for (let done = 0; done < size;) {
      const next = address + BigInt(done);
      const part = this.#longestFrom(next, size - done);
      if (!part) return { bytes: joined(), rest: this.#whyNot(next) };
      const end = terminated ? part.indexOf(0) : -1;
      parts.push(end < 0 ? part : part.subarray(0, end));
      if (end >= 0) break;
      done += part.length;
    }
    return { bytes: joined() };
  }

  #longestFrom(address: bigint, size: number): Uint8Array | undefined {
    let longest: Uint8Array | undefined;
    for (const capture of this.captures) {
      if (capture.kind !== "memory" || address < capture.address) continue;
      const offset = Number(address - capture.address);
      const length = Math.min(size, capture.bytes.length - offset);
      if (length > (longest?.length ?? 0)) longest = capture.bytes.subarray(offset, offset + length);
    }
    return longest;
  }

  #whyNot(address: bigint): Absence {
    for (const [index, capture] of this.captures.entries()) {
      if (capture.kind !== "memory" || !capture.faulted) continue;
      const field = this.fields[index];
      const wanted = field?.kind === "block" ? field.size : field?.kind === "span" ? field.limit : 0;
      const offset = Number(BigInt.asUintN(WORD_BITS, address - capture.address));
      const { length } = capture.bytes;
      if (offset === length || (offset > length && offset < wanted)) {
        return unreadableAt(capture.address + BigInt(length));
      }
    }
    return NOT_COLLECTED;
  }
}

/** The variables, most of them GDB's, that describe the snapshot itself. They are -1 where none is selected. */
export const FRAME_VARIABLES = new Map<string, (frame: RawSnapshot) => number | undefined>([
  ["trace_frame", (frame) => frame.number],
  ["tracepoint", (frame) => frame.probe.tracepoint],
  ["tpnum", (frame) => frame.probe.tracepoint],
  ["trace_line", (frame) => frame.position.line],
  ["trace_time", (frame) => frame.time],
  ["pid", (frame) => frame.pid],
]);

const word = (value: number): bigint => BigInt.asUintN(WORD_BITS, BigInt(value));

/** A state variable in a branch is held with the condition of that branch around it. */
export const withoutBranch = (held: Term): Term => (held.op === "select" ? held.then : held);

/** Gives the index of the field that holds a term. */
const fieldFinderOf = onceEach(({ fields }: Collection) => {
  const numbering = new TermNumbering();
  const indexes = new Map<number, number>();
  fields.forEach((field, index) => {
    if (field.kind !== "word" && field.kind !== "result") return;
    indexes.set(numbering.of(withoutBranch(field.term)), index);
  });
  return (term: Term) => indexes.get(numbering.of(term));
});

export class Machine {
  readonly memory: Memory;
  protected readonly captured: Memory;
  readonly #fieldOf: ((term: Term) => number | undefined) | undefined;

  /** Without a frame, only constants can be worked out. */
  constructor(readonly frame: RawSnapshot | undefined) {
    this.memory = this.captured = new CapturedMemory(frame?.captures ?? [], frame?.probe.collection.fields ?? []);
    this.#fieldOf = frame && fieldFinderOf(frame.probe.collection);
  }

  evaluate(term: Term): bigint | Absence {
    switch (term.op) {
      case "constant":
        return term.value;
      case "missing":
        return new Absence(term.why);
      case "load": {
        const address = this.evaluate(term.address);
        return address instanceof Absence ? address : this.memory.word(address, term.size);
      }
      case "unary": {
        const operand = this.evaluate(term.operand);
        return operand instanceof Absence ? operand : applyUnary(term.operator, operand);
      }
      case "binary": {
        const left = this.evaluate(term.left);
        if (left instanceof Absence) return left;
        const right = this.evaluate(term.right);
        if (right instanceof Absence) return right;
        return applyBinary(term.operator, left, right) ?? new Absence(DIVISION_BY_ZERO);
      }
      case "select": {
        const condition = this.evaluate(term.condition);
        return condition instanceof Absence ? condition : this.evaluate(condition === 0n ? term.otherwise : term.then);
      }
      default:
        return this.#recorded(term) ?? this.#unrecorded(term);
    }
  }

  #recorded(term: Term): bigint | Absence | undefined {
    const field = this.#fieldOf?.(term);
    const capture = field === undefined ? undefined : this.frame?.captures[field];
    if (!capture) return undefined;
    if (capture.kind === "word") return capture.value;
    const duration = this.frame?.captures[this.frame.probe.collection.metadata?.duration ?? -1];
    const isOfEntry = (term.op === "atEntry" || term.op === "call") && duration?.kind !== "word";
    return new Absence(isOfEntry ? reasons.beforeRun : reasons.failedAtHit);
  }

  #unrecorded(term: Term): bigint | Absence {
    const { frame } = this;
    if (term.op === "compareText") return this.#compare(term.left, term.right);
    const entry = term.op === "atEntry" && frame && entryFrameOf(frame);
    if (entry) return new Machine(entry).evaluate(term.value);
    if (term.op === "threadId" && frame) return word(frame.tid);
    const variable = term.op === "state" ? FRAME_VARIABLES.get(term.name) : undefined;
    return variable ? word((frame && variable(frame)) ?? -1) : NOT_COLLECTED;
  }

  #known(text: Text): KnownBytes {
    if (text.kind === "literal") return text;
    const address = this.evaluate(text.address);
    const length = this.evaluate(text.length);
    if (address instanceof Absence) return { bytes: new Uint8Array(), rest: address };
    if (length instanceof Absence) return { bytes: new Uint8Array(), rest: length };
    return this.memory.text(address, Number(length), text.terminated);
  }

  #compare(left: Text, right: Text): bigint | Absence {
    const [a, b] = [this.#known(left), this.#known(right)];
    const shared = Math.min(a.bytes.length, b.bytes.length);
    const order = Buffer.compare(a.bytes.subarray(0, shared), b.bytes.subarray(0, shared));
    if (order !== 0) return word(order);
    const undecided = [a, b].find(({ bytes, rest }) => rest && bytes.length === shared)?.rest;
    return undecided ?? word(Math.sign(a.bytes.length - b.bytes.length));
  }
}

const entryCollectionOf = onceEach(({ entry, scope, limits }: Collection): Collection => ({
  collected: [],
  fields: entry?.fields ?? [],
  scope: scope.entry ?? scope,
  limits,
}));

/** What a return has kept from the start of its call, as a snapshot in itself. */
export function entryFrameOf(frame: RawSnapshot): RawSnapshot | undefined {
  const { probe, entryCaptures: captures } = frame;
  if (!captures) return undefined;
  const collection = entryCollectionOf(probe.collection);
  return { ...frame, captures, entryCaptures: undefined, probe: { ...probe, collection } };
}
