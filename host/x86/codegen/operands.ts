import iced = require("iced-x86");
import { GENERAL_REGISTERS, type GeneralRegister } from "../../model/registers.js";

export type Bits = 8 | 16 | 32 | 64;

export interface Register {
  readonly kind: "register";
  readonly id: iced.Register;
  readonly bits: number;
}

export interface Memory {
  readonly kind: "memory";
  readonly base: iced.Register;
  readonly offset: number;
  readonly bits: Bits;
  readonly segment: iced.Register;
  readonly index?: { readonly id: iced.Register; readonly scale: number };
}

export type Operand = Register | Memory | number | bigint;

function named(name: string, bits: number): Register {
  return { kind: "register", id: iced.Register[name.toUpperCase() as keyof typeof iced.Register], bits };
}

export const general = Object.fromEntries(GENERAL_REGISTERS.map((name) => [name, named(name, 64)])) as Record<
  GeneralRegister,
  Register
>;
export const { rax, rbx, rcx, rdx, rsi, rdi, rsp, r8, r10, r12, r13, r14, r15 } = general;
export const eax = named("eax", 32);
export const ebx = named("ebx", 32);
export const ecx = named("ecx", 32);
export const edx = named("edx", 32);
export const ax = named("ax", 16);
export const al = named("al", 8);
export const cl = named("cl", 8);
export const xmm0 = named("xmm0", 128);

export const xmm = (index: number): Register => named(`xmm${index}`, 128);
export const ymm = (index: number): Register => named(`ymm${index}`, 256);

/** rax, or the part of it that holds `size` bytes. */
export function accumulator(size: number): Register {
  return { 1: al, 2: ax, 4: eax }[size] ?? rax;
}

export function at(base: Register, offset = 0, bits: Bits = 64): Memory {
  return { kind: "memory", base: base.id, offset, bits, segment: iced.Register.None };
}

/** `scale` is 1, 2, 4 or 8. */
export function indexed(base: Register, index: Register, scale: number, bits: Bits = 64): Memory {
  return { ...at(base, 0, bits), index: { id: index.id, scale } };
}

/** Its displacement is filled in when the code is linked. */
export const RELATIVE: Memory = { ...at(rax), base: iced.Register.RIP };

export function threadLocal(offset: number, bits: Bits): Memory {
  return { kind: "memory", base: iced.Register.None, offset, bits, segment: iced.Register.FS };
}

/** Whether the two begin at one place, whatever their sizes. */
export function isSamePlace(one: Register | Memory, other: Register | Memory): boolean {
  if (one.kind === "register") return other.kind === "register" && one.id === other.id;
  if (other.kind === "register" || one.index || other.index) return false;
  return one.base === other.base && one.offset === other.offset && one.segment === other.segment;
}

/** Whether a change of the 64-bit register changes what the operand stands for. */
export function dependsOn(operand: Register | Memory, register: Register): boolean {
  return (operand.kind === "register" ? operand.id : operand.base) === register.id;
}

export function fitsInt32(value: bigint): boolean {
  return BigInt.asIntN(32, value) === BigInt.asIntN(64, value);
}
