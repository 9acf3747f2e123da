// Addresses in this file and its users are file addresses as numbers: there are millions, and bigints are slow.

import iced = require("iced-x86");

const { FlowControl, Mnemonic, OpKind, Register } = iced;

export type Flow =
  | "next"
  | "branch"
  | "jump"
  | "indirect-jump"
  | "call"
  | "return"
  | "system-call"
  /** Raises a signal on purpose. A handler may carry on after it. */
  | "signal"
  | "invalid";

export interface Instruction {
  readonly address: number;
  readonly length: number;
  readonly flow: Flow;
  /** Of a direct branch, jump or call. */
  readonly target: number | undefined;
  /** A number that it loads or adds, and that may be the address of a label. */
  readonly constant: number | undefined;
  readonly jumpsToRegister: boolean;
  /** It reaches memory other than the stack and its own module, or divides. */
  readonly mayFault: boolean;
  /** `filler` is what compilers align code with. */
  readonly role: "plain" | "filler" | "branch-mark";
}

/** Calls `visit` for each instruction until it gives false. The object is valid only during the call. */
export function visitInstructions(
  bytes: Uint8Array,
  address: number,
  visit: (instruction: iced.Instruction, address: number) => boolean,
): void {
  const decoder = new iced.Decoder(64, bytes, iced.DecoderOptions.None);
  const instruction = new iced.Instruction();
  decoder.ip = BigInt(address);
  try {
    for (let position = 0; position < bytes.length; position = decoder.position) {
      decoder.decodeOut(instruction);
      if (!visit(instruction, address + position)) break;
    }
  } finally {
    instruction.free();
    decoder.free();
  }
}

function flowOf(instruction: iced.Instruction, mnemonic: iced.Mnemonic): Flow {
  if (mnemonic === Mnemonic.Syscall) return "system-call";
  if (mnemonic === Mnemonic.Hlt) return "signal";
  switch (instruction.flowControl) {
    case FlowControl.Next:
      return "next";
    case FlowControl.ConditionalBranch:
      return "branch";
    case FlowControl.XbeginXabortXend:
      return mnemonic === Mnemonic.Xbegin ? "branch" : "next";
    case FlowControl.UnconditionalBranch:
      return "jump";
    case FlowControl.IndirectBranch:
      return "indirect-jump";
    case FlowControl.Call:
    case FlowControl.IndirectCall:
      return instruction.isCallNear || instruction.isCallNearIndirect ? "call" : "system-call";
    case FlowControl.Return:
      return "return";
    case FlowControl.Interrupt:
      return mnemonic === Mnemonic.Int ? "system-call" : "signal";
    case FlowControl.Exception:
      return instruction.isInvalid ? "invalid" : "signal";
  }
}

export function isImmediate(kind: iced.OpKind): boolean {
  return kind === OpKind.Immediate32 || kind === OpKind.Immediate32to64 || kind === OpKind.Immediate64;
}

function constantOf(instruction: iced.Instruction, mnemonic: iced.Mnemonic): number | undefined {
  if (mnemonic === Mnemonic.Lea) return Number(instruction.memoryDisplacement);
  if (mnemonic !== Mnemonic.Mov && mnemonic !== Mnemonic.Add && mnemonic !== Mnemonic.Push) return undefined;
  const last = instruction.opCount - 1;
  return isImmediate(instruction.opKind(last)) ? Number(instruction.immediate(last)) : undefined;
}

function mayFault(instruction: iced.Instruction, mnemonic: iced.Mnemonic): boolean {
  if (mnemonic === Mnemonic.Div || mnemonic === Mnemonic.Idiv) return true;
  const base = instruction.memoryBase;
  return mnemonic !== Mnemonic.Lea && base !== Register.None && base !== Register.RIP && base !== Register.RSP;
}

export function summarize(instruction: iced.Instruction, address: number): Instruction {
  const { mnemonic, length } = instruction;
  const flow = flowOf(instruction, mnemonic);
  const isDirect = flow !== "next" && instruction.op0Kind === OpKind.NearBranch64;
  const isFiller = mnemonic === Mnemonic.Nop || mnemonic === Mnemonic.Int3;
  const isMark = mnemonic === Mnemonic.Endbr64;
  return {
    address,
    length,
    flow,
    target: isDirect ? Number(instruction.nearBranchTarget) : undefined,
    constant: constantOf(instruction, mnemonic),
    jumpsToRegister: flow === "indirect-jump" && instruction.op0Kind === OpKind.Register,
    mayFault: !isFiller && mayFault(instruction, mnemonic),
    role: isFiller ? "filler" : isMark ? "branch-mark" : "plain",
  };
}

export function endOf(instruction: Instruction): number {
  return instruction.address + instruction.length;
}

/** Whether the next instruction is never reached by way of this one. */
export function leaves({ flow }: Instruction): boolean {
  return flow === "jump" || flow === "indirect-jump" || flow === "return";
}
