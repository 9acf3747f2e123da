// Finds the `syscall` instructions through which a module may change its signal handling, start a process or a
// program, confine itself, or make memory executable.

import iced = require("iced-x86");
import { SYSCALL } from "../generated/layout.js";
import { onceEach } from "../model/memo.js";
import { isSigreturn, sigreturnCode } from "./abi.js";
import { isImmediate, visitInstructions, wholeOf } from "./decode.js";
import { SYSCALL_BYTES } from "./function-ranges.js";
import { type ModuleCode, reachedFromStart } from "./module-code.js";

const { FlowControl, Mnemonic, OpKind, Register } = iced;

export const SIGNAL_CALLS: readonly number[] = [SYSCALL.rt_sigaction, SYSCALL.rt_sigprocmask, SYSCALL.sigaltstack];
/** A new program inherits signals that are ignored or blocked. */
export const GUARDED_CALLS: readonly number[] = [
  ...SIGNAL_CALLS,
  SYSCALL.rt_sigreturn,
  SYSCALL.execve,
  SYSCALL.execveat,
];
/** Each takes the protection as its third argument. */
export const MAPPING_CALLS: readonly number[] = [SYSCALL.mmap, SYSCALL.mprotect, SYSCALL.pkey_mprotect];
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
  SYSCALL.setrlimit,
  SYSCALL.prlimit64,
  SYSCALL.mlockall,
  SYSCALL.ptrace,
];

export interface WatchedCall {
  readonly address: number;
  readonly changesSignals: boolean;
  readonly changesProcess: boolean;
  /** Where a child starts, if the call may be clone3. Its hook uses rcx, so no branch may lead there. */
  readonly childStart?: number | undefined;
}

/** How far before a `syscall` its number is looked for, in code that cannot be decoded. */
const NEARBY = 48;

/** Where rax was last loaded from, in the order of the text. */
type Source = { number: number } | { register: iced.Register } | undefined;

function sourceOfMove(instruction: iced.Instruction, mnemonic: iced.Mnemonic): Source {
  if (mnemonic !== Mnemonic.Mov && mnemonic !== Mnemonic.Xor) return undefined;
  const { op1Kind } = instruction;
  const fromRegister = op1Kind === OpKind.Register;
  if (mnemonic === Mnemonic.Xor)
    return fromRegister && instruction.op0Register === instruction.op1Register ? { number: 0 } : undefined;
  if (isImmediate(op1Kind)) return { number: Number(instruction.immediate(1)) };
  return fromRegister ? { register: wholeOf(instruction.op1Register) } : undefined;
}

/** These set up arguments, and change no register but their first operand. */
const MOVES: readonly iced.Mnemonic[] = [Mnemonic.Mov, Mnemonic.Movsxd, Mnemonic.Movzx, Mnemonic.Lea, Mnemonic.Xor];

/** Compilers keep a call's number in any register, and load it far from the call; so a doubtful call is watched. */
function suspectsIn(bytes: Uint8Array, start: number, isReached: (address: number) => boolean): WatchedCall[] {
  const calls: { address: number; source: Source; loadedAt: number | undefined }[] = [];
  const loadedWithNumbers = new Set<iced.Register>();
  const targets = new Set<number>();
  const numbersLoaded = new Set<number>();
  let source: Source;
  /** Where rax was loaded, while only moves have followed. */
  let loadedAt: number | undefined;

  visitInstructions(bytes, start, (instruction, address) => {
    const { mnemonic, op0Kind } = instruction;
    if (mnemonic === Mnemonic.Syscall) calls.push({ address, source, loadedAt });
    if (!MOVES.includes(mnemonic)) loadedAt = undefined;
    if (op0Kind === OpKind.NearBranch64) targets.add(Number(instruction.nearBranchTarget));
    const destination = op0Kind === OpKind.Register ? wholeOf(instruction.op0Register) : Register.None;
    if (destination === Register.None) return true;
    const moved = sourceOfMove(instruction, mnemonic);
    if (moved && "number" in moved) {
      loadedWithNumbers.add(destination);
      numbersLoaded.add(moved.number);
    }
    if (destination === Register.RAX) [source, loadedAt] = [moved, address];
    return true;
  });

  const mayBe = (numbers: readonly number[], { address, source, loadedAt }: (typeof calls)[number]): boolean => {
    const number = loadedAt !== undefined && source && "number" in source ? source.number : undefined;
    if (number !== undefined && numbers.includes(number)) return true;
    if (number !== undefined && ![...targets].some((it) => it > loadedAt! && it <= address)) return false;
    // A wrapper that takes any number runs straight into its call. A branch to one is the compiler reusing a known rax.
    const isUnknown = !source || ("register" in source && !loadedWithNumbers.has(source.register));
    const isPassedIn = isUnknown && !targets.has(address) && address !== start;
    // To patch data that only looks like a call would be worse than to miss one.
    return (isPassedIn || numbers.some((it) => numbersLoaded.has(it))) && isReached(address);
  };
  // Too many functions load such small numbers for a doubtful call to be watched.
  const seemsToBe = (numbers: readonly number[], { address, source }: (typeof calls)[number]): boolean =>
    source !== undefined && "number" in source && numbers.includes(source.number) && isReached(address);
  // restorers.ts has those that unwinders know by their bytes.
  const isUnknownRestorer = (call: (typeof calls)[number]): boolean =>
    seemsToBe([SYSCALL.rt_sigreturn], call) &&
    !isSigreturn(bytes.subarray(Math.max(0, call.address + SYSCALL_BYTES.length - sigreturnCode().length - start)));
  return calls
    .map((call) => {
      const next = call.address + SYSCALL_BYTES.length;
      return {
        address: call.address,
        changesSignals: mayBe(SIGNAL_CALLS, call) || isUnknownRestorer(call),
        changesProcess: mayBe(PROCESS_CALLS, call) || seemsToBe(MAPPING_CALLS, call),
        childStart: mayBe([SYSCALL.clone3], call) && !targets.has(next) ? next : undefined,
      };
    })
    .filter(({ changesSignals, changesProcess }) => changesSignals || changesProcess);
}

export function startsInstruction(bytes: Uint8Array, start: number, address: number): boolean {
  let reached = start;
  visitInstructions(bytes, start, (_, at) => (reached = at) < address);
  return reached === address;
}

export const findWatchedCalls = onceEach((module: ModuleCode): readonly WatchedCall[] =>
  module.systemCallBytes.length === 0 ? [] : module.image.indexed("watched calls", () => scanForCalls(module)),
);

/** Whether the code at `start` loads the number of a signal call, and runs straight into the `syscall` at `call`. */
function leadsToSignalCall(module: ModuleCode, start: number, call: number): boolean {
  let reached = start;
  visitInstructions(module.bytes(start, call + SYSCALL_BYTES.length), start, (instruction, address) => {
    reached = address;
    if (address > start) return [FlowControl.Next, FlowControl.ConditionalBranch].includes(instruction.flowControl);
    const source =
      instruction.op0Kind === OpKind.Register ? sourceOfMove(instruction, instruction.mnemonic) : undefined;
    return !!source && "number" in source && SIGNAL_CALLS.includes(source.number);
  });
  return reached === call;
}

/** Outside every known function, the bytes of a `syscall` are mostly data or an operand, and often follow such a number. */
function isStraySignalCall(module: ModuleCode, address: number): boolean {
  const text = module.texts.findLast(({ start }) => start <= address)!;
  const first = Math.max(text.start, address - NEARBY);
  const before = module.bytes(first, address);
  return (
    SIGNAL_CALLS.some((number) => before.includes(number)) &&
    before.some((_, offset) => leadsToSignalCall(module, first + offset, address))
  );
}

function scanForCalls(module: ModuleCode): WatchedCall[] {
  const found: WatchedCall[] = [];
  let searched = 0;
  for (const address of module.systemCallBytes) {
    if (address < searched || !module.image.isCode(address)) continue;
    const range = module.rangeAt(address);
    if (!range) {
      if (isStraySignalCall(module, address)) found.push({ address, changesSignals: true, changesProcess: false });
      continue;
    }
    const start = Number(range.start);
    const bytes = module.bytes(start, Number(range.end));
    if (isSigreturn(bytes) || !startsInstruction(bytes, start, address)) continue;
    found.push(...suspectsIn(bytes, start, (call) => reachedFromStart(module.functionAt(start)!).has(call)));
    searched = Number(range.end);
  }
  return found;
}
