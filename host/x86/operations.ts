// What each instruction computes, coarsely enough that two copies of one piece of source compare equal.

import iced = require("iced-x86");
import { cached } from "../model/memo.js";
import { type CodeRange, type CodeSource, visitCode } from "./decode.js";

const { FlowControl, Mnemonic, OpKind, Register } = iced;

export interface Operation {
  readonly address: number;
  /** Undefined for moves, branches and padding, which differ between copies as registers and layout do. */
  readonly name: string | undefined;
  /** A call or a store, which an optimiser neither repeats nor drops. */
  readonly hasEffect: boolean;
  /** Arithmetic on each lane of a vector. */
  readonly isPacked: boolean;
  /** It stores a whole vector register, outside the stack frame. */
  readonly storesVector: boolean;
  /** A move from memory outside the stack frame. */
  readonly isLoad: boolean;
  readonly callee: number | undefined;
}

const MOVES = /^(V?mov|Push|Pop$|Nop|Xchg|Endbr|Int3|Cdq|Cqo|Cwd|Vzero)/i;
const ADDS = /^(Add|Sub|Inc|Dec|Lea)$/;
const COMPARES = /^(Cmp|Test)$/;
const PACKED =
  /^V?(p(add|sub|mul|madd|cmp|min|max|sll|srl|sra|and|or|xor|avg|abs|sad)|(add|sub|mul|div|min|max|sqrt|fn?m\w+)p[sd]$)/i;
const VECTOR_BYTES = 16;

/** What the opcode alone settles. Each question to the decoder is a call into WebAssembly. */
interface Kind {
  readonly name: string | undefined;
  readonly isCall: boolean;
  readonly isMove: boolean;
  readonly mayStore: boolean;
  readonly mayClear: boolean;
  readonly isPacked: boolean;
}

const kinds = new Map<iced.Code, Kind>();

function kindOf(instruction: iced.Instruction): Kind {
  const mnemonic = Mnemonic[instruction.mnemonic];
  const name = ADDS.test(mnemonic) ? "add" : COMPARES.test(mnemonic) ? "compare" : mnemonic;
  return {
    name: instruction.flowControl !== FlowControl.Next || MOVES.test(mnemonic) ? undefined : name,
    isCall: instruction.isCallNear || instruction.isCallNearIndirect,
    isMove: /^V?mov/i.test(mnemonic),
    mayStore: instruction.opCount > 1 && !COMPARES.test(mnemonic),
    mayClear: /xor/i.test(mnemonic),
    isPacked: PACKED.test(mnemonic),
  };
}

/** Whether its last two operands are one register. */
function hasTwinOperands(instruction: iced.Instruction): boolean {
  const last = instruction.opCount - 1;
  return (
    instruction.opKind(last) === OpKind.Register && instruction.opRegister(last) === instruction.opRegister(last - 1)
  );
}

function operationOf(instruction: iced.Instruction, address: number): Operation {
  const kind = cached(kinds, instruction.code, () => kindOf(instruction));
  const callee = kind.isCall && instruction.isCallNear ? Number(instruction.nearBranchTarget) : undefined;
  const isStore = kind.mayStore && instruction.op0Kind === OpKind.Memory && instruction.memoryBase !== Register.RSP;
  const clears = kind.mayClear && hasTwinOperands(instruction);
  const isIdle = clears || (kind.name === "add" && instruction.op0Register === Register.RSP);
  return {
    address,
    name: kind.isCall ? `call ${callee}` : isStore ? "store" : isIdle ? undefined : kind.name,
    hasEffect: kind.isCall || isStore,
    isPacked: kind.isPacked && !clears,
    storesVector: isStore && iced.MemorySizeExt.size(instruction.memorySize) >= VECTOR_BYTES,
    isLoad: kind.isMove && instruction.op1Kind === OpKind.Memory && instruction.memoryBase !== Register.RSP,
    callee,
  };
}

export function operationsIn(code: CodeSource, range: CodeRange): Operation[] {
  const operations: Operation[] = [];
  visitCode(code, range, (it, address) => operations.push(operationOf(it, address)) > 0);
  return operations;
}
