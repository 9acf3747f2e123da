// The code of one probe: from finding its thread's writer to publishing its record.

import { COUNTERS, GATE, NATIVE, RECORD, WRITER } from "../../generated/layout.js";
import { advance, type LiveAddress } from "../../model/address.js";
import type { ProbeProgram } from "../../model/probe.js";
import { hasTail, layOut } from "../../model/record-layout.js";
import { constant, type Term } from "../../model/term.js";
import { emitThrottling, emitPassing } from "./adaptive-sampling.js";
import { type Assembler, Label } from "./assembler.js";
import { emitNumbering, recordsCallNumber } from "./call-terms.js";
import { emitClockReading, emitStamp } from "./clock.js";
import { FieldCode } from "./field-code.js";
import {
  type HitFrame,
  NUMBER_REGISTER,
  OWNER,
  RECORD_REGISTER,
  type Surroundings,
  TAIL_REGISTER,
  TICKS_REGISTER,
  WRITER_REGISTER,
} from "./hit-frame.js";
import { at, eax, ebx, ecx, edx, rax, rcx, rdx, rsp, threadLocal } from "./operands.js";
import { emitPrefetch } from "./prefetch.js";
import { SpeculationCode, type WithinRole } from "./speculation.js";
import { emitStatements } from "./statement-code.js";
import { type SiteContext, TermCode } from "./term-code.js";

export interface ProbeAtSite extends SiteContext {
  /** What its records are marked with. */
  readonly number: number;
  readonly tracepoint: number;
  readonly pc: LiveAddress;
  readonly program: ProbeProgram;
  readonly isTrap?: boolean;
  /** Only under --within. */
  readonly withinRole?: WithinRole | undefined;
  readonly every: number | undefined;
  readonly limit: number | undefined;
  /** `emitSignalProbe` writes the code that records each step. */
  readonly stepping?: { readonly count: number; emitSignalProbe(code: Assembler): void } | undefined;
}

const STACK = at(WRITER_REGISTER, WRITER.stack);

class Hit {
  readonly code: Assembler;
  readonly surroundings: Surroundings;
  readonly numbersCall: boolean;
  readonly #frame: HitFrame;
  readonly #terms: TermCode;
  readonly #speculation: SpeculationCode | undefined;
  readonly #counters: LiveAddress;
  readonly #releaseWriter = new Label();
  readonly #done = new Label();
  readonly #withoutWriter: Label;

  constructor(
    frame: HitFrame,
    readonly probe: ProbeAtSite,
    readonly isStamped: boolean,
    readonly readsClock: boolean,
  ) {
    this.numbersCall = !probe.call && recordsCallNumber(probe.program);
    this.#frame = frame;
    this.code = frame.code;
    this.surroundings = frame.surroundings;
    this.#terms = new TermCode(frame, probe);
    this.#speculation = probe.withinRole && new SpeculationCode(frame, probe);
    this.#counters = frame.surroundings.countersOf(probe.tracepoint);
    // An entry's call is timed even so.
    this.#withoutWriter =
      readsClock && !probe.call
        ? frame.aside(() => {
            emitClockReading(frame);
            this.code.jmp(this.#done);
          })
        : this.#done;
  }

  /** The hit before, at the same instruction, hands on the writer if it had one. */
  emit(previous: Hit | undefined, isLast: boolean): void {
    const { program } = this.probe;
    const throttle = this.surroundings.throttleOf?.(this.probe);
    const passed = new Label();
    const { numbersCall } = this;
    const mayRecord = program.condition?.op !== "constant" || program.condition.value !== 0n;

    if (previous) this.#takeWriterFrom(previous);
    else this.#takeWriter();
    if (this.readsClock) emitClockReading(this.#frame, true);
    this.#speculation?.begin();
    if (numbersCall && !previous?.numbersCall) emitNumbering(this.#frame);
    if (throttle) emitPassing(this.#frame, throttle, passed);
    if (program.statements) emitStatements(this.#frame, this.probe, this.isStamped, () => this.#giveUp(COUNTERS.lost));
    if (this.probe.withinRole === "exit") this.#endCall(this.#speculation!);
    else if (mayRecord) this.#record(numbersCall);
    this.code.bind(this.#releaseWriter);
    if (throttle)
      emitThrottling(this.#frame, throttle, this.#frame.isRoutine ? this.#frame.loadProbe : this.probe.number);
    this.code.bind(passed);
    if (!isLast) return;
    this.code.and(OWNER, ~NATIVE.WRITER_BUSY);
    this.code.bind(this.#done);
  }

  #record(numbersCall: boolean): void {
    const { program, every = 1 } = this.probe;
    if (program.condition) this.#checkCondition(program.condition);
    if (every > 1) this.#keepOneIn(every);
    this.#speculation?.skipIfUnwanted(numbersCall, this.#releaseWriter);
    this.#write(numbersCall, this.isStamped);
  }

  /** The return of `--within`. A call whose condition cannot be decided does not match. */
  #endCall(speculation: SpeculationCode): void {
    const { code } = this;
    const [isMatch, isNoMatch] = [new Label(), new Label()];
    const undecided = this.#frame.failure(() => {
      this.#count(COUNTERS.undecided);
      code.jmp(isNoMatch);
    });
    this.#terms.jumpIf(this.probe.program.condition ?? constant(1), true, isMatch, undecided);
    code.bind(isNoMatch);
    speculation.endCall(isMatch, this.#releaseWriter);
    if (!this.isStamped) emitClockReading(this.#frame, true);
    this.#write(false, true);
    speculation.rearm();
  }

  #write(numbersCall: boolean, isStamped: boolean): void {
    const { program, limit, stepping } = this.probe;
    const { fixedSize, maxSize } = layOut(program.fields);
    const isFixed = !hasTail(program.fields);
    const fields = new FieldCode(this.#frame, this.#terms, this.probe.pc);

    this.#findRoom(RECORD.size + maxSize);
    if (limit !== undefined) this.#stopAfter(limit);
    this.#stamp(isStamped);
    if (numbersCall) this.code.or(NUMBER_REGISTER, NATIVE.CALL_ENTRY_RECORDED);
    if (!isFixed) this.code.lea(TAIL_REGISTER, at(RECORD_REGISTER, RECORD.size + fixedSize));
    fields.emitAll(program.fields, RECORD.size);
    const ticket = at(RECORD_REGISTER, RECORD.size);
    if (program.holdsFor) this.#frame.call("open_hold", () => this.code.lea(rax, ticket));
    this.#publish(isFixed ? RECORD.size + fixedSize : undefined);
    this.#speculation?.countRecord();
    if (program.holdsFor) this.#frame.call("await_release", () => this.code.mov(rax, ticket), program.holdsFor);
    if (program.holdsWhile) this.#frame.call("hold_thread", this.surroundings.stateVariable(program.holdsWhile));
    if (stepping) this.#beginStepping(stepping);
  }

  /** Leaves the table of writers in rax. */
  #passGate(): void {
    const { code } = this;
    const open = new Label();
    const join = (): void => {
      this.#frame.call("join_run");
      this.#goOnUnlessNull(open, this.#withoutWriter);
    };
    code.mov(rax, advance(this.surroundings.addressOf("gate"), GATE.writers));
    code.mov(rax, at(rax));
    code.test(rax, rax);
    code.jumpIf("e", this.surroundings.followsForks ? this.#frame.aside(join) : this.#withoutWriter);
    code.bind(open);
  }

  #takeWriterFrom(previous: Hit): void {
    const taken = this.code.bind();
    this.#frame.aside(() => {
      this.code.bind(previous.#done);
      this.#takeWriter();
      if (previous.numbersCall) emitNumbering(this.#frame);
      this.code.jmp(taken);
    });
  }

  #takeWriter(): void {
    const { code } = this;
    const taken = new Label();
    const claim = (): void => {
      this.#frame.call("claim_writer", this.#counters, () => code.mov(rax, rsp));
      code.mov(WRITER_REGISTER, rax);
      code.test(rax, rax);
      code.jumpIf("e", this.#withoutWriter);
      code.mov(STACK, rsp);
      // The clock was read as for the writer that the thread's id selects, which may be another thread's.
      if (this.isStamped && !this.readsClock && this.surroundings.tidOffset !== 0) emitClockReading(this.#frame, true);
      code.jmp(taken);
    };
    this.#passGate();
    if (this.surroundings.tidOffset === 0) claim();
    else this.#takeOwnWriter(this.#frame.aside(claim));
    code.bind(taken);
  }

  #takeOwnWriter(claim: Label): void {
    const { code } = this;
    code.mov(ecx, threadLocal(this.surroundings.tidOffset, 32));
    // musl clears a thread's id before its last system calls, and zero is the owner of a vacant writer.
    code.test(ecx, ecx);
    code.jumpIf("e", claim);
    code.mov(ebx, ecx);
    code.and(ebx, NATIVE.WRITER_COUNT - 1);
    code.emit("Shl_rm32_imm8", ebx, Math.log2(WRITER.size));
    code.add(WRITER_REGISTER, rax);
    code.cmp(OWNER, ecx);
    code.jumpIf("ne", claim);
    if (this.surroundings.followsForks) {
      code.mov(rax, advance(this.surroundings.addressOf("gate"), GATE.pid));
      code.mov(eax, at(rax, 0, 32));
      code.cmp(at(WRITER_REGISTER, WRITER.pid, 32), eax);
      code.jumpIf("ne", claim);
    }
    code.mov(STACK, rsp);
    code.or(ecx, NATIVE.WRITER_BUSY);
    code.mov(OWNER, ecx);
  }

  #goOnUnlessNull(next: Label, otherwise: Label): void {
    this.code.test(rax, rax);
    this.code.jumpIf("ne", next);
    this.code.jmp(otherwise);
  }

  /** Leaves the count before this one in rax. */
  #count(counter: number): void {
    this.code.mov(rdx, advance(this.#counters, counter));
    this.code.mov(eax, 1);
    this.code.locked("Xadd_rm64_r64", at(rdx), rax);
  }

  #giveUp(counter: number): void {
    this.#count(counter);
    this.code.jmp(this.#releaseWriter);
  }

  #checkCondition(condition: Term): void {
    const undecided = this.#frame.failure(() => this.#giveUp(COUNTERS.undecided));
    this.#terms.jumpIf(condition, false, this.#releaseWriter, undecided);
  }

  #keepOneIn(every: number): void {
    const { code } = this;
    this.#count(COUNTERS.passed);
    code.mov(rcx, every);
    code.mov(edx, 0);
    code.emit("Div_rm64", rcx);
    code.test(rdx, rdx);
    code.jumpIf("ne", this.#releaseWriter);
  }

  #findRoom(size: number): void {
    const { code } = this;
    const found = new Label();
    const changeBlock = this.#frame.aside(() => {
      this.#frame.call("change_block", WRITER_REGISTER, this.#counters);
      code.mov(RECORD_REGISTER, rax);
      this.#goOnUnlessNull(found, this.#releaseWriter);
    });
    code.mov(RECORD_REGISTER, at(WRITER_REGISTER, WRITER.cursor));
    code.lea(rax, at(RECORD_REGISTER, size));
    code.cmp(rax, at(WRITER_REGISTER, WRITER.limit));
    code.jumpIf("a", changeBlock);
    code.add(RECORD_REGISTER, WRITER_REGISTER);
    code.bind(found);
    emitPrefetch(this.#frame, size);
  }

  #stopAfter(limit: number): void {
    const { code } = this;
    const goOn = new Label();
    const last = this.#frame.aside(() => {
      this.#frame.call("request_stop", NATIVE.STOP_LIMIT);
      code.jmp(goOn);
    });
    this.#count(COUNTERS.begun);
    code.mov(rcx, limit - 1);
    code.cmp(rax, rcx);
    code.jumpIf("a", this.#releaseWriter);
    // The last step ends the run.
    if (!this.probe.stepping) code.jumpIf("e", last);
    code.bind(goOn);
  }

  #beginStepping(stepping: NonNullable<ProbeAtSite["stepping"]>): void {
    const { code } = this;
    const { pc, limit = 0 } = this.probe;
    const signalProbe = code.defer(() => stepping.emitSignalProbe(code));
    this.#frame.call("begin_stepping", () => code.addressInRax(signalProbe), stepping.count, pc, this.#counters, limit);
  }

  #stamp(isStamped: boolean): void {
    const { code } = this;
    const ticks = at(RECORD_REGISTER, RECORD.ticks);
    if (isStamped) code.mov(ticks, TICKS_REGISTER);
    else emitStamp(this.#frame, ticks);
    const { isRoutine, loadProbe } = this.#frame;
    if (isRoutine) loadProbe();
    code.mov(at(RECORD_REGISTER, RECORD.probe, 32), isRoutine ? eax : this.probe.number);
  }

  /** The host reads no further than the cursor, so it moves last. Without a `length`, the tail gives it. */
  #publish(length: number | undefined): void {
    const { code } = this;
    if (length === undefined) {
      code.mov(rax, TAIL_REGISTER);
      code.sub(rax, RECORD_REGISTER);
    }
    code.mov(at(RECORD_REGISTER, RECORD.length, 32), length ?? eax);
    code.add(at(WRITER_REGISTER, WRITER.cursor), length ?? rax);
  }
}

/** `isStamped` says that the ticks register has the time. With `isLate`, the first hit reads it, which is quicker once it has its writer. */
export function emitHits(frame: HitFrame, probes: readonly ProbeAtSite[], isStamped: boolean, isLate = false): void {
  const hits = probes.map((probe, index) => new Hit(frame, probe, isStamped, isStamped && isLate && index === 0));
  hits.forEach((hit, index) => hit.emit(hits[index - 1], index === hits.length - 1));
}
