// Finds the `syscall` instructions through which a module may change its signal handling, start a process or a
// program, or confine itself.

import iced = require("iced-x86");
import { SYSCALL } from "../generated/layout.js";
import { isImmediate, visitInstructions } from "./decode.js";
import { SYSCALL_BYTES } from "./function-ranges.js";
import { type ModuleCode, reachedFromStart } from "./module-code.js";
import { isSigreturn } from "./sigreturn.js";

export const SIGNAL_CALLS: readonly number[] = [SYSCALL.rt_sigaction, SYSCALL.rt_sigprocmask];
export const PROCESS_CALLS: readonly number[] = [
  SYSCALL.clone,
  SYSCALL.clone3,
  SYSCALL.vfork,
  SYSCALL.execve,
  SYSCALL.execveat,
  SYSCALL.unshare,
  SYSCALL.setns,
  SYSCALL.prctl,
  SYSCALL.seccomp,
];

export interface WatchedCall {
  readonly address: number;
  readonly changesSignals: boolean;
  readonly changesProcess: boolean;
}

/** How far before a `syscall` its number is looked for, in code that cannot be decoded. */
const NEARBY = 48;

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
function suspectsIn(bytes: Uint8Array, start: number, isReached: (address: number) => boolean): WatchedCall[] {
  const calls: { address: number; source: Source; adjacent: boolean }[] = [];
  const loadedWithNumbers = new Set<iced.Register>();
  const targets = new Set<number>();
  const numbersLoaded = new Set<number>();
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
      numbersLoaded.add(moved.number);
    }
    if (destination === iced.Register.RAX) [source, adjacent] = [moved, true];
    return true;
  });

  const mayBe = (numbers: readonly number[], { address, source, adjacent }: (typeof calls)[number]): boolean => {
    const number = adjacent && source && "number" in source ? source.number : undefined;
    if (number !== undefined && numbers.includes(number)) return true;
    if (number !== undefined && !targets.has(address)) return false;
    // A wrapper that takes any number runs straight into its call. A branch to one is the compiler reusing a known rax.
    const isUnknown = !source || ("register" in source && !loadedWithNumbers.has(source.register));
    const isPassedIn = isUnknown && !targets.has(address) && address !== start;
    // To patch data that only looks like a call would be worse than to miss one.
    return (isPassedIn || numbers.some((it) => numbersLoaded.has(it))) && isReached(address);
  };
  return calls
    .map((call) => ({
      address: call.address,
      changesSignals: mayBe(SIGNAL_CALLS, call),
      changesProcess: mayBe(PROCESS_CALLS, call),
    }))
    .filter(({ changesSignals, changesProcess }) => changesSignals || changesProcess);
}

export function startsInstruction(bytes: Uint8Array, start: number, address: number): boolean {
  let reached = start;
  visitInstructions(bytes, start, (_, at) => (reached = at) < address);
  return reached === address;
}

/** An address outside every known function is among them where the bytes before it look like such a call. */
export function findWatchedCalls(module: ModuleCode): WatchedCall[] {
  const numbers = SIGNAL_CALLS.map((number) => Buffer.from(Uint32Array.of(number).buffer));
  const found: WatchedCall[] = [];
  for (const segment of module.image.segments.filter(({ executable }) => executable)) {
    const base = Number(segment.address);
    const text = Buffer.from(segment.bytes.buffer, segment.bytes.byteOffset, segment.bytes.length);
    for (let offset = 0; (offset = text.indexOf(SYSCALL_BYTES, offset)) >= 0; offset++) {
      const range = module.rangeAt(base + offset);
      if (!range) {
        const before = text.subarray(Math.max(0, offset - NEARBY), offset);
        if (numbers.some((number) => before.includes(number)))
          found.push({ address: base + offset, changesSignals: true, changesProcess: false });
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
