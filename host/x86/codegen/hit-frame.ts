// The registers and stack of a trampoline during a hit. Generated code works in rax, rcx and rdx, and keeps its state in
// the registers that are named here. Every other register holds the program's own value.

import { WRITER } from "../../generated/layout.js";
import type { LiveAddress } from "../../model/address.js";
import type { RuntimeSymbol } from "../../model/plan.js";
import { WORD } from "../../model/record-layout.js";
import { ARGUMENT_REGISTERS, type GeneralRegister } from "../../model/registers.js";
import type { Term } from "../../model/term.js";
import type { Throttle } from "./adaptive-sampling.js";
import { type Assembler, type Condition, Label } from "./assembler.js";
import { type Entering, type HitStack, restoreFlags } from "./hit-stack.js";
import type { ProbeAtSite } from "./hit.js";
import {
  at,
  eax,
  edx,
  general,
  type Memory,
  type Operand,
  r12,
  r13,
  r14,
  r15,
  rax,
  rbx,
  type Register,
  rsp,
} from "./operands.js";
import type { Within } from "./speculation.js";

/** Where the things that generated code refers to are, in the process. */
export interface Surroundings {
  addressOf(symbol: RuntimeSymbol): LiveAddress;
  /** Where libc keeps a thread's id, from its fs base. Zero where that is not known. */
  readonly tidOffset: number;
  readonly hitStack: HitStack;
  readonly followsForks: boolean;
  /** The shared buffer's `struct control`. */
  readonly control: LiveAddress;
  countersOf(tracepoint: number): LiveAddress;
  stateVariable(name: string): LiveAddress;
  /** A number for what a function's entry keeps under this name. It lasts through changes of the tracepoints. */
  slotOf(name: string): number;
  /** The table of open calls of one size. */
  callTable(size: number): LiveAddress;
  /** The `struct tables`. */
  readonly tables: LiveAddress;
  nanosecondsATick(): number;
  /** The fewest ticks that code turns into at least so many nanoseconds. */
  ticksIn(nanoseconds: bigint): bigint;
  /** One instant, by the processor's counter and by the monotonic clock. */
  readonly clockOrigin: { readonly ticks: bigint; readonly nanoseconds: bigint };
  readonly cpuFlags: ReadonlySet<string>;
  readonly within?: Within | undefined;
  /** Under --max-overhead. */
  readonly throttleOf?: ((probe: ProbeAtSite) => Throttle | undefined) | undefined;
}

/** Where to go when a term fails, and how much was pushed at that place. */
export interface Failure {
  readonly label: () => Label;
  readonly pushed: number;
}

/** Leaves a value in rax. */
export type Emitter = () => void;

export interface TermEmitter {
  /** Leaves the term's value in rax. */
  emit(term: Term, failure: Failure): void;
  /** Jumps where the term's truth is `isTrue`. */
  jumpIf(term: Term, isTrue: boolean, target: Label, failure: Failure): void;
}

/** Sets any register, and changes no other. */
export interface Loader {
  readonly kind: "loader";
  load(to: Register): void;
}

/** All but an emitter must get their values through rsp or the registers below, which a call keeps. */
export type Argument = Emitter | Loader | Operand;

const isPlace = (it: Argument): it is Register | Memory => typeof it === "object" && it.kind !== "loader";

/** As a call's first emitter. */
export const IN_RAX: Emitter = () => undefined;

/** The record being written. */
export const RECORD_REGISTER = r12;
/** While statements run, before there is a record: the thread's own memory. */
export const MEMORY_REGISTER = r12;
export const WRITER_REGISTER = rbx;
/** At a return: the open call. */
export const CALL_REGISTER = r14;
/** At an entry: the word that numbers the call, or zero until a hit has taken one. */
export const NUMBER_REGISTER = r14;
/** Where a call begins or ends: the time. */
export const TICKS_REGISTER = r15;
export const OWNER = at(WRITER_REGISTER, WRITER.owner, 32);

/** Where the next bytes of the record's tail go, or of a key. */
export const TAIL_REGISTER = r13;

/** Within a walk, which saves both: where the room for its items ends, and twice the steps that it has left, plus `mayFault`. */
export const ROOM_REGISTER = r14;
export const STEPS_REGISTER = r15;

/** A frame that has saved these spares each call from doing so. */
export const CALL_CLOBBERS: readonly GeneralRegister[] = ["rsi", "rdi", "r8", "r9", "r10", "r11"];

/** What `emitRoutineCall` pushes. */
const ROUTINE_WORDS = ["probe", "return address"] as const;

type Saved = GeneralRegister | (typeof ROUTINE_WORDS)[number];

/** The routine leaves every register and flag as it was before this. */
export function emitRoutineCall(code: Assembler, { hitStack }: Surroundings, routine: Label, probe: number): void {
  const skipped = new Label();
  hitStack.enter(code, skipped);
  code.pushNumber(probe);
  code.call(routine);
  hitStack.leave(code, skipped);
}

export class HitFrame {
  /** In the order of their pushes. */
  readonly #saved: Saved[] = [];
  readonly #skipped = new Label();
  #pushed = 0;
  /** It is the frame of a walk's routine, whose caller has saved every register that a call may lose. */
  isInWalk = false;

  /** Its lowest bit says that the thread is known to be one that may fault, so that a read need not ask. */
  mayFault: Loader | Register | 0 = 0;

  static ofWalk(code: Assembler, surroundings: Surroundings): HitFrame {
    return Object.assign(new HitFrame(code, surroundings), { isInWalk: true, mayFault: STEPS_REGISTER });
  }

  /** For code that reads through several pointers. No signal's handler runs within a hit, so the answer lasts. */
  askingOnceWhetherMayFault(emit: () => void): void {
    if (this.mayFault !== 0) return emit();
    this.call("guard_may_fault");
    const answer = this.allot(1);
    this.code.mov(answer(0), rax);
    this.mayFault = { kind: "loader", load: (to) => this.code.mov(to, answer(0)) };
    emit();
    this.mayFault = 0;
    this.reserve(-WORD);
  }

  /** `isRoutine` says that many sites share the code, and come to it by `emitRoutineCall`. */
  constructor(
    readonly code: Assembler,
    readonly surroundings: Surroundings,
    readonly isRoutine = false,
  ) {}

  enter(registers: readonly GeneralRegister[], entering: Entering = {}): void {
    const { code } = this;
    const { hitStack } = this.surroundings;
    if (this.isRoutine) this.#saved.push(...ROUTINE_WORDS);
    else hitStack.enter(code, this.#skipped, entering);
    for (const name of registers) code.push(general[name]);
    this.#saved.push(...registers);
    if (entering.needsRsp && !this.isRoutine) this.noteProgramStackInRax();
  }

  /** Spares the next `loadProgramStack` its load. */
  noteProgramStackInRax(): void {
    const { savedRsp } = this.surroundings.hitStack;
    if (savedRsp) this.code.noteRaxIsAt(savedRsp(this.#depth));
  }

  /** Into rax: what eflags held at the site. Hits change only the flags that were saved. */
  loadFlags(): void {
    restoreFlags(this.code, this.surroundings.hitStack.savedFlags(this.#depth));
    this.code.emit("Pushfq");
    this.code.pop(rax);
  }

  /** Where there are several ways out, `isUsual` marks the one that leaves things as if the frame had not run. */
  leave(isUsual = true): void {
    const { code } = this;
    for (const name of this.#saved.toReversed())
      if (name !== "probe" && name !== "return address") code.pop(general[name]);
    if (this.isRoutine) code.emit("Retnq_imm16", WORD);
    else this.surroundings.hitStack.leave(code, isUsual ? this.#skipped : undefined);
  }

  /** What a register held at the site: in itself, or where it was saved. */
  original(name: Exclude<GeneralRegister, "rsp">): Register | Memory {
    if (name === "rax") return this.surroundings.hitStack.savedRax(this.#depth);
    return this.#saved.includes(name) ? this.#placeOf(name) : general[name];
  }

  /** In a routine: leaves the number of the probe that called it in rax. */
  readonly loadProbe: Emitter = () => this.code.mov(rax, this.#placeOf("probe"));

  /** Undefined where hits have no stack of their own. */
  get knownGoroutine(): Memory | undefined {
    return this.isInWalk ? undefined : this.surroundings.hitStack.knownGoroutine?.(this.#depth);
  }

  get #depth(): number {
    return this.#pushed + this.#saved.length * WORD;
  }

  #placeOf(name: Saved): Memory {
    return at(rsp, this.#depth - (1 + this.#saved.indexOf(name)) * WORD);
  }

  /** Sets the register to what rsp was at the site, plus `offset`. */
  loadProgramStack(to: Register, offset = 0): void {
    this.surroundings.hitStack.loadProgramStack(this.code, to, this.#depth, offset);
  }

  push(register: Register): void {
    this.code.push(register);
    this.#pushed += WORD;
  }

  pop(register: Register): void {
    this.code.pop(register);
    this.#pushed -= WORD;
  }

  /** Takes stack, or with a negative size gives it back. */
  reserve(size: number): void {
    this.code.lea(rsp, at(rsp, -size));
    this.#pushed += size;
  }

  get pushed(): number {
    return this.#pushed;
  }

  /** Takes words of stack, and gives where each is from then on. */
  allot(words: number): (index: number) => Memory {
    this.reserve(words * WORD);
    const pushed = this.#pushed;
    return (index) => at(rsp, this.#pushed - pushed + index * WORD);
  }

  /** From a walk's routine. */
  return(): void {
    if (this.#pushed > 0) this.code.lea(rsp, at(rsp, this.#pushed));
    this.code.emit("Retnq");
  }

  /** The registers that a call may lose, and that still hold the program's values. */
  get unsavedClobbers(): Register[] {
    return this.isInWalk ? [] : CALL_CLOBBERS.filter((name) => !this.#saved.includes(name)).map((it) => general[it]);
  }

  /** Code that seldom runs. It starts, and must end, with the stack as it is now. */
  aside(emit: () => void, pushed = this.#pushed, mayFault = this.mayFault): Label {
    return this.code.defer(() => {
      this.#pushed = pushed;
      this.mayFault = mayFault;
      emit();
    });
  }

  /** Code to call from a frame like this one, with nothing pushed. */
  subroutine(emit: () => void): Label {
    return this.aside(() => {
      emit();
      this.code.emit("Retnq");
    }, WORD);
  }

  /** `recover` is written only if something can fail. */
  failure(recover: () => void): Failure {
    const [pushed, mayFault] = [this.#pushed, this.mayFault];
    let label: Label | undefined;
    return { label: () => (label ??= this.aside(recover, pushed, mayFault)), pushed };
  }

  fail(failure: Failure): void {
    if (this.#pushed !== failure.pushed) this.code.lea(rsp, at(rsp, this.#pushed - failure.pushed));
    this.code.jmp(failure.label());
  }

  failIf(condition: Condition, failure: Failure): void {
    this.code.jumpIf(
      condition,
      this.#pushed === failure.pushed ? failure.label() : this.aside(() => this.fail(failure)),
    );
  }

  addressOf(place: Memory): Loader {
    return { kind: "loader", load: (to) => this.code.lea(to, place) };
  }

  load(to: Register, value: Loader | Operand): void {
    if (typeof value === "object" && value.kind === "loader") value.load(to);
    else this.code.mov(to, value);
  }

  /** The result is in rax, and rdx too for an outcome. rcx is lost. */
  call(symbol: RuntimeSymbol, ...parameters: Argument[]): void {
    const registers = ARGUMENT_REGISTERS.map((name) => general[name]);
    const clobbered = this.unsavedClobbers;
    for (const register of clobbered) this.push(register);
    // An emitter may read the program's registers, so none is overwritten until the last has run.
    const emitted = parameters.flatMap((emit, index) => (typeof emit === "function" ? [{ emit, index }] : []));
    const last = emitted.pop();
    for (const { emit } of emitted) {
      emit();
      this.push(rax);
    }
    last?.emit();
    if (last) this.code.mov(registers[last.index]!, rax);
    for (const { index } of emitted.reverse()) this.pop(registers[index]!);
    // Plain moves come first, while the assembler still knows what rax holds.
    parameters.forEach((it, index) => isPlace(it) && this.code.mov(registers[index]!, it));
    parameters.forEach((it, index) => typeof it !== "function" && !isPlace(it) && this.load(registers[index]!, it));
    this.code.mov(rax, this.surroundings.addressOf(symbol));
    this.code.emit("Call_rm64", rax);
    for (const register of clobbered.toReversed()) this.pop(register);
  }

  /** Stores the time. rax and rdx are lost. */
  stamp(to: Memory): void {
    this.code.emit("Rdtsc");
    this.code.mov({ ...to, bits: 32 }, eax);
    this.code.mov({ ...to, offset: to.offset + WORD / 2, bits: 32 }, edx);
  }
}
