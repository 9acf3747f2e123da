import { liveAddress, type LiveAddress } from "../model/address.js";
import { encode, encodeBranch, type Form } from "./encode.js";
import { type Bits, eax, fitsInt32, type Memory, type Operand, rax, type Register, RELATIVE } from "./operands.js";

/** A place in the code, which may be used before it is bound. */
export class Label {
  offset: number | undefined;
}

export type Target = Label | LiveAddress;
export type Condition = "o" | "no" | "b" | "ae" | "e" | "ne" | "be" | "a" | "s" | "ns" | "p" | "np" | Signed;
type Signed = "l" | "ge" | "le" | "g";
type Arithmetic = "Add" | "Sub" | "And" | "Or" | "Xor" | "Cmp";

/** A displacement of `size` bytes at `field`, counted from `from`. */
interface Reference {
  readonly field: number;
  readonly size: number;
  readonly from: number;
  readonly target: Target;
}

const INT3 = encode("Int3", [])[0]!;

/** Builds code that does not know its own address until it is linked. */
export class Assembler {
  #bytes = Buffer.alloc(0);
  #size = 0;
  readonly #references: Reference[] = [];
  readonly #deferred: (() => void)[] = [];

  get size(): number {
    return this.#size;
  }

  data(bytes: Uint8Array): void {
    if (this.#size + bytes.length > this.#bytes.length) {
      this.#bytes = Buffer.concat([this.#bytes], 2 * (this.#size + bytes.length));
    }
    this.#bytes.set(bytes, this.#size);
    this.#size += bytes.length;
  }

  /** An instruction with a displacement of `size` bytes at `field`, which is to lead to `target`. */
  relative(bytes: Uint8Array, target: Target, size = 4, field = bytes.length - size): void {
    this.#references.push({ field: this.#size + field, size, from: this.#size + bytes.length, target });
    this.data(bytes);
  }

  align(unit: number): void {
    this.data(new Uint8Array((unit - (this.#size % unit)) % unit).fill(INT3));
  }

  bind(label = new Label()): Label {
    label.offset = this.#size;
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
    if (typeof from === "object") this.#twoOperands("Mov", to, from);
    else if (to.bits < 64 || fitsInt32(BigInt(from)))
      this.#immediate("Mov", to, Number(BigInt.asIntN(32, BigInt(from))));
    else this.emit("Mov_r64_imm64", to, BigInt(from));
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
    else this.emit(`Test_rm${right.bits}_r${right.bits}` as Form, left, right);
  }

  lea(to: Register, address: Memory): void {
    this.emit(`Lea_r${to.bits}_m` as Form, to, address);
  }

  push(register: Register): void {
    this.emit("Push_r64", register);
  }

  pop(register: Register): void {
    this.emit("Pop_r64", register);
  }

  jmp(target: Target): void {
    this.relative(encodeBranch("Jmp_rel32_64"), target);
  }

  call(target: Target): void {
    this.relative(encodeBranch("Call_rel32_64"), target);
  }

  addressInRax(target: Label): void {
    this.relative(encode("Lea_r64_m", [rax, RELATIVE]), target);
  }

  jumpIf(condition: Condition, target: Target): void {
    this.relative(encodeBranch(`J${condition}_rel32_64`), target);
  }

  /** Reaches 127 bytes, and leaves the flags alone. */
  jumpIfRcxZero(target: Label): void {
    this.relative(encodeBranch("Jrcxz_rel8_64"), target, 1);
  }

  link(base: LiveAddress): Buffer {
    const bytes = this.#bytes.subarray(0, this.#size);
    for (const { field, size, from, target } of this.#references) {
      bytes.writeIntLE(Number(addressOf(target, base) - base) - from, field, size);
    }
    return bytes;
  }

  #twoOperands(operation: string, to: Register | Memory, from: Register | Memory): void {
    const form = to.kind === "register" ? `r${to.bits}_rm${to.bits}` : `rm${from.bits}_r${from.bits}`;
    this.emit(`${operation}_${form}` as Form, to, from);
  }

  #immediate(operation: string, to: Register | Memory, value: number): void {
    this.emit(`${operation}_rm${to.bits}_imm${Math.min(to.bits, 32)}` as Form, to, value);
  }
}

export function addressOf(target: Target, base: LiveAddress): LiveAddress {
  if (typeof target === "bigint") return target;
  if (target.offset === undefined) throw new Error("a label was used and never bound");
  return liveAddress(base + BigInt(target.offset));
}

/** Into rax, zero-extended. */
export function loadInto(code: Assembler, from: Memory, size: number): void {
  const source = { ...from, bits: (size * 8) as Bits };
  if (size < 4) code.emit(size === 1 ? "Movzx_r32_rm8" : "Movzx_r32_rm16", eax, source);
  else code.mov(size === 4 ? eax : rax, source);
}
