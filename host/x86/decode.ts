// Addresses in this file and its users are file addresses as numbers: there are millions, and bigints are slow.

import iced = require("iced-x86");
import type { GeneralRegister } from "../model/registers.js";

const { FlowControl, Mnemonic, OpKind, Register, RegisterExt } = iced;

export const SHORT_JUMP_SIZE = 2;
const LONGEST_INSTRUCTION = 15;

export interface CodeRange {
  readonly start: number;
  readonly end: number;
}

/** An object file, for one who reads a little of its code. */
export interface CodeSource {
  isCode(address: number): boolean;
  readAt(address: number, size: number): { readonly bytes: Uint8Array };
}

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

/** What many instructions have in common. */
interface Traits {
  readonly length: number;
  readonly flow: Flow;
  readonly role: Role;
  /** What the instruction's one number is. */
  readonly number: "target" | "address" | "immediate" | undefined;
  readonly jumpsToRegister: boolean;
  readonly mayFault: boolean;
  readonly isRelative: boolean;
  readonly through?: GeneralRegister | undefined;
}

/** `filler` is what compilers align code with. A `retpoline-end` is a `ret` that does not return from its function. */
type Role = "plain" | "filler" | "branch-mark" | "retpoline-end";

/** A decoded instruction. It is kept small, since a large program has a million. */
export class Instruction {
  constructor(
    readonly address: number,
    private readonly traits: Traits,
    private readonly number: number | undefined,
  ) {}

  get length(): number {
    return this.traits.length;
  }

  get flow(): Flow {
    return this.traits.flow;
  }

  get role(): Role {
    return this.traits.role;
  }

  /** Where a direct branch, jump or call goes. */
  get target(): number | undefined {
    return this.traits.number === "target" ? this.number : undefined;
  }

  /** A number that the instruction loads or adds, and that may be the address of a label. */
  get constant(): number | undefined {
    return this.traits.number === "target" ? undefined : this.number;
  }

  get jumpsToRegister(): boolean {
    return this.traits.jumpsToRegister;
  }

  /** Whether the instruction reaches memory other than the stack and its own module, or divides. */
  get mayFault(): boolean {
    return this.traits.mayFault;
  }

  /** Whether the instruction's bytes do the same at any address. */
  get isPortable(): boolean {
    return this.traits.flow === "next" && !this.traits.isRelative;
  }

  /** Of a call or a jump by way of a retpoline: the register that holds its target. */
  get through(): GeneralRegister | undefined {
    return this.traits.through;
  }

  /** This direct call or jump, as the instruction that its retpoline replaces. */
  standingFor(flow: Flow, through?: GeneralRegister): Instruction {
    const jumpsToRegister = flow === "indirect-jump";
    return new Instruction(
      this.address,
      { ...this.traits, flow, through, jumpsToRegister, number: undefined },
      undefined,
    );
  }

  endingRetpoline(): Instruction {
    return new Instruction(this.address, { ...this.traits, role: "retpoline-end" }, this.number);
  }
}

/** Gives false to stop the decoder. `instruction` is valid only during the call. */
type Visitor = (instruction: iced.Instruction, address: number) => boolean;

export function visitInstructions(bytes: Uint8Array, address: number, visit: Visitor): void {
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

/** What `look` makes of the first instruction, which does not outlive the call. */
export function withFirstInstruction<T>(
  bytes: Uint8Array,
  address: number,
  look: (instruction: iced.Instruction) => T,
): T {
  let result!: T;
  visitInstructions(bytes, address, (instruction) => {
    result = look(instruction);
    return false;
  });
  return result;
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

const wholeRegisters: iced.Register[] = [];
export const wholeOf = (part: iced.Register): iced.Register =>
  (wholeRegisters[part] ??= RegisterExt.fullRegister(part) as iced.Register);

export function isImmediate(kind: iced.OpKind): boolean {
  return kind === OpKind.Immediate32 || kind === OpKind.Immediate32to64 || kind === OpKind.Immediate64;
}

function numberIn(instruction: iced.Instruction, mnemonic: iced.Mnemonic, flow: Flow): Traits["number"] {
  if (flow !== "next") return instruction.op0Kind === OpKind.NearBranch64 ? "target" : undefined;
  if (mnemonic === Mnemonic.Lea) return "address";
  if (mnemonic !== Mnemonic.Mov && mnemonic !== Mnemonic.Add && mnemonic !== Mnemonic.Push) return undefined;
  return isImmediate(instruction.opKind(instruction.opCount - 1)) ? "immediate" : undefined;
}

function traitsOf(instruction: iced.Instruction): Traits {
  const { mnemonic, length, memoryBase: base } = instruction;
  const flow = flowOf(instruction, mnemonic);
  const isFiller = mnemonic === Mnemonic.Nop || mnemonic === Mnemonic.Int3;
  const isFar = base !== Register.None && base !== Register.RIP && base !== Register.RSP;
  const divides = mnemonic === Mnemonic.Div || mnemonic === Mnemonic.Idiv;
  return {
    length,
    flow,
    role: isFiller ? "filler" : mnemonic === Mnemonic.Endbr64 ? "branch-mark" : "plain",
    number: numberIn(instruction, mnemonic, flow),
    jumpsToRegister: flow === "indirect-jump" && instruction.op0Kind === OpKind.Register,
    mayFault: divides || (isFar && !isFiller && mnemonic !== Mnemonic.Lea),
    isRelative: base === Register.RIP || base === Register.EIP,
  };
}

/** Each question to the decoder is a call into WebAssembly, and three answers settle an instruction's traits. */
const knownTraits = new Map<number, Traits>();
const LENGTHS = 16;
const REGISTERS = 256;

export function summarize(instruction: iced.Instruction, address: number): Instruction {
  const key = (instruction.code * LENGTHS + instruction.length) * REGISTERS + instruction.memoryBase;
  let traits = knownTraits.get(key);
  // An indirect jump through memory may have no base register either.
  if (!traits || traits.flow === "indirect-jump") knownTraits.set(key, (traits = traitsOf(instruction)));
  switch (traits.number) {
    case undefined:
      return new Instruction(address, traits, undefined);
    case "target":
      return new Instruction(address, traits, Number(instruction.nearBranchTarget));
    case "address":
      return new Instruction(address, traits, Number(instruction.memoryDisplacement));
    case "immediate":
      return new Instruction(address, traits, Number(instruction.immediate(instruction.opCount - 1)));
  }
}

export function visitCode(code: CodeSource, { start, end }: CodeRange, visit: Visitor): void {
  visitInstructions(code.readAt(start, end - start).bytes, start, visit);
}

export function withInstructionAt<T>(code: CodeSource, address: number, look: (instruction: iced.Instruction) => T): T {
  return withFirstInstruction(code.readAt(address, LONGEST_INSTRUCTION).bytes, address, look);
}

export function instructionAt(code: CodeSource, address: number): Instruction {
  return withInstructionAt(code, address, (it) => summarize(it, address));
}

export function instructionsIn(code: CodeSource, range: CodeRange): Instruction[] {
  const instructions: Instruction[] = [];
  visitCode(code, range, (it, address) => instructions.push(summarize(it, address)) > 0);
  return instructions;
}

export function endOf(instruction: Instruction): number {
  return instruction.address + instruction.length;
}

/** Whether the next instruction is never reached by way of this one. */
export function leaves({ flow }: Instruction): boolean {
  return flow === "jump" || flow === "indirect-jump" || flow === "return";
}
