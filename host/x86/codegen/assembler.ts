import type { LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { TRAP_BYTE } from "../regions.js";
import { encode, encodeBranch, type Form } from "./encode.js";
import type { References } from "./link.js";
import {
  type Bits,
  dependsOn,
  eax,
  fitsInt32,
  isSamePlace,
  type Memory,
  type Operand,
  rax,
  type Register,
  RELATIVE,
} from "./operands.js";

/** A place in the code, which may be used before it is bound. */
export class Label {
  offset: number | undefined;
  /** The references to it that wait for its offset. */
  references: Reference[] | undefined;
}

export type Destination = Label | LiveAddress;
export type Condition = "o" | "no" | "b" | "ae" | "e" | "ne" | "be" | "a" | "s" | "ns" | "p" | "np" | Signed;
type Signed = "l" | "ge" | "le" | "g";
type Arithmetic = "Add" | "Sub" | "And" | "Or" | "Xor" | "Cmp";
type Operation = Arithmetic | "Mov" | "Test";

/** By the operands' bits. To join a form's name at each instruction would cost more than the rest. */
function formsOf(operation: Operation): Partial<Record<number, Record<"load" | "store" | "immediate", Form>>> {
  const at = (bits: number): Record<"load" | "store" | "immediate", Form> => ({
    load: `${operation}_r${bits}_rm${bits}` as Form,
    store: `${operation}_rm${bits}_r${bits}` as Form,
    immediate: `${operation}_rm${bits}_imm${Math.min(bits, 32)}` as Form,
  });
  return { 8: at(8), 16: at(16), 32: at(32), 64: at(64) };
}

const OPERATIONS = ["Add", "Sub", "And", "Or", "Xor", "Cmp", "Mov", "Test"] as const;
const FORMS = Object.fromEntries(OPERATIONS.map((it) => [it, formsOf(it)])) as Record<
  Operation,
  ReturnType<typeof formsOf>
>;

/** A displacement of `size` bytes at `field`, counted from `from`. */
interface Reference {
  readonly field: number;
  readonly size: number;
  readonly from: number;
}

const INT3 = Uint8Array.of(TRAP_BYTE);
const NO_COPIES: readonly (Register | Memory)[] = [];
const FIRST_CAPACITY = 1024;
/** Up to this, a loop copies sooner than a call does. */
const LONGEST_LOOPED_COPY = 15;

/** Builds code that does not know its own address until it is linked. */
export class Assembler {
  #bytes = Buffer.alloc(0);
  #size = 0;
  readonly #outward = { fields: [] as number[], distances: [] as number[] };
  #unboundCount = 0;
  readonly #deferred: (() => void)[] = [];
  /** What the moves just before have made equal to rax. A load would wait for such a store, for some nine cycles. */
  #copiesOfRax = NO_COPIES;

  /** `bias` is that of the module which the code's branches and displacements may lead into. */
  constructor(private readonly bias = 0n) {}

  get size(): number {
    return this.#size;
  }

  data(bytes: Uint8Array): void {
    if (this.#size + bytes.length > this.#bytes.length) {
      const grown = Buffer.allocUnsafe(Math.max(FIRST_CAPACITY, 2 * (this.#size + bytes.length)));
      this.#bytes.copy(grown, 0, 0, this.#size);
      this.#bytes = grown;
    }
    const to = this.#bytes;
    const start = this.#size;
    if (bytes.length > LONGEST_LOOPED_COPY) to.set(bytes, start);
    else for (let index = 0; index < bytes.length; index++) to[start + index] = bytes[index]!;
    this.#size += bytes.length;
    this.#copiesOfRax = NO_COPIES;
  }

  /** An instruction with a displacement of `size` bytes at `field`, which is to lead to `target`. Only one of 4 can leave the code. */
  relative(bytes: Uint8Array, target: Destination, size = 4, field = bytes.length - size): void {
    const start = this.#size;
    this.data(bytes);
    if (typeof target === "bigint") {
      this.#outward.fields.push(start + field);
      this.#outward.distances.push(Number(target - this.bias) - this.#size);
      return;
    }
    const reference = { field: start + field, size, from: this.#size };
    if (target.offset !== undefined) this.#aim(reference, target.offset);
    else if ((target.references ??= []).push(reference) === 1) this.#unboundCount++;
  }

  align(unit: number): void {
    while (this.#size % unit !== 0) this.data(INT3);
  }

  bind(label = new Label()): Label {
    label.offset = this.#size;
    this.#copiesOfRax = NO_COPIES;
    for (const reference of label.references ?? []) this.#aim(reference, this.#size);
    if (label.references) this.#unboundCount--;
    label.references = undefined;
    return label;
  }

  /** Code that seldom runs, or data. It is written at the next `emitDeferred`, out of the way. */
  defer(emit: () => void): Label {
    const label = new Label();
    this.#deferred.push(() => {
      this.bind(label);
      emit();
    });
    return label;
  }

  deferWord(value: bigint): Label {
    return this.defer(() => this.data(new Uint8Array(BigUint64Array.of(value).buffer)));
  }

  emitDeferred(): void {
    for (let emit; (emit = this.#deferred.shift());) emit();
  }

  emit(form: Form, ...operands: Operand[]): void {
    this.data(encode(form, operands));
  }

  locked(form: Form, ...operands: Operand[]): void {
    this.data(encode(form, operands, true));
  }

  mov(to: Register | Memory, from: Operand): void {
    if (typeof from === "object") this.#copy(to, from);
    else if (typeof from === "number" && (from | 0) === from) this.#immediate("Mov", to, from);
    else if (to.bits < 64 || fitsInt32(BigInt(from)))
      this.#immediate("Mov", to, Number(BigInt.asIntN(32, BigInt(from))));
    else this.movWord(to as Register, BigInt(from));
  }

  /** Spares the next move from `place` its load. */
  noteRaxIsAt(place: Memory): void {
    this.#copiesOfRax = [place];
  }

  /** It takes the same room whatever the value. */
  movWord(to: Register, value: bigint): void {
    this.emit("Mov_r64_imm64", to, 0);
    this.#bytes.writeBigUInt64LE(BigInt.asUintN(64, value), this.#size - WORD);
  }

  arithmetic(operation: Arithmetic, to: Register | Memory, from: Register | Memory | number): void {
    if (typeof from === "object") this.#twoOperands(operation, to, from);
    else this.#immediate(operation, to, from);
  }

  add(to: Register | Memory, from: Register | Memory | number): void {
    this.arithmetic("Add", to, from);
  }

  sub(to: Register | Memory, from: Register | Memory | number): void {
    this.arithmetic("Sub", to, from);
  }

  and(to: Register | Memory, from: Register | Memory | number): void {
    this.arithmetic("And", to, from);
  }

  or(to: Register | Memory, from: Register | Memory | number): void {
    this.arithmetic("Or", to, from);
  }

  cmp(left: Register | Memory, right: Register | Memory | number): void {
    this.arithmetic("Cmp", left, right);
  }

  test(left: Register | Memory, right: Register | number): void {
    if (typeof right === "number") this.#immediate("Test", left, right);
    else this.emit(FORMS.Test[right.bits]!.store, left, right);
  }

  lea(to: Register, address: Memory): void {
    this.emit(to.bits === 64 ? "Lea_r64_m" : "Lea_r32_m", to, address);
  }

  push(register: Register): void {
    this.emit("Push_r64", register);
  }

  pushNumber(value: number): void {
    this.#withImmediate(value, "Pushq_imm32");
  }

  pop(register: Register): void {
    this.emit("Pop_r64", register);
  }

  jmp(target: Destination): void {
    this.relative(encodeBranch("Jmp_rel32_64"), target);
  }

  call(target: Destination): void {
    this.relative(encodeBranch("Call_rel32_64"), target);
  }

  addressInRax(target: Label): void {
    this.relative(encode("Lea_r64_m", [rax, RELATIVE]), target);
  }

  jumpIf(condition: Condition, target: Destination): void {
    this.relative(encodeBranch(`J${condition}_rel32_64`), target);
  }

  /** Reaches 127 bytes, and leaves the flags alone. */
  jumpIfRcxZero(target: Label): void {
    this.relative(encodeBranch("Jrcxz_rel8_64"), target, 1);
  }

  finish(): { bytes: Uint8Array; references: References } {
    if (this.#unboundCount > 0) throw new Error("a label was used and never bound");
    const { fields, distances } = this.#outward;
    const references = { fields: Uint32Array.from(fields), distances: Float64Array.from(distances) };
    return { bytes: this.#bytes.subarray(0, this.#size), references };
  }

  #aim({ field, size, from }: Reference, offset: number): void {
    this.#bytes.writeIntLE(offset - from, field, size);
  }

  #copy(to: Register | Memory, from: Register | Memory): void {
    const copies = this.#copiesOfRax;
    const isRax = from === rax || copies.some((copy) => isSamePlace(copy, from));
    if (to.bits < rax.bits) return this.#twoOperands("Mov", to, isRax && to === eax ? eax : from);
    if (to === rax && isRax) return;
    this.#twoOperands("Mov", to, isRax ? rax : from);
    if (to === rax) this.#copiesOfRax = dependsOn(from, rax) ? NO_COPIES : [from];
    else if (to.kind === "memory") this.#copiesOfRax = isRax ? [...copies, to] : NO_COPIES;
    else this.#copiesOfRax = [...copies.filter((copy) => !dependsOn(copy, to)), ...(isRax ? [to] : [])];
  }

  #twoOperands(operation: Operation, to: Register | Memory, from: Register | Memory): void {
    const forms = FORMS[operation];
    this.emit(to.kind === "register" ? forms[to.bits]!.load : forms[from.bits]!.store, to, from);
  }

  #immediate(operation: Operation, to: Register | Memory, value: number): void {
    const form = FORMS[operation][to.bits]!.immediate;
    if (to.bits < 32 || (value | 0) !== value) return this.emit(form, to, value);
    this.#withImmediate(value, form, to);
  }

  /** Of 32 bits. Each probe has numbers of its own, which the encoder would keep. */
  #withImmediate(value: number, form: Form, ...operands: Operand[]): void {
    this.emit(form, ...operands, 0);
    this.#bytes.writeInt32LE(value, this.#size - Int32Array.BYTES_PER_ELEMENT);
  }
}

/** For instructions that refer to no label or address, and that every site of a glob repeats. */
export function assemble(emit: (code: Assembler) => void): Uint8Array {
  const code = new Assembler();
  emit(code);
  return code.finish().bytes;
}

/** Into rax, zero-extended. */
export function loadInto(code: Assembler, from: Memory, size: number): void {
  const source = { ...from, bits: (size * 8) as Bits };
  if (size < 4) code.emit(size === 1 ? "Movzx_r32_rm8" : "Movzx_r32_rm16", eax, source);
  else code.mov(size === 4 ? eax : rax, source);
}
