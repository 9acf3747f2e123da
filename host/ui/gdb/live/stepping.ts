// Where a step ends. The thread runs to a breakpoint at each such place, so it needs neither ptrace nor the trap flag.

import { substituted } from "../../../model/arithmetic.js";
import { WORD } from "../../../model/record-layout.js";
import { constant, load, register, type Term } from "../../../model/term.js";
import { type Instruction, instructionAt, jumpTarget, leaves } from "../../../x86/index.js";
import { errors } from "../errors.js";
import { slotOf } from "../format/registers.js";
import type { RegisterSet } from "../server/packets.js";
import type { Code } from "./code.js";

/** GDB steps through a source line by its range of addresses. */
export interface StepRange {
  readonly start: bigint;
  readonly end: bigint;
}

/** For one instruction. */
export const NO_RANGE: StepRange = { start: 0n, end: 0n };

export const isWithin = ({ start, end }: StepRange, address: bigint): boolean => start <= address && address < end;

export interface StoppedThread {
  readonly code: Code;
  readonly registers: RegisterSet;
  readonly read: (address: bigint, size: number) => Uint8Array;
}

interface Decoded {
  readonly instruction: Instruction;
  readonly next: bigint;
  /** Of a direct branch, jump or call. */
  readonly target: bigint | undefined;
}

function decode(code: Code, address: bigint): Decoded {
  const { file, bias } = code.fileAt(address);
  const instruction = instructionAt(file, Number(address - bias));
  const target = instruction.target === undefined ? undefined : bias + BigInt(instruction.target);
  return { instruction, next: address + BigInt(instruction.length), target };
}

/** Where it leads is known only when the thread stands at it. */
const isIndirect = ({ instruction, target }: Decoded): boolean =>
  target === undefined && (leaves(instruction) || instruction.flow === "call");

function valueOf(term: Term, thread: StoppedThread): bigint {
  const { pc, registers } = thread.registers;
  const value = substituted(term, (part) => {
    if (part.op === "register") return constant(registers!.readBigUInt64LE(slotOf(part)!.offset));
    if (part.op !== "load") return undefined;
    const bytes = Buffer.from(thread.read(valueOf(part.address, thread), WORD));
    return bytes.length === WORD ? constant(bytes.readBigUInt64LE()) : undefined;
  });
  if (value.op !== "constant") throw errors.nowhereToStop(pc);
  return value.value;
}

function indirectTarget(thread: StoppedThread, { flow, address, length }: Instruction): bigint {
  if (flow === "return") return valueOf(load(register("rsp")), thread);
  const { file, bias } = thread.code.fileAt(thread.registers.pc);
  const { term, slot = 0 } = jumpTarget(file.readAt(address, length).bytes, address);
  return valueOf(term ?? load(constant(bias + BigInt(slot))), thread);
}

const LONGEST_RESOLVER = 100;

/**
 * A function's first call goes through the loader, which looks it up. GDB would step through that, a thousand instructions,
 * so the step ends at the resolver's own jump to the function. Any other routine of the loader's branches before it jumps.
 */
function pastResolver(code: Code, entry: bigint): bigint {
  for (let [address, count] = [entry, 0]; count < LONGEST_RESOLVER; count++) {
    const { instruction, next } = decode(code, address);
    if (instruction.jumpsToRegister) return address;
    if (instruction.flow !== "next" && instruction.flow !== "call") break;
    address = next;
  }
  return entry;
}

/**
 * The places at which the thread leaves `range`, or comes to an instruction that must be looked at again. The step goes on
 * through `unfit` places, and over a call that leads to one. A lone address says that the thread is as good as there.
 */
export function endsOfStep(thread: StoppedThread, range: StepRange, unfit: ReadonlySet<bigint>): bigint[] | bigint {
  const { code } = thread;
  const { pc } = thread.registers;
  const first = decode(code, pc);
  // An `endbr64` does nothing, and stays in place, so a thread that is stopped at one is really past it.
  if (first.instruction.role === "branch-mark") return first.next;

  const successors = (decoded: Decoded): bigint[] => {
    const { instruction, next } = decoded;
    const target = isIndirect(decoded) ? indirectTarget(thread, instruction) : decoded.target;
    if (target === undefined) return [next];
    if (instruction.flow === "branch") return [target, next];
    if (instruction.flow === "call") return [unfit.has(target) ? next : target];
    const entersLoader = instruction.flow === "indirect-jump" && code.isInLoader(target) && !code.isInLoader(pc);
    return [entersLoader ? pastResolver(code, target) : target];
  };
  const reached = new Set(successors(first));
  const ends: bigint[] = [];
  for (const address of reached) {
    const passes = isWithin(range, address) || unfit.has(address);
    if (passes && !code.files.withCodeAt(address)) throw errors.nowhereToStop(pc);
    const decoded = passes ? decode(code, address) : undefined;
    if (decoded && !isIndirect(decoded)) successors(decoded).forEach((it) => reached.add(it));
    else if (unfit.has(address)) throw errors.nowhereToStop(pc);
    else ends.push(address);
  }
  return ends;
}
