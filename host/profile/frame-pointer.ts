// /proc gives the stack pointer of a waiting thread, and no frame pointer. A function that needs one, as all do at -O0,
// mostly has a frame of one size, which its prologue tells.

import iced = require("iced-x86");
import { instructionsIn } from "../debuginfo/instructions.js";
import type { Module } from "../debuginfo/module.js";
import { spanAt } from "../debuginfo/span.js";
import { WORD } from "../model/record-layout.js";
import { unlessDamaged } from "./errors.js";
import type { Layout } from "./layout.js";
import { REGISTER, type Walk } from "./unwind-rules.js";

const { FlowControl, Mnemonic, OpKind, Register } = iced;
const LONGEST_PROLOGUE = 256;

/** How far the prologue moves the stack pointer under the frame pointer. NaN where that varies. */
function frameSizeAt({ file, unwound }: Module, address: number): number {
  const start = spanAt(unwound(), address)?.start ?? address;
  let size = NaN;
  for (const instruction of instructionsIn(file, { start, end: Math.min(address, start + LONGEST_PROLOGUE) })) {
    const { mnemonic, op0Register, op1Register, op1Kind } = instruction;
    if (Number.isNaN(size)) {
      if (mnemonic === Mnemonic.Mov && op0Register === Register.RBP && op1Register === Register.RSP) size = 0;
    } else if (instruction.flowControl !== FlowControl.Next) {
      break;
    } else if (mnemonic === Mnemonic.Push) {
      size += WORD;
    } else if (op0Register === Register.RSP) {
      if (op1Kind === OpKind.Register || (mnemonic !== Mnemonic.Sub && mnemonic !== Mnemonic.Add)) return NaN;
      size += Math.abs(Number(BigInt.asIntN(64, instruction.immediate(1))));
    }
  }
  return size;
}

/** NaN where it cannot be told, as after `alloca`. */
export function findFramePointer(module: Module, address: number, walk: Walk, layout: Layout): number {
  const pointer = walk.registers[REGISTER.rsp]! + (unlessDamaged(() => frameSizeAt(module, address)) ?? NaN);
  return layout.followsCall(walk.read(pointer + WORD)) ? pointer : NaN;
}
