// Reads one of the program's registers into rax: where it is, or for a signal probe from the signal's context.

import { SIGNAL_FRAME, XSAVE } from "../../generated/layout.js";
import { WORD } from "../../model/record-layout.js";
import { type WordRegister, XMM_WORDS } from "../../model/registers.js";
import { loadInto } from "./assembler.js";
import type { Failure, HitFrame } from "./hit-frame.js";
import { at, type Memory, rax, rdi, rsp, xmm, ymm } from "./operands.js";

interface RegisterWord {
  readonly index: number;
  readonly word: number;
}

const YMM_SIZE = 32;
const LEGACY_VECTOR_REGISTERS = 16;
const FXSAVE_ALIGNMENT = 16;
const X87_REGISTER_SIZE = 16;

const inContext = (name: keyof typeof SIGNAL_FRAME): Memory => at(rdi, SIGNAL_FRAME[name] - SIGNAL_FRAME.context);

export function emitRegister(frame: HitFrame, hasVaryingPc: boolean, name: WordRegister): void {
  if (name === "fs_base") frame.code.emit("Rdfsbase_r64", rax);
  else if (hasVaryingPc) frame.code.mov(rax, inContext(name));
  else if (name === "rsp") frame.loadProgramStack(rax);
  else if (name === "eflags") frame.loadFlags();
  else frame.code.mov(rax, frame.original(name));
}

export function emitVector(
  frame: HitFrame,
  hasVaryingPc: boolean,
  { index, word }: RegisterWord,
  failure: Failure,
): void {
  const { code } = frame;
  const { cpuFlags } = frame.surroundings;
  const scratch = at(rsp, -YMM_SIZE);
  const isLegacy = index < LEGACY_VECTOR_REGISTERS;
  if (hasVaryingPc) {
    if (!isLegacy || word >= XMM_WORDS) return frame.fail(failure);
    code.mov(rax, inContext("fpstate"));
    return code.mov(rax, at(rax, XSAVE.xmm + (index * XMM_WORDS + word) * WORD));
  }
  if (word * WORD >= YMM_SIZE) return frame.fail(failure);
  if (isLegacy && word < XMM_WORDS) code.emit("Movdqu_xmmm128_xmm", scratch, xmm(index));
  else if (isLegacy && cpuFlags.has("avx")) code.emit("VEX_Vmovdqu_ymmm256_ymm", scratch, ymm(index));
  else if (cpuFlags.has("avx512vl")) code.emit("EVEX_Vmovdqu64_ymmm256_k1z_ymm", scratch, ymm(index));
  else return frame.fail(failure);
  code.mov(rax, at(rsp, scratch.offset + word * WORD));
}

export function emitX87(frame: HitFrame, hasVaryingPc: boolean, { index, word }: RegisterWord): void {
  const { code } = frame;
  const size = XSAVE.legacy_size + FXSAVE_ALIGNMENT;
  frame.reserve(size);
  if (hasVaryingPc) {
    code.mov(rax, inContext("fpstate"));
  } else {
    code.lea(rax, at(rsp, FXSAVE_ALIGNMENT));
    code.and(rax, -FXSAVE_ALIGNMENT);
    code.emit("Fxsave64_m512byte", at(rax));
  }
  loadInto(code, at(rax, XSAVE.st + index * X87_REGISTER_SIZE + word * WORD), word === 0 ? WORD : 2);
  frame.reserve(-size);
}
