// The operators of terms, on rax and rcx, with the result in rax.

import type { BinaryOperator, UnaryOperator } from "../../model/term.js";
import { type Assembler, type Condition, Label } from "./assembler.js";
import type { Form } from "./encode.js";
import type { Failure, HitFrame } from "./hit-frame.js";
import { al, at, ax, cl, eax, edx, rax, rcx, rdx, rsp, xmm0 } from "./operands.js";

// Scratch space in the trampoline's own red zone.
const SAVED_XMM0 = at(rsp, -16);
const SAVED_MXCSR = at(rsp, -20, 32);
const OWN_MXCSR = at(rsp, -24, 32);
const RIGHT_OPERAND = at(rsp, -32);

/** Round to nearest, with every exception masked. */
const DEFAULT_MXCSR = 0x1f80;
const PREDICATES = { equalF64: 0, lessF64: 1, lessOrEqualF64: 2 };

/** The program keeps its xmm0, its rounding mode and its exception flags, and none of its traps can fire. */
function withFloats(code: Assembler, compute: () => void): void {
  code.emit("Movdqu_xmmm128_xmm", SAVED_XMM0, xmm0);
  code.emit("Stmxcsr_m32", SAVED_MXCSR);
  code.mov(OWN_MXCSR, DEFAULT_MXCSR);
  code.emit("Ldmxcsr_m32", OWN_MXCSR);
  code.emit("Movq_xmm_rm64", xmm0, rax);
  compute();
  code.emit("Ldmxcsr_m32", SAVED_MXCSR);
  code.emit("Movdqu_xmm_xmmm128", xmm0, SAVED_XMM0);
}

function convert(code: Assembler, form: Form, from: "integer" | "float", to: "f32" | "f64"): void {
  withFloats(code, () => {
    code.emit(form, xmm0, from === "integer" ? rax : xmm0);
    if (to === "f32") code.emit("Movd_rm32_xmm", eax, xmm0);
    else code.emit("Movq_rm64_xmm", rax, xmm0);
  });
}

export function emitUnary({ code, surroundings }: HitFrame, operator: UnaryOperator): void {
  switch (operator) {
    case "signExtend8":
      return code.emit("Movsx_r64_rm8", rax, al);
    case "signExtend16":
      return code.emit("Movsx_r64_rm16", rax, ax);
    case "signExtend32":
      return code.emit("Movsxd_r64_rm32", rax, eax);
    case "f32ToF64":
      return convert(code, "Cvtss2sd_xmm_xmmm32", "float", "f64");
    case "f64ToF32":
      return convert(code, "Cvtsd2ss_xmm_xmmm64", "float", "f32");
    case "signedToF32":
      return convert(code, "Cvtsi2ss_xmm_rm64", "integer", "f32");
    case "signedToF64":
      return convert(code, "Cvtsi2sd_xmm_rm64", "integer", "f64");
    case "f64ToSigned":
      return withFloats(code, () => code.emit("Cvttsd2si_r64_xmmm64", rax, xmm0));
    case "bitLength":
      // AMD's processors take four times as long over `bsr`.
      if (surroundings.cpuFlags.has("abm")) {
        code.emit("Lzcnt_r64_rm64", rcx, rax);
        code.mov(eax, rax.bits);
        return code.sub(rax, rcx);
      }
      code.mov(rcx, -1);
      code.emit("Bsr_r64_rm64", rax, rax);
      code.emit("Cmove_r64_rm64", rax, rcx);
      return code.add(rax, 1);
  }
}

function floatOperation(code: Assembler, form: Form, ...predicate: number[]): void {
  withFloats(code, () => {
    code.mov(RIGHT_OPERAND, rcx);
    code.emit(form, xmm0, RIGHT_OPERAND, ...predicate);
    code.emit("Movq_rm64_xmm", rax, xmm0);
  });
}

export type Comparator = "equal" | "lessSigned" | "lessUnsigned";

export interface Comparison {
  readonly holds: Condition;
  readonly fails: Condition;
}

/** For operands in their order, and the other way round. */
export const COMPARISONS: Record<Comparator, readonly [Comparison, Comparison]> = {
  equal: [
    { holds: "e", fails: "ne" },
    { holds: "e", fails: "ne" },
  ],
  lessSigned: [
    { holds: "l", fails: "ge" },
    { holds: "g", fails: "le" },
  ],
  lessUnsigned: [
    { holds: "b", fails: "ae" },
    { holds: "a", fails: "be" },
  ],
};

export const isComparator = (operator: BinaryOperator): operator is Comparator => operator in COMPARISONS;

/** From the flags, into rax. */
export function emitTruth(code: Assembler, condition: Condition): void {
  code.emit(`Set${condition}_rm8`, al);
  code.emit("Movzx_r32_rm8", eax, al);
}

const SHIFTS = { shiftLeft: "Shl", shiftRightSigned: "Sar", shiftRightUnsigned: "Shr" } as const;
const ARITHMETIC = { add: "Add", subtract: "Sub", and: "And", or: "Or", xor: "Xor" } as const;

/** These take a constant of 32 bits in place of rcx. */
export const takesImmediate = (operator: BinaryOperator): boolean => operator in SHIFTS || operator in ARITHMETIC;

/** Leaves the quotient in rax and the remainder in rdx. */
function divide(frame: HitFrame, signed: boolean, failure: Failure): void {
  const { code } = frame;
  code.test(rcx, rcx);
  frame.failIf("e", failure);
  code.mov(edx, 0);
  if (!signed) return code.emit("Div_rm64", rcx);

  // The processor faults on the least integer over -1.
  const done = new Label();
  const negate = frame.aside(() => {
    code.emit("Neg_rm64", rax);
    code.jmp(done);
  });
  code.cmp(rcx, -1);
  code.jumpIf("e", negate);
  code.emit("Cqo");
  code.emit("Idiv_rm64", rcx);
  code.bind(done);
}

export function emitBinary(
  frame: HitFrame,
  operator: Exclude<BinaryOperator, Comparator>,
  failure: Failure,
  immediate?: number,
): void {
  const { code } = frame;
  switch (operator) {
    case "add":
    case "subtract":
    case "and":
    case "or":
    case "xor":
      return code.arithmetic(ARITHMETIC[operator], rax, immediate ?? rcx);
    case "multiply":
      return code.emit("Imul_r64_rm64", rax, rcx);
    case "divideSigned":
    case "divideUnsigned":
      return divide(frame, operator === "divideSigned", failure);
    case "remainderSigned":
    case "remainderUnsigned":
      divide(frame, operator === "remainderSigned", failure);
      return code.mov(rax, rdx);
    case "shiftLeft":
    case "shiftRightSigned":
    case "shiftRightUnsigned":
      if (immediate === undefined) return code.emit(`${SHIFTS[operator]}_rm64_CL`, rax, cl);
      return code.emit(`${SHIFTS[operator]}_rm64_imm8`, rax, immediate & (rax.bits - 1));
    case "addF64":
      return floatOperation(code, "Addsd_xmm_xmmm64");
    case "subtractF64":
      return floatOperation(code, "Subsd_xmm_xmmm64");
    case "multiplyF64":
      return floatOperation(code, "Mulsd_xmm_xmmm64");
    case "divideF64":
      return floatOperation(code, "Divsd_xmm_xmmm64");
    case "equalF64":
    case "lessF64":
    case "lessOrEqualF64":
      floatOperation(code, "Cmpsd_xmm_xmmm64_imm8", PREDICATES[operator]);
      return code.and(eax, 1);
  }
}
