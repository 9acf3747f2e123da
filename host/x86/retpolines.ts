// A retpoline stands for an indirect jump or a return. It calls past a loop that catches speculation, to code that
// replaces or drops the call's return address, and returns. Compilers put it in a thunk or in line, and lld in its stubs.

import type { GeneralRegister } from "../model/registers.js";
import { endOf, type Instruction } from "./decode.js";

type ReadCode = (start: number, end: number) => Uint8Array;

/** The register that holds the target, or `return`. */
type Destination = GeneralRegister | "return";

const CALL = { opcode: 0xe8, size: 5 };
/** In the processor's numbering. */
// prettier-ignore
const REGISTERS: readonly GeneralRegister[] = [
  "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
];
const REX = { wide: 0x48, highRegister: 0x04 };
const LOW_REGISTERS = 8;
const RET = 0xc3;

/** `mov [rsp], register; ret` */
function replacement(register: number): number[] {
  const rex = REX.wide | (register < LOW_REGISTERS ? 0 : REX.highRegister);
  return [rex, 0x89, ((register % LOW_REGISTERS) << 3) | 0x04, 0x24, RET];
}

/** `lea rsp, [rsp + 8]; ret` */
const DROP = [REX.wide, 0x8d, 0x64, 0x24, 0x08, RET];

const ENDINGS: readonly { readonly bytes: readonly number[]; readonly to: Destination }[] = [
  ...REGISTERS.map((to, number) => ({ bytes: replacement(number), to })),
  { bytes: DROP, to: "return" },
];

function endingAt(read: ReadCode, address: number): (typeof ENDINGS)[number] | undefined {
  const code = read(address, address + DROP.length);
  if (code.at(-1) !== RET && code.at(-2) !== RET) return undefined;
  return ENDINGS.find(({ bytes }) => bytes.every((byte, index) => code[index] === byte));
}

/** Where the retpoline that starts at `address` leads. */
function thunkAt(read: ReadCode, address: number): Destination | undefined {
  const code = read(address, address + CALL.size);
  if (code[0] !== CALL.opcode || code.length < CALL.size) return undefined;
  const distance = new DataView(code.buffer, code.byteOffset).getInt32(1, true);
  return endingAt(read, address + CALL.size + distance)?.to;
}

function jumping(instruction: Instruction, to: Destination): Instruction {
  return to === "return" ? instruction.standingFor("return") : instruction.standingFor("indirect-jump", to);
}

/** One function's instructions, where each way into a retpoline has the flow of the instruction that it replaces. */
export function throughRetpolines(read: ReadCode, instructions: readonly Instruction[]): Instruction[] {
  const [first, last] = [instructions[0], instructions.at(-1)];
  const isInLine = (address: number): boolean => address > first!.address && address < endOf(last!);
  const isCalled = ({ address }: Instruction): boolean =>
    instructions.some((it) => it.flow === "call" && it.target === address);
  const innerReturns = new Set<number>();
  const seen = instructions.map((instruction) => {
    const { flow, target } = instruction;
    if (target === undefined || flow === "branch") return instruction;
    const ending = flow === "call" ? endingAt(read, target) : undefined;
    if (ending) {
      innerReturns.add(target + ending.bytes.length - 1);
      return isCalled(instruction) ? instruction : jumping(instruction, ending.to);
    }
    const to = thunkAt(read, target);
    if (to === undefined) return instruction;
    if (flow === "call") return to === "return" ? instruction : instruction.standingFor("call", to);
    return isInLine(target) ? instruction : jumping(instruction, to);
  });
  return innerReturns.size === 0 ? seen : seen.map((it) => (innerReturns.has(it.address) ? it.endingRetpoline() : it));
}
