// Finds the `syscall` instructions through which a module may change a signal's action or mask.

import iced from "iced-x86";
import { SYSCALL } from "../generated/layout.js";
import { isImmediate, visitInstructions } from "./decode.js";
import { encode } from "./encode.js";
import { type ModuleCode, reachedFromStart } from "./module-code.js";
import { eax } from "./operands.js";
import { isSigreturn } from "./sigreturn.js";

export const GUARDED_CALLS = [SYSCALL.rt_sigaction, SYSCALL.rt_sigprocmask] as const;

const SYSCALL_BYTES = encode("Syscall", []);
/** How far before a `syscall` its number is looked for, in code that cannot be decoded. */
const NEARBY = 48;

const isGuarded = (number: number): boolean => GUARDED_CALLS.some((guarded) => guarded === number);

/** Where rax was last loaded from, in the order of the text. */
type Source = { number: number } | { register: iced.Register } | undefined;

function sourceOfMove(instruction: iced.Instruction): Source {
  const { mnemonic, op1Kind } = instruction;
  const fromRegister = op1Kind === iced.OpKind.Register;
  if (mnemonic === iced.Mnemonic.Xor && fromRegister && instruction.op0Register === instruction.op1Register) {
    return { number: 0 };
  }
  if (mnemonic !== iced.Mnemonic.Mov) return undefined;
  if (isImmediate(op1Kind)) return { number: Number(instruction.immediate(1)) };
  return fromRegister ? { register: iced.RegisterExt.fullRegister(instruction.op1Register) } : undefined;
}

/** Compilers keep a call's number in any register, and load it far from the call; so where in doubt, it counts. */
function suspectsIn(bytes: Uint8Array, start: number, isReached: (address: number) => boolean): number[] {
  const calls: { address: number; source: Source; adjacent: boolean }[] = [];
  const loadedWithNumbers = new Set<iced.Register>();
  const targets = new Set<number>();
  let namesGuardedCall = false;
  let source: Source;
  let adjacent = false;

  visitInstructions(bytes, start, (instruction, address) => {
    if (instruction.mnemonic === iced.Mnemonic.Syscall) calls.push({ address, source, adjacent });
    adjacent = false;
    const kind = instruction.opCount > 0 ? instruction.op0Kind : undefined;
    if (kind === iced.OpKind.NearBranch64) targets.add(Number(instruction.nearBranchTarget));
    if (kind !== iced.OpKind.Register) return true;
    const destination = iced.RegisterExt.fullRegister(instruction.op0Register);
    const moved = sourceOfMove(instruction);
    if (moved && "number" in moved) {
      loadedWithNumbers.add(destination);
      namesGuardedCall ||= isGuarded(moved.number);
    }
    if (destination === iced.Register.RAX) [source, adjacent] = [moved, true];
    return true;
  });

  const isSuspect = ({ address, source, adjacent }: (typeof calls)[number]): boolean => {
    const number = adjacent && source && "number" in source ? source.number : undefined;
    if (number !== undefined && isGuarded(number)) return true;
    if (number !== undefined && !targets.has(address)) return false;
    const isPassedIn = !source || ("register" in source && !loadedWithNumbers.has(source.register));
    // To patch data that only looks like a call would be worse than to miss one.
    return (namesGuardedCall || isPassedIn) && isReached(address);
  };
  return calls.filter(isSuspect).map((call) => call.address);
}

function startsInstruction(bytes: Uint8Array, start: number, address: number): boolean {
  let reached = start;
  visitInstructions(bytes, start, (_, at) => (reached = at) < address);
  return reached === address;
}

/** An address outside every known function is among them where the bytes before it look like such a call. */
export function findSignalCalls(module: ModuleCode): number[] {
  const loads = GUARDED_CALLS.map((number) => encode("Mov_r32_imm32", [eax, number]));
  const found: number[] = [];
  for (const segment of module.image.segments.filter(({ executable }) => executable)) {
    const base = Number(segment.address);
    const text = Buffer.from(segment.bytes.buffer, segment.bytes.byteOffset, segment.bytes.length);
    for (let offset = 0; (offset = text.indexOf(SYSCALL_BYTES, offset)) >= 0; offset++) {
      const range = module.rangeAt(base + offset);
      if (!range) {
        const before = text.subarray(Math.max(0, offset - NEARBY), offset);
        if (loads.some((load) => before.includes(Buffer.from(load)))) found.push(base + offset);
        continue;
      }
      const start = Number(range.start);
      const bytes = module.bytes(start, Number(range.end));
      if (isSigreturn(bytes) || !startsInstruction(bytes, start, base + offset)) continue;
      found.push(...suspectsIn(bytes, start, (address) => reachedFromStart(module.functionAt(start)!).has(address)));
      offset = Number(range.end) - base - 1;
    }
  }
  return found;
}
