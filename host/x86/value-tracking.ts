// Follows words through a function's registers and stack slots, to tell which instructions reach the same object.

import iced = require("iced-x86");
import { binary } from "../model/arithmetic.js";
import { cached } from "../model/memo.js";
import { WORD } from "../model/record-layout.js";
import { GENERAL_REGISTERS } from "../model/registers.js";
import { constant, load, plus, register, splitOffset, type Term, type WordSize } from "../model/term.js";
import { ABI, REGISTER } from "./abi.js";
import { type CodeSource, withInstructionAt } from "./decode.js";
import { dwarfNumberOf, writtenBy } from "./register-use.js";
import { registerName } from "./step-terms.js";

const { FlowControl, MemorySizeExt, Mnemonic, OpKind, Register, RegisterExt } = iced;

/** A word that is `offset` more than some other, which `base` names. A narrower copy counts as the word itself. */
export interface Tracked {
  /** Undefined for a number, or an address in the module. */
  readonly base: string | undefined;
  readonly offset: number;
  /** Where it was loaded from a fixed place in the module. */
  readonly slot?: number;
}

/** Its terms are of the state before the instruction. Addresses in the module are those of its file. */
export interface MemoryAccess {
  readonly address: Term;
  readonly size: number;
  readonly isStore: boolean;
  /** Of a plain move to memory: its first word. */
  readonly value?: Term | undefined;
}

interface Effect {
  /** By DWARF's numbers. Of a vector register, only the first word is followed. */
  readonly written: ReadonlyMap<number, Term | undefined>;
  readonly access: MemoryAccess | undefined;
}

interface State {
  readonly registers: readonly (Tracked | undefined)[];
  /** By base and offset. */
  readonly slots: ReadonlyMap<string, Tracked>;
}

/** The ways through a function. */
export interface Edges {
  after(address: number): readonly number[];
  before(address: number): readonly number[];
}

/** `values` has what is known so far. */
type IsLast = (address: number, values: ValueTracking) => boolean;

const MOVES = /^(Mov|Movzx|Movsxd?|V?mov[dq]|V?mov[au]p[sd]|V?movdq[au])$/i;
/** These leave the first word of their first operand as it was. */
const SETS_SECOND_WORD = /^(Punpcklqdq|Movhp[sd]|Movlhps)$/;
const ONLY_READS = /^(Cmp|Test|Bt|Call|Jmp|Push|I?div|I?mul|Prefetch\w*|Fi?ld)$/;
const HIGH_BYTES = [Register.AH, Register.BH, Register.CH, Register.DH];
const LOST_IN_CALLS = Array.from({ length: REGISTER.xmm15 + 1 }, (_, number) => number).filter(
  (number) => number !== REGISTER.rsp && !ABI.calleeSaved.includes(number),
);
/** Most functions settle in this many. After that, a word that changes at a join is given up, so that all do. */
const FREE_PASSES = 6;

function addressOf(it: iced.Instruction): Term | undefined {
  if (it.segmentPrefix === Register.FS || it.segmentPrefix === Register.GS) return undefined;
  if (it.isIpRelMemoryOperand) return constant(it.ipRelMemoryAddress);
  if (it.memoryIndex !== Register.None) return undefined;
  const displacement = BigInt.asIntN(64, it.memoryDisplacement);
  return it.memoryBase === Register.None
    ? constant(displacement)
    : plus(register(registerName(it.memoryBase)), displacement);
}

function operandOf(it: iced.Instruction, index: number): Term | undefined {
  const kind = it.opKind(index);
  if (kind === OpKind.Memory) {
    const [address, size] = [addressOf(it), MemorySizeExt.size(it.memorySize)];
    return address && load(address, Math.min(size, WORD) as WordSize);
  }
  if (kind !== OpKind.Register) return OpKind[kind].startsWith("Immediate") ? constant(it.immediate(index)) : undefined;
  const name = it.opRegister(index);
  if (RegisterExt.isVectorRegister(name)) return { op: "vector", index: RegisterExt.number(name), word: 0 };
  return RegisterExt.isGPR(name) && !HIGH_BYTES.includes(name) ? register(registerName(name)) : undefined;
}

/** What the first operand becomes. */
function resultOf(it: iced.Instruction): Term | undefined {
  const { mnemonic } = it;
  if (mnemonic === Mnemonic.Lea) return addressOf(it);
  if (mnemonic === Mnemonic.Pop) return load(register("rsp"));
  if (it.opCount !== 2) return undefined;
  if (MOVES.test(Mnemonic[mnemonic])) return operandOf(it, 1);
  if (it.op0Kind !== OpKind.Register) return undefined;
  if (SETS_SECOND_WORD.test(Mnemonic[mnemonic])) return operandOf(it, 0);
  if (mnemonic === Mnemonic.Xor && it.op1Kind === OpKind.Register && it.op0Register === it.op1Register)
    return constant(0);
  if (mnemonic !== Mnemonic.Add && mnemonic !== Mnemonic.Sub) return undefined;
  const [left, right] = [operandOf(it, 0), operandOf(it, 1)];
  return left && right && binary(mnemonic === Mnemonic.Add ? "add" : "subtract", left, right);
}

function effectOf(it: iced.Instruction): Effect {
  const { mnemonic, flowControl, op0Kind } = it;
  const isCall = flowControl === FlowControl.Call || flowControl === FlowControl.IndirectCall;
  const lost = isCall ? LOST_IN_CALLS : writtenBy(it).map(dwarfNumberOf);
  const written = new Map<number, Term | undefined>(lost.map((number) => [number, undefined]));
  const result = isCall ? undefined : resultOf(it);
  if (result && op0Kind === OpKind.Register) written.set(dwarfNumberOf(it.op0Register), result);
  if (mnemonic === Mnemonic.Push || mnemonic === Mnemonic.Pop)
    written.set(REGISTER.rsp, plus(register("rsp"), it.stackPointerIncrement));
  const size = MemorySizeExt.size(it.memorySize);
  const hasMemory = Array.from({ length: it.opCount }, (_, index) => it.opKind(index)).includes(OpKind.Memory);
  const address = hasMemory && size > 0 && mnemonic !== Mnemonic.Nop ? addressOf(it) : undefined;
  const isStore = op0Kind === OpKind.Memory && !ONLY_READS.test(Mnemonic[mnemonic]);
  return { written, access: address && { address, size, isStore, value: isStore ? result : undefined } };
}

const isSame = (a: Tracked | undefined, b: Tracked | undefined): boolean =>
  a?.base === b?.base && a?.offset === b?.offset;
const slotAt = ({ base, offset }: Tracked, more = 0): string => `${base} ${offset + more}`;

function evaluate(term: Term, state: State): Tracked | undefined {
  const { base, offset } = splitOffset(term);
  const more = Number(BigInt.asIntN(64, offset));
  if (!Number.isSafeInteger(more)) return undefined;
  if (!base) return { base: undefined, offset: more };
  if (more !== 0) {
    const word = evaluate(base, state);
    return word && { base: word.base, offset: word.offset + more };
  }
  if (base.op === "register") return state.registers[GENERAL_REGISTERS.findIndex((it) => it === base.register)];
  if (base.op === "vector") return base.word === 0 ? state.registers[REGISTER.xmm0 + base.index] : undefined;
  const address = base.op === "load" && base.size === WORD ? evaluate(base.address, state) : undefined;
  if (!address || address.base !== undefined) return address && state.slots.get(slotAt(address));
  return { base: `at ${address.offset}`, offset: 0, slot: address.offset };
}

function stateAfter(address: number, { written, access }: Effect, state: State): State {
  const registers = written.size === 0 ? state.registers : [...state.registers];
  for (const [number, term] of written)
    if (number >= 0 && number <= REGISTER.xmm15)
      (registers as Tracked[])[number] = (term && evaluate(term, state)) ?? { base: `${address} ${number}`, offset: 0 };
  const place = access?.isStore ? evaluate(access.address, state) : undefined;
  const isOnStack = place && [REGISTER.rsp, state.registers[REGISTER.rsp]!.base].map(String).includes(place.base!);
  if (!access || !place || !isOnStack) return { registers, slots: state.slots };
  const slots = new Map(state.slots);
  for (let more = 1 - WORD; more < access.size; more++) slots.delete(slotAt(place, more));
  const value = access.size === WORD && access.value ? evaluate(access.value, state) : undefined;
  return { registers, slots: value ? slots.set(slotAt(place), value) : slots };
}

/** A register that differs between the ways to `address` holds a word that is named after that place. */
function merged(address: number, [first, ...others]: readonly State[]): State {
  if (others.length === 0) return first!;
  const registers = first!.registers.map((word, number) =>
    others.every((it) => isSame(it.registers[number], word)) ? word : { base: `${address} in ${number}`, offset: 0 },
  );
  const slots = [...first!.slots].filter(([slot, word]) => others.every((it) => isSame(it.slots.get(slot), word)));
  return { registers, slots: new Map(slots) };
}

const areAlike = (a: State, b: State): boolean =>
  a.registers.every((word, number) => isSame(word, b.registers[number])) &&
  a.slots.size === b.slots.size &&
  (a.slots === b.slots || [...a.slots].every(([slot, word]) => isSame(word, b.slots.get(slot))));

/** Each instruction comes before its successors, except round a loop. */
function inFlowOrder(edges: Edges, start: number): number[] {
  const [finished, seen] = [[] as number[], new Set([start])];
  for (const path = [start]; path.length > 0;) {
    const next = edges.after(path.at(-1)!).find((it) => !seen.has(it));
    if (next === undefined) finished.push(path.pop()!);
    else path.push(next);
    seen.add(next ?? start);
  }
  return finished.reverse();
}

const AT_ENTRY: State = {
  registers: Array.from({ length: REGISTER.xmm15 + 1 }, (_, number) => ({ base: String(number), offset: 0 })),
  slots: new Map(),
};

/** What holds before each instruction on all the ways from one. A callee is taken to leave its caller's slots alone. */
export class ValueTracking {
  readonly #states = new Map<number, State>();

  private constructor(
    private readonly code: CodeSource,
    private readonly edges: Edges,
    private readonly effects: Map<number, Effect>,
  ) {}

  static fromEntry(code: CodeSource, edges: Edges, entry: number): ValueTracking {
    return new ValueTracking(code, edges, new Map()).#run(entry, AT_ENTRY, () => false);
  }

  /** Along only the ways from `start`, each up to an instruction that `isLast`. Words keep their bases. */
  from(start: number, isLast: IsLast): ValueTracking {
    return new ValueTracking(this.code, this.edges, this.effects).#run(start, this.#states.get(start)!, isLast);
  }

  /** The instructions that control comes to. */
  get reached(): number[] {
    return [...this.#states.keys()];
  }

  reaches(address: number): boolean {
    return this.#states.has(address);
  }

  /** Undefined too for an access with an index. */
  accessAt(address: number): MemoryAccess | undefined {
    return this.#effectAt(address).access;
  }

  valueAt(address: number, term: Term): Tracked | undefined {
    const state = this.#states.get(address);
    return state && evaluate(term, state);
  }

  /** How far `term` is past `word`, where that is known. */
  distanceAt(address: number, term: Term, word: Tracked): number | undefined {
    const found = this.valueAt(address, term);
    return found && found.base === word.base ? found.offset - word.offset : undefined;
  }

  /** A term that gives `word` at an instruction. */
  termAt(address: number, word: Tracked): Term | undefined {
    for (const name of GENERAL_REGISTERS) {
      const distance = this.distanceAt(address, register(name), word);
      if (distance !== undefined) return plus(register(name), -distance);
    }
    return undefined;
  }

  #effectAt(address: number): Effect {
    return cached(this.effects, address, () => withInstructionAt(this.code, address, effectOf));
  }

  #run(start: number, first: State, isLast: IsLast): this {
    const after = new Map<number, State>();
    const order = inFlowOrder(this.edges, start);
    for (let pass = 0, changed = new Set([start]); changed.size > 0; pass++) {
      for (const address of order) {
        if (!changed.delete(address)) continue;
        const ways = this.edges.before(address);
        const earlier = this.#states.get(address);
        const isJoin = ways.length > 1 || address === start;
        const kept = [address === start ? first : undefined, isJoin && pass >= FREE_PASSES ? earlier : undefined];
        const state = merged(
          address,
          [...kept, ...ways.map((it) => after.get(it))].filter((it) => it !== undefined),
        );
        if (earlier && areAlike(earlier, state)) continue;
        this.#states.set(address, state);
        if (address !== start && isLast(address, this)) continue;
        after.set(address, stateAfter(address, this.#effectAt(address), state));
        for (const next of this.edges.after(address)) changed.add(next);
      }
    }
    return this;
  }
}
