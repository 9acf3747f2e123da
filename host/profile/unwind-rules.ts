// How to get from a frame to its caller's, as libdw reads it from `.eh_frame` and `.debug_frame`.

import { OP } from "../debuginfo/dwarf/constants.js";
import { libdw, OPERATION } from "../debuginfo/dwarf/libdw.js";
import type { Module } from "../debuginfo/module.js";
import { free, loadLibrary, NULL, type Pointer, viewOf } from "../debuginfo/native.js";
import { once } from "../model/memo.js";
import { WORD } from "../model/record-layout.js";
import { unlessDamaged } from "./errors.js";

/** DWARF's numbers. */
export const REGISTER = { rbx: 3, rbp: 6, rsp: 7, r12: 12, r13: 13, r14: 14, r15: 15, pc: 16 } as const;
const REGISTER_COUNT = REGISTER.pc + 1;
const KEPT_BY_CALLS = Object.values(REGISTER).filter((number) => number !== REGISTER.rsp);
const ALL_REGISTERS = Array.from({ length: REGISTER_COUNT }, (_, number) => number);

/** A frame that is being left. What is not known is NaN. */
export interface Walk {
  readonly registers: readonly number[];
  /** The canonical frame address, once it has been worked out. */
  readonly frame: number;
  read(address: number): number;
}

type Formula = (walk: Walk) => number;

export interface UnwindRule {
  readonly frame: Formula;
  /** The registers that the caller had otherwise. The outermost frame has no `pc` among them. */
  readonly saved: readonly { readonly register: number; readonly isInMemory: boolean; readonly formula: Formula }[];
  /** The kernel made the frame, and its "caller" is the code that a signal interrupted. */
  readonly isSignal?: boolean;
}

const UNKNOWN: Formula = () => NaN;
export const OUTERMOST: UnwindRule = { frame: UNKNOWN, saved: [] };

/** The return address is `depth` bytes above that register, with the caller's frame pointer under it. */
export function ruleOfDepth(register: number, depth: number): UnwindRule {
  const pushed = depth > 0 ? [REGISTER.pc, REGISTER.rbp] : [REGISTER.pc];
  return {
    frame: ({ registers }) => registers[register]! + depth + WORD,
    saved: pushed.map((number, index) => ({
      register: number,
      isInMemory: true,
      formula: ({ frame }) => frame - WORD * (index + 1),
    })),
  };
}

const OP_GE = 0x2a;
/** Those that compilers, linkers and hand-written assembly use. */
const BINARY = new Map<number, (left: number, right: number) => number>([
  [OP.plus, (left, right) => left + right],
  [OP.minus, (left, right) => left - right],
  [OP.mul, (left, right) => left * right],
  [OP.shl, (left, right) => left * 2 ** right],
  [OP.and, (left, right) => (Number.isInteger(left + right) ? Number(BigInt(left) & BigInt(right)) : NaN)],
  [OP_GE, (left, right) => Number(left >= right)],
]);

/** From libdw's Dwarf_Op. */
function formulaOf(operations: Buffer): Formula {
  const stack: Formula[] = [];
  const pop = (): Formula => stack.pop() ?? UNKNOWN;
  const pushRegister = (number: number, offset = 0): number =>
    stack.push(({ registers }) => (registers[number] ?? NaN) + offset);
  for (let at = 0; at < operations.length; at += OPERATION.size) {
    const code = operations.readUInt8(at + OPERATION.code);
    const first = Number(operations.readBigInt64LE(at + OPERATION.first));
    const binary = BINARY.get(code);
    if (binary) {
      const [right, left] = [pop(), pop()];
      stack.push((walk) => binary(left(walk), right(walk)));
    } else if (code === OP.plusUconst || code === OP.deref) {
      const operand = pop();
      stack.push(code === OP.deref ? (walk) => walk.read(operand(walk)) : (walk) => operand(walk) + first);
    } else if (code === OP.callFrameCfa) stack.push(({ frame }) => frame);
    else if (code >= OP.breg0 && code <= OP.breg31) pushRegister(code - OP.breg0, first);
    else if (code === OP.bregx) pushRegister(first, Number(operations.readBigInt64LE(at + OPERATION.second)));
    else if (code === OP.regx) pushRegister(first);
    else if (code >= OP.lit0 && code <= OP.lit31) stack.push(() => code - OP.lit0);
    else if (code >= OP.const1u && code <= OP.consts) stack.push(() => first);
    else if (code !== OP.stackValue) return UNKNOWN;
  }
  return pop();
}

const frameRegister = once(() =>
  loadLibrary("libdw.so.1", "libdw1").func(
    "int dwarf_frame_register(uintptr_t frame, int number, void *room, uintptr_t operations, uintptr_t count)",
  ),
);
/** libdw builds the usual rules here, of three operations at most. */
const OPERATIONS_ROOM = Buffer.allocUnsafeSlow(3 * OPERATION.size);

function ruleOfFrame(frame: Pointer): UnwindRule | undefined {
  const api = libdw();
  const [, signal, , operations, count] = api.results;
  const given = (): Buffer => viewOf(operations.word(), count.word() * OPERATION.size);
  api.dwarf_frame_info(frame, NULL, NULL, signal.cleared());
  const isSignal = signal.word() !== 0;
  if (api.dwarf_frame_cfa(frame, operations.pointer, count.pointer) !== 0) return undefined;
  const frameFormula = formulaOf(given());
  const saved = (isSignal ? ALL_REGISTERS : KEPT_BY_CALLS).flatMap((register) => {
    const failed = frameRegister()(frame, register, OPERATIONS_ROOM, operations.pointer, count.pointer) !== 0;
    if (failed || count.word() === 0) return [];
    const bytes = given();
    const last = bytes.readUInt8(bytes.length - OPERATION.size + OPERATION.code);
    return { register, isInMemory: last !== OP.stackValue && last !== OP.regx, formula: formulaOf(bytes) };
  });
  return saved.some(({ register }) => register === REGISTER.pc) ? { frame: frameFormula, saved, isSignal } : OUTERMOST;
}

function ruleIn(table: Pointer, address: number): UnwindRule | undefined {
  const [found] = libdw().results;
  if (table === NULL || libdw().dwarf_cfi_addrframe(table, address, found.pointer) !== 0) return undefined;
  const frame = found.word();
  try {
    return ruleOfFrame(frame);
  } finally {
    free()(frame);
  }
}

const GO_OUTERMOST = new Set(["runtime.goexit", "runtime.mstart", "runtime.rt0_go"]);

/** Those of one file, by its own addresses. */
export class UnwindRules {
  readonly #known = new Map<number, UnwindRule | null>();
  #table: Pointer | undefined;

  constructor(private readonly module: Module) {}

  at(address: number): UnwindRule | null {
    let rule = this.#known.get(address);
    if (rule === undefined) this.#known.set(address, (rule = unlessDamaged(() => this.#find(address)) ?? null));
    return rule;
  }

  close(): void {
    if (this.#table) libdw().dwarf_cfi_end(this.#table);
    this.#table = undefined;
  }

  #find(address: number): UnwindRule | undefined {
    const { module } = this;
    const go = module.isGo ? module.goFunctions().at(address) : undefined;
    // Where Go switches stacks there is no depth, and the walk ends.
    if (go) return GO_OUTERMOST.has(go.name) ? OUTERMOST : ruleOfDepth(REGISTER.rsp, go.depthAt(address) ?? NaN);
    this.#table ??= libdw().dwarf_getcfi_elf(module.file.handle);
    return (
      ruleIn(this.#table, address) ?? ruleIn(libdw().dwarf_getcfi(module.debugInfo()?.session.handle ?? NULL), address)
    );
  }
}
