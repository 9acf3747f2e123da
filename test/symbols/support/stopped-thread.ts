// Reads places against a thread that GDB has stopped, so that they are tested apart from probes and traces.

import { isString, sequenceOf } from "../../../host/compile/expression/layout.js";
import { slice } from "../../../host/compile/expression/places.js";
import { liveAddress } from "../../../host/model/address.js";
import { applyBinary, applyUnary } from "../../../host/model/arithmetic.js";
import { constant, type Term } from "../../../host/model/term.js";
import { linkedType, type Member, type StructType, type Type } from "../../../host/model/type.js";
import type { Place, Value } from "../../../host/model/value.js";
import { viewOf } from "../../../host/model/view.js";
import type { ProcessMemory } from "../../../host/system/process-memory.js";
import type { Registers } from "./gdb.js";

export class Missing {
  constructor(readonly why: string) {}
}

const MOST_ELEMENTS = 64;
const toNumber = (bytes: Buffer) => bytes.reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
const at = (address: bigint): Place => ({ kind: "memory", address: constant(address) });
const exact = (value: bigint) => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

export class StoppedThread {
  constructor(
    private readonly memory: ProcessMemory,
    private readonly registers: Registers,
    private readonly atEntry?: Registers,
  ) {}

  /** Throws a `Missing` where the term fails. */
  word(term: Term, registers: Registers | undefined = this.registers): bigint {
    const need = (value: bigint | undefined, why: string) => {
      if (value === undefined) throw new Missing(why);
      return value;
    };
    switch (term.op) {
      case "constant":
        return term.value;
      case "register":
        return registers[term.register];
      case "vector":
        return need(registers[`xmm${term.index}.${term.word}`], "ymm");
      case "load":
        return toNumber(this.#bytes({ kind: "memory", address: term.address }, 0, term.size));
      case "unary":
        return applyUnary(term.operator, this.word(term.operand));
      case "binary":
        return need(applyBinary(term.operator, this.word(term.left), this.word(term.right)), "division by zero");
      case "select":
        return this.word(this.word(term.condition) === 0n ? term.otherwise : term.then);
      case "atEntry":
        return need(this.atEntry && this.word(term.value, this.atEntry), "entered unseen");
      default:
        throw new Missing(term.op === "missing" ? term.why : term.op);
    }
  }

  /** As plain data: text for strings, names for enums, and the contents of containers. */
  show({ type, place, length }: Value): unknown {
    return this.#orMissing(() =>
      this.#show(length && type.kind === "array" ? { ...type, length: Number(this.word(length)) } : type, place, 0),
    );
  }

  #orMissing<T>(read: () => T): T | Missing {
    try {
      return read();
    } catch (error) {
      if (error instanceof Missing) return error;
      throw error;
    }
  }

  #bytes(place: Place, offset: number, size: number): Buffer {
    switch (place.kind) {
      case "memory": {
        const address = this.word(place.address) + BigInt(offset);
        const bytes = this.memory.read(liveAddress(address), size);
        if (bytes.length < size) throw new Missing("unreadable");
        return bytes;
      }
      case "word":
        return Buffer.from(new BigUint64Array([this.word(place.term)]).buffer).subarray(offset, offset + size);
      case "bytes":
        return Buffer.from(place.bytes.subarray(offset, offset + size));
      case "pieces": {
        let end = 0;
        const parts = place.pieces.flatMap((piece) => {
          const start = (end += piece.size) - piece.size;
          const [from, to] = [Math.max(start, offset), Math.min(end, offset + size)];
          return from < to ? [this.#bytes(piece.place, from - start, to - from)] : [];
        });
        return Buffer.concat(parts);
      }
      default:
        throw new Missing(place.kind === "missing" ? place.why : place.kind);
    }
  }

  #number(type: Type, place: Place, offset: number, bits?: Member["bits"]): bigint | number {
    const bytes = this.#bytes(place, offset, bits ? Math.ceil((bits.shift + bits.size) / 8) : type.size);
    if (type.kind === "float" && type.format === "x87") {
      const [mantissa, top] = [bytes.readBigUInt64LE(), bytes.readUInt16LE(8)];
      return (top & 0x8000 ? -1 : 1) * (Number(mantissa) / 2 ** 63) * 2 ** ((top & 0x7fff) - 16383);
    }
    if (type.kind === "float") return type.size === 4 ? bytes.readFloatLE() : bytes.readDoubleLE();
    const fit = "signed" in type && type.signed ? BigInt.asIntN : BigInt.asUintN;
    return fit(bits?.size ?? 8 * type.size, toNumber(bytes) >> BigInt(bits?.shift ?? 0));
  }

  #variant(type: Type & { kind: "variants" }, place: Place, offset: number) {
    const tag = type.tag && toNumber(this.#bytes(place, offset + type.tag.offset, type.tag.size));
    const variant = type.variants.find((it) => it.tag === tag) ?? type.variants.find((it) => it.tag === undefined);
    if (!variant) throw new Missing("no such variant");
    return variant;
  }

  #elements(element: Type, place: Place, offset: number, count: number) {
    return Array.from({ length: count }, (_, index) => this.#show(element, place, offset + index * element.size));
  }

  #struct(type: StructType, place: Place, offset: number): unknown {
    const wordAt = (where: Place, distance: number) => toNumber(this.#bytes(where, distance, 8));
    const container = { type, place: slice(place, offset, type.size) };
    const sequence = viewOf(type)?.kind === "elements" ? sequenceOf(container) : undefined;
    if (sequence) {
      const count = Number(this.word(sequence.length!));
      return isString(container)
        ? this.#bytes(sequence.place, 0, count).toString()
        : this.#elements(sequence.element, sequence.place, 0, count);
    }
    const offsetOf = ({ virtualBaseSlot, offset: fixed }: Member) =>
      virtualBaseSlot === undefined ? fixed : Number(wordAt(at(wordAt(place, offset)), virtualBaseSlot));
    const shown = (member: Member) =>
      this.#orMissing(() => this.#show(member.type, place, offset + offsetOf(member), member.bits));
    return Object.fromEntries(type.members.map((it) => [it.name, shown(it)]));
  }

  #show(type: Type, place: Place, offset: number, bits?: Member["bits"]): unknown {
    if (place.kind === "missing") throw new Missing(place.why);
    if (type.kind === "struct" || type.kind === "union") return this.#struct(type, place, offset);
    if (type.kind === "array") return this.#elements(type.element, place, offset, type.length ?? 0);
    if (type.kind === "variants") {
      const variant = this.#variant(type, place, offset);
      return { [variant.name]: this.#struct(variant.type, place, offset) };
    }
    if (type.kind === "pointer" && place.kind === "implicitPointer") {
      return this.#show(linkedType(type.target), place.target, place.offset);
    }
    const value = this.#number(type, place, offset, bits);
    if (typeof value === "number") return value;
    if (type.kind === "enum") return type.enumerators.find((it) => it.value === value)?.name;
    if (type.kind !== "pointer" && type.kind !== "reference") return exact(value);
    const target = linkedType(type.target);
    if (target.kind === "integer" && target.role === "char")
      return this.#bytes(at(value), 0, MOST_ELEMENTS).toString().split("\0")[0];
    return target.kind === "struct" || type.kind === "reference" ? this.#show(target, at(value), 0) : exact(value);
  }
}
