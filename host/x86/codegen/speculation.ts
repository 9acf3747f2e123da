// The code by which a thread discards what `--within` would not keep. native/common/speculation.h has its state.
//
// A thread counts its open calls of the function. While there are none, its hits write no record. When the last returns
// and none has matched, the cursor goes back to the mark. A call that is abandoned, or that returns on another thread,
// stays in the count, and so leaves every later record to the host's filter.

import { DISCARDS, NATIVE, OPEN_CALL, SPECULATION, WRITER } from "../../generated/layout.js";
import type { LiveAddress } from "../../model/address.js";
import type { CallRules } from "../../model/plan.js";
import { termsOf } from "../../model/probe.js";
import { subterms } from "../../model/term.js";
import { Label } from "./assembler.js";
import { CALL_REGISTER, type HitFrame, NUMBER_REGISTER, WRITER_REGISTER } from "./hit-frame.js";
import type { ProbeAtSite } from "./hit.js";
import { at, eax, edx, indexed, type Memory, rax, rcx, rdx, type Register } from "./operands.js";

export interface Within extends CallRules {
  /** The first writer, and the first `struct speculation`. */
  readonly writers: LiveAddress;
  readonly speculations: LiveAddress;
  readonly tracepointCount: number;
  /** Without the signal guard, a handler's hits can come between those at one instruction. */
  readonly defersSignals: boolean;
}

/** `entry` and `exit` are the run's own probes. An `edge` is a probe of the user's at either, and a `step` is no hit. */
export type WithinRole = "entry" | "exit" | "edge" | "step" | "inner";

const SPREAD = SPECULATION.size / WRITER.size;
const MARK = at(rcx, SPECULATION.mark);
const OPEN_CALLS = at(rcx, SPECULATION.open_calls);
const IS_MATCH = at(rcx, SPECULATION.is_match, 32);

const discards = (slot: number, field: "pending" | "total"): Memory =>
  at(rcx, SPECULATION.discards + slot * DISCARDS.size + DISCARDS[field]);

/** The writer's `struct speculation`, into rcx. */
function emitAddress({ code, surroundings }: HitFrame): void {
  const { writers, speculations } = surroundings.within!;
  code.mov(rcx, speculations - BigInt(SPREAD) * writers);
  code.lea(rcx, indexed(rcx, WRITER_REGISTER, SPREAD));
}

/** The term `isMatch`. */
export function emitIsMatch(frame: HitFrame): void {
  emitAddress(frame);
  frame.code.mov(eax, IS_MATCH);
}

/** After an entry's hits: the writer that counted the call, or zero, into rax. A hit that has a writer takes a number. */
export function emitCountingWriter({ code }: HitFrame): void {
  code.mov(rax, NUMBER_REGISTER);
  code.test(rax, rax);
  code.emit("Cmovne_r64_rm64", rax, WRITER_REGISTER);
}

/** Notes in an open call whose count it is in. */
export function emitSerial(frame: HitFrame, call: Register): void {
  const { code } = frame;
  const isKnown = new Label();
  // A later hit at this entry may have got no writer, so a number alone does not show that there is one.
  emitCountingWriter(frame);
  code.test(rax, rax);
  code.jumpIf("e", isKnown);
  emitAddress(frame);
  code.mov(eax, at(rcx, SPECULATION.serial, 32));
  code.bind(isKnown);
  code.mov(at(call, OPEN_CALL.serial, 32), eax);
}

function doesMoreThanRecord({ program, stepping }: ProbeAtSite): boolean {
  const changesState = [...subterms(program.fields.flatMap(termsOf))].some((it) => it.op === "state" && it.update);
  return changesState || (program.holdsWhile ?? program.holdsFor) !== undefined || stepping !== undefined;
}

/** The parts of one hit. Each needs the writer, and may lose rax, rcx and rdx. */
export class SpeculationCode {
  readonly #within: Within;
  /** Among the counts of discards. Undefined where the tracepoint has none. */
  readonly #slot: number | undefined;

  constructor(
    private readonly frame: HitFrame,
    private readonly probe: ProbeAtSite,
  ) {
    this.#within = frame.surroundings.within!;
    const slot = probe.tracepoint === this.#within.entry ? 0 : probe.tracepoint;
    this.#slot = slot < NATIVE.SPECULATED_TRACEPOINTS ? slot : undefined;
  }

  begin(): void {
    const { code } = this.frame;
    // Goroutines come and go on a thread, and the host gives even its hits in C to the latest.
    const isLeftToHost = this.probe.taskWord !== undefined || !this.#within.defersSignals;
    if (!isLeftToHost && this.probe.withinRole !== "entry") return;
    emitAddress(this.frame);
    if (isLeftToHost) code.mov(OPEN_CALLS, NATIVE.NEVER_RETURNING);
    else code.add(OPEN_CALLS, 1);
  }

  /** Counts the hit and goes to `skipped`, where its record would be of no use. */
  skipIfUnwanted(isNumbered: boolean, skipped: Label): void {
    const { frame, probe } = this;
    const { code } = frame;
    const isEntry = probe.withinRole === "entry" && isNumbered;
    const isInner = probe.withinRole === "inner" && !doesMoreThanRecord(probe);
    if (this.#slot === undefined || !(isEntry || isInner)) return;
    const wanted = new Label();
    emitAddress(frame);
    // A tracepoint of the user's may have recorded this entry already.
    if (isEntry) code.test(NUMBER_REGISTER, NATIVE.CALL_ENTRY_RECORDED);
    else code.cmp(OPEN_CALLS, 0);
    code.jumpIf(isEntry ? "e" : "ne", wanted);
    code.add(discards(this.#slot, "total"), 1);
    code.jmp(skipped);
    code.bind(wanted);
  }

  countRecord(): void {
    const { code } = this.frame;
    if (this.probe.withinRole === "exit" || this.probe.withinRole === "step") return;
    emitAddress(this.frame);
    if (this.#slot === undefined) code.and(MARK, ~NATIVE.MARK_ARMED);
    else code.add(discards(this.#slot, "pending"), 1);
  }

  /** At the exit. A call that matches comes in at `isMatch`. Goes to `discarded` if its return needs no record. */
  endCall(isMatch: Label, discarded: Label): void {
    const { code } = this.frame;
    const [kept, recorded] = [new Label(), new Label()];
    const countReturn = (matches: boolean): void => {
      emitAddress(this.frame);
      code.mov(IS_MATCH, Number(matches));
      code.mov(edx, at(CALL_REGISTER, OPEN_CALL.serial, 32));
      code.cmp(edx, at(rcx, SPECULATION.serial, 32));
      code.jumpIf("ne", kept);
      code.sub(OPEN_CALLS, 1);
    };
    countReturn(false);
    code.jumpIf("ne", recorded);
    this.#rewind(recorded);
    code.jmp(discarded);
    code.bind(isMatch);
    countReturn(true);
    code.bind(kept);
    code.and(MARK, ~NATIVE.MARK_ARMED);
    code.bind(recorded);
  }

  /** At the exit, after its record. */
  rearm(): void {
    const { frame } = this;
    const done = new Label();
    if (!this.#within.hasCondition) return;
    const arm = frame.aside(() => {
      frame.call("arm_speculation", WRITER_REGISTER);
      frame.code.jmp(done);
    });
    emitAddress(frame);
    frame.code.cmp(OPEN_CALLS, 0);
    frame.code.jumpIf("e", arm);
    frame.code.bind(done);
  }

  /** The host may disarm the mark at any moment, so as to read what follows it. */
  #rewind(tooLate: Label): void {
    const { code } = this.frame;
    const { entry, exit, tracepointCount } = this.#within;
    code.mov(rax, MARK);
    code.test(eax, NATIVE.MARK_ARMED);
    code.jumpIf("e", tooLate);
    code.lea(rdx, at(rax, NATIVE.MARK_REWINDING - NATIVE.MARK_ARMED));
    code.locked("Cmpxchg_rm64_r64", MARK, rdx);
    code.jumpIf("ne", tooLate);
    code.sub(rdx, NATIVE.MARK_REWINDING);
    code.mov(at(WRITER_REGISTER, WRITER.cursor), rdx);
    code.mov(MARK, rax);
    for (let slot = 0; slot <= tracepointCount && slot < NATIVE.SPECULATED_TRACEPOINTS; slot++) {
      if (slot === entry || slot === exit) continue;
      code.mov(rax, discards(slot, "pending"));
      code.add(discards(slot, "total"), rax);
      code.mov(discards(slot, "pending"), 0);
    }
  }
}
