// Reads into rax what is known of the call that is ending; and numbers a call that begins.

import { NATIVE, OPEN_CALL, WRITER } from "../../generated/layout.js";
import type { EntryProgram, ProbeProgram } from "../../model/probe.js";
import { layOut, STATUS_FAILED, WORD } from "../../model/record-layout.js";
import type { Term } from "../../model/term.js";
import { type Assembler, Label } from "./assembler.js";
import {
  CALL_REGISTER,
  type Failure,
  type HitFrame,
  NUMBER_REGISTER,
  TICKS_REGISTER,
  WRITER_REGISTER,
} from "./hit-frame.js";
import { at, eax, rax, rcx } from "./operands.js";
import type { Comparison } from "./operators.js";
import { emitIsMatch } from "./speculation.js";
import { emitNanoseconds } from "./time.js";

export type EndingCall = EntryProgram & { readonly nanosecondsATick: number };

export const isDuration = (term: Term): boolean => term.op === "call" && term.part === "duration";

export function recordsCallNumber({ fields }: ProbeProgram): boolean {
  return fields.some((field) => field.kind === "word" && field.term.op === "call" && field.term.part === "number");
}

/** Takes the writer's next number, unless an earlier probe at this entry has taken one. */
export function emitNumbering(frame: HitFrame): void {
  const { code } = frame;
  const [reserved, done] = [new Label(), new Label()];
  const reserve = frame.aside(() => {
    frame.call("reserve_call_numbers", WRITER_REGISTER);
    code.jmp(reserved);
  });
  code.test(NUMBER_REGISTER, NUMBER_REGISTER);
  code.jumpIf("ne", done);
  code.test(at(WRITER_REGISTER, WRITER.next_call, 32), NATIVE.CALL_NUMBER_RANGE - 1);
  code.jumpIf("e", reserve);
  code.bind(reserved);
  code.mov(NUMBER_REGISTER, at(WRITER_REGISTER, WRITER.next_call));
  code.add(at(WRITER_REGISTER, WRITER.next_call), NATIVE.CALL_NUMBER_STEP);
  code.bind(done);
}

function failUnlessBegun(frame: HitFrame, failure: Failure): void {
  frame.code.cmp(at(CALL_REGISTER, OPEN_CALL.began), 0);
  frame.failIf("e", failure);
}

export function emitCallPart(
  frame: HitFrame,
  call: EndingCall | undefined,
  part: Extract<Term, { op: "call" }>["part"],
  failure: Failure,
): void {
  const { code } = frame;
  if (part === "number") return code.mov(rax, call ? at(CALL_REGISTER, OPEN_CALL.number) : NUMBER_REGISTER);
  if (part === "isMatch") return emitIsMatch(frame);
  if (!call) return frame.fail(failure);
  if (part === "hasReturned") return code.mov(eax, at(CALL_REGISTER, OPEN_CALL.has_returned, 32));
  failUnlessBegun(frame, failure);
  const wordsSize = layOut(call.words).fixedSize;
  if (part === "kept") return code.lea(rax, at(CALL_REGISTER, OPEN_CALL.size + wordsSize));
  if (part === "keptLength") {
    code.mov(eax, at(CALL_REGISTER, OPEN_CALL.length, 32));
    return code.sub(eax, wordsSize);
  }
  emitTicksOfCall(code);
  emitNanoseconds(code, call.nanosecondsATick);
}

/** Into rcx. */
function emitTicksOfCall(code: Assembler): void {
  code.mov(rcx, TICKS_REGISTER);
  code.sub(rcx, at(CALL_REGISTER, OPEN_CALL.began));
}

/** A longer time might not fit a word as ticks. */
const LONGEST_COMPARED = 1n << 56n;

/**
 * For `left < right`, where one is the duration and the other a constant: sets the flags by comparing ticks, which is
 * exact and spares a multiplication that nothing can overlap. Undefined for any other operands.
 */
export function emitDurationComparison(
  frame: HitFrame,
  left: Term,
  right: Term,
  failure: Failure,
): Comparison | undefined {
  const isShorter = isDuration(left);
  const [duration, bound] = isShorter ? [left, right] : [right, left];
  if (!isDuration(duration) || bound.op !== "constant" || bound.value < 0n || bound.value > LONGEST_COMPARED)
    return undefined;
  failUnlessBegun(frame, failure);
  emitTicksOfCall(frame.code);
  frame.code.movWord(rax, frame.surroundings.ticksIn(isShorter ? bound.value : bound.value + 1n));
  frame.code.cmp(rcx, rax);
  return isShorter ? { holds: "l", fails: "ge" } : { holds: "ge", fails: "l" };
}

/** From ticks in rax. Those of a call that began before the run may be an earlier future's. */
export function emitRunningTime(frame: HitFrame, call: EndingCall | undefined, failure: Failure): void {
  if (!call) return frame.fail(failure);
  failUnlessBegun(frame, failure);
  frame.code.mov(rcx, rax);
  emitNanoseconds(frame.code, call.nanosecondsATick);
}

/** `index` is among the entry probe's `words`. */
export function emitKeptWord(frame: HitFrame, { words }: EndingCall, index: number, failure: Failure): void {
  const offset = OPEN_CALL.size + layOut(words).offsets[index]!;
  failUnlessBegun(frame, failure);
  if (words[index]!.kind === "result") {
    frame.code.test(at(CALL_REGISTER, offset + WORD, 32), STATUS_FAILED);
    frame.failIf("ne", failure);
  }
  frame.code.mov(rax, at(CALL_REGISTER, offset));
}
