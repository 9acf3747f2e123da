// Finds the instructions that call or jump to the address in a slot of the global offset table: the stubs of a
// procedure linkage table in any linker's layout, and the code of -fno-plt, which may load the address first.

import iced = require("iced-x86");
import type { GeneralRegister } from "../model/registers.js";
import { register, type Term } from "../model/term.js";
import { jumpTarget } from "./branch-terms.js";
import { endOf, type Instruction } from "./decode.js";
import { type FunctionCode, indexOfInstruction, type ModuleCode } from "./module-code.js";
import { FunctionFlow, withDecoded } from "./register-origins.js";
import { registerName, registerNamed } from "./step-terms.js";

const CALL_OR_JUMP = 0xff;
const LOAD = 0x8b;
const MODRM_RIP_RELATIVE = 0x05;
const MODRM_REGISTER_MASK = 0x38;
const DISPLACEMENT = 4;
const CALL_REL32 = 0xe8;
const JMP_REL32 = 0xe9;
const TWO_BYTE_OPCODE = 0x0f;

export interface SlotCall {
  readonly slot: number;
  readonly instruction: Instruction;
  /** The register that holds the target, where that may come from other slots as well. */
  readonly chosenIn?: GeneralRegister;
}

/** The functions with bytes that read as one of `opcodes`, and lead to one of `targets`. */
function functionsMentioning(
  module: ModuleCode,
  targets: ReadonlySet<number>,
  isOpcode: (bytes: Uint8Array, end: number) => boolean,
): Set<FunctionCode> {
  const functions = new Set<FunctionCode>();
  for (const { address, bytes } of module.image.segments.filter(({ executable }) => executable)) {
    const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const base = Number(address);
    for (let field = 1; field + DISPLACEMENT <= text.length; field++) {
      if (!isOpcode(text, field) || !targets.has(base + field + DISPLACEMENT + text.readInt32LE(field))) continue;
      const code = module.functionAt(base + field);
      if (code) functions.add(code);
    }
  }
  return functions;
}

function readsSlot(bytes: Uint8Array, end: number): boolean {
  const opcode = bytes[end - 2];
  return (
    (opcode === CALL_OR_JUMP || opcode === LOAD) && (bytes[end - 1]! & ~MODRM_REGISTER_MASK) === MODRM_RIP_RELATIVE
  );
}

function branchesFar(bytes: Uint8Array, end: number): boolean {
  return bytes[end - 1] === CALL_REL32 || bytes[end - 1] === JMP_REL32 || bytes[end - 2] === TWO_BYTE_OPCODE;
}

function slotCallsAt(flow: FunctionFlow, index: number): SlotCall[] {
  const { module, code } = flow;
  const instruction = code.instructions[index]!;
  if (instruction.flow !== "indirect-jump" && (instruction.flow !== "call" || instruction.target !== undefined))
    return [];
  const { slot, held } = withDecoded(module, instruction, (it) => ({
    slot: it.isIpRelMemoryOperand ? Number(it.ipRelMemoryAddress) : undefined,
    held:
      it.op0Kind === iced.OpKind.Register ? it.op0Register : instruction.through && registerNamed(instruction.through),
  }));
  if (slot !== undefined) return [{ slot, instruction }];
  const origins = (held !== undefined && flow.originsOf(held, index)) || [];
  const slots = new Set(origins.map((origin) => ("loadedFrom" in origin ? origin.loadedFrom : undefined)));
  const chosenIn = slots.size > 1 ? registerName(held!) : undefined;
  return [...slots].flatMap((slot) => (slot === undefined ? [] : [{ slot, instruction, chosenIn }]));
}

function slotCallsIn(module: ModuleCode, code: FunctionCode): SlotCall[] {
  const flow = new FunctionFlow(module, code);
  return code.instructions.flatMap((_, index) => slotCallsAt(flow, index));
}

/** Where an indirect jump goes: by a `term`, or by the word at a `slot` where that is a fixed place in its module. */
export function destinationOf(module: ModuleCode, jump: Instruction): { term?: Term; slot?: number } {
  const { address, through } = jump;
  if (!through) return jumpTarget(module.bytes(address, endOf(jump)), address);
  const code = module.functionAt(address)!;
  const [only] = slotCallsAt(new FunctionFlow(module, code), indexOfInstruction(code, address));
  return only && !only.chosenIn ? { slot: only.slot } : { term: register(through) };
}

export function findSlotCalls(module: ModuleCode, slots: ReadonlySet<number>): SlotCall[] {
  const functions = [...functionsMentioning(module, slots, readsSlot)];
  return functions.flatMap((code) => slotCallsIn(module, code)).filter(({ slot }) => slots.has(slot));
}

/** Where a stub may be entered: at its jump, and at each instruction that runs straight into that. */
export function entrancesOf(module: ModuleCode, jump: Instruction): number[] {
  const { instructions } = module.functionAt(jump.address)!;
  let first = instructions.indexOf(jump);
  while (instructions[first - 1]?.flow === "next") first--;
  return instructions.slice(first, instructions.indexOf(jump) + 1).map(({ address }) => address);
}

/** The direct calls, jumps and branches to any of `targets`. */
export function findBranchesTo(module: ModuleCode, targets: ReadonlySet<number>): Instruction[] {
  const functions = [...functionsMentioning(module, targets, branchesFar)];
  return functions.flatMap(({ instructions }) => instructions.filter(({ target }) => targets.has(target!)));
}
