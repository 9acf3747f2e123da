// All that tracepoints do at one instruction, within one saving of the registers.

import { OPEN_CALL } from "../../generated/layout.js";
import type { TailCallHook } from "../../model/plan.js";
import { hasTail } from "../../model/record-layout.js";
import type { GeneralRegister } from "../../model/registers.js";
import { callsRuntime } from "../../model/statement.js";
import { subterms, type Term } from "../../model/term.js";
import { readsSeveralPointers } from "../frame-access.js";
import { type Assembler, Label } from "./assembler.js";
import { isDuration, recordsCallNumber } from "./call-terms.js";
import { emitClockReading } from "./clock.js";
import { emitChoices } from "./dispatch.js";
import { CALL_CLOBBERS, CALL_REGISTER, HitFrame, NUMBER_REGISTER, type Surroundings } from "./hit-frame.js";
import { emitHits, type ProbeAtSite } from "./hit.js";
import {
  type CallKind,
  emitClosing,
  emitDeferral,
  emitEarlyClaim,
  emitFinding,
  emitEntryProbe,
  emitTailCallHook,
  NO_SITE,
  type EntryProbeAtSite,
} from "./open-calls.js";
import { at } from "./operands.js";
import { hasFastPath, emitWithFastPath } from "./predicate-fast-path.js";
import { TermCode } from "./term-code.js";

export interface ReturnAtSite extends ProbeAtSite {
  readonly call: CallKind;
  readonly key: Term;
  /** It is a hit only where its call is known to be open. */
  readonly isShared: boolean;
  /** It is a jump, and the hit is when the callee returns. */
  readonly isDeferred: boolean;
  /** It is never a hit: a call that is still open here was abandoned. */
  readonly abandons: boolean;
}

/** In the order in which they happen. */
export interface TrampolineBody {
  /** Of a system call or a library call that has just ended. */
  readonly resumptions: ReturnAtSite[];
  readonly hits: ProbeAtSite[];
  readonly entryProbes: EntryProbeAtSite[];
  readonly exits: ReturnAtSite[];
  readonly tailCallHooks: TailCallHook[];
}

const FOR_HITS: readonly GeneralRegister[] = ["rcx", "rdx", "rbx", "r12"];
/** A deferred return is recorded within another trampoline body's frame, so both must have this one. */
const EVERYTHING: readonly GeneralRegister[] = [...FOR_HITS, "r13", "r14", "r15"];

export function emptyBody(): TrampolineBody {
  return { resumptions: [], hits: [], entryProbes: [], exits: [], tailCallHooks: [] };
}

export function hasOnlyHits({ resumptions, entryProbes, exits, tailCallHooks }: TrampolineBody): boolean {
  return resumptions.length + entryProbes.length + exits.length + tailCallHooks.length === 0;
}

function enter(frame: HitFrame, body: TrampolineBody): void {
  const { resumptions, hits, entryProbes, exits, tailCallHooks } = body;
  // The first work at either end of a call is to find it by its frame.
  const entering = { needsRsp: !hasOnlyHits(body) };
  if (exits.some((exit) => exit.isDeferred) || tailCallHooks.some(({ role }) => role === "return" || role === "leave"))
    return frame.enter(EVERYTHING, entering);
  const programs = [...resumptions, ...hits, ...exits].map((probe) => probe.program);
  const kinds = entryProbes.map((entryProbe) => entryProbe.kind);
  const registers = [...FOR_HITS];
  const hasReturns = [...resumptions, ...exits].some(({ call }) => call.isOpened);
  if (
    programs.some(({ fields, statements }) => statements ?? hasTail(fields)) ||
    kinds.some(({ kept }) => hasTail(kept))
  )
    registers.push("r13");
  if (hasReturns || programs.some(recordsCallNumber)) registers.push("r14");
  if (hasReturns || kinds.some(({ isTimed }) => isTimed)) registers.push("r15");
  const callsOften = ({ program, frameAddress }: ProbeAtSite): boolean =>
    callsRuntime(program.statements) || readsSeveralPointers(program.fields, frameAddress);
  if ([...resumptions, ...hits, ...exits].some(callsOften)) registers.push(...CALL_CLOBBERS);
  frame.enter(registers, entering);
}

const asksForDuration = (condition: Term | undefined): boolean =>
  !!condition && [...subterms([condition])].some(isDuration);

function emitReturn(frame: HitFrame, probe: ReturnAtSite): void {
  const { code } = frame;
  const done = new Label();
  // Most returns of --within are discarded, and then need the time only if the condition asks for it.
  const isTimed = probe.withinRole === "exit" ? asksForDuration(probe.program.condition) : probe.call.isTimed;
  const isStamped = probe.isDeferred || isTimed;
  const record = (): void => {
    emitHits(frame, [probe], isStamped, !probe.isDeferred);
    if (probe.call.isOpened) emitClosing(frame);
  };
  if (probe.isShared) {
    code.cmp(at(CALL_REGISTER, OPEN_CALL.began), 0);
    code.jumpIf("e", done);
  }
  if (probe.abandons) {
    // The call keeps its slot, by which its function's next entry takes it out of the count for --within.
    code.mov(at(CALL_REGISTER, OPEN_CALL.began), 0);
  } else if (probe.isDeferred) {
    emitDeferral(frame, probe.call, frame.subroutine(record));
  } else {
    record();
  }
  code.bind(done);
}

/** They end calls of one kind, so one at most is a hit. */
function emitReturns(frame: HitFrame, probes: readonly ReturnAtSite[]): void {
  const first = probes[0]!;
  const asksOfEntry = [...subterms(probes.flatMap(({ program }) => program.when ?? []))].some(
    ({ op }) => op === "atEntry",
  );
  const find = (): void => emitFinding(frame, first.call, first.key);
  if (asksOfEntry) find();
  const choices = probes.map((probe) => ({
    when: probe.program.when,
    emit: (): void => {
      if (!asksOfEntry && first.call.isOpened) find();
      emitReturn(frame, probe);
    },
  }));
  emitChoices(frame, new TermCode(frame, first), choices);
}

function emitEachKind(frame: HitFrame, probes: readonly ReturnAtSite[]): void {
  for (const kind of new Set(probes.map((probe) => probe.call))) {
    emitReturns(
      frame,
      probes.filter((probe) => probe.call === kind),
    );
  }
}

function emitWhole(frame: HitFrame, body: TrampolineBody): void {
  const { resumptions, hits, entryProbes, exits, tailCallHooks } = body;
  const emitHooks = (some: readonly TailCallHook[]): void =>
    emitChoices(
      frame,
      new TermCode(frame, NO_SITE),
      some.map((tailCallHook) => ({ when: tailCallHook.when, emit: () => emitTailCallHook(frame, tailCallHook) })),
    );
  // An entry and the start of its call share one reading of the clock.
  const isStamped = entryProbes.some(({ kind }) => kind.isTimed);
  const isNumbered = hits.some(({ program }) => recordsCallNumber(program));
  const allHit = hits.length > 0 && hits.every(({ program }) => !program.when);
  const isClaimed = isStamped && !entryProbes[0]!.when;

  enter(frame, body);
  emitHooks(tailCallHooks.filter(({ role }) => role === "arrive"));
  emitEachKind(frame, resumptions);
  if (isClaimed) emitEarlyClaim(frame, entryProbes[0]!);
  if (isStamped && !allHit) emitClockReading(frame);
  if (isNumbered) frame.code.mov(NUMBER_REGISTER, 0);
  if (allHit) {
    emitHits(frame, hits, isStamped, true);
  } else {
    const choices = hits.map((it) => ({ when: it.program.when, emit: () => emitHits(frame, [it], isStamped) }));
    emitChoices(frame, new TermCode(frame, hits[0] ?? NO_SITE), choices);
  }
  entryProbes.forEach((entryProbe, index) => emitEntryProbe(frame, entryProbe, isNumbered, isClaimed && index === 0));
  emitEachKind(frame, exits);
  emitHooks(tailCallHooks.filter(({ role }) => role !== "arrive"));
  frame.leave();
}

/** For `emitRoutineCall`. The hit's own number is not used. */
export function emitRoutine(code: Assembler, surroundings: Surroundings, hit: ProbeAtSite): void {
  emitWhole(new HitFrame(code, surroundings, true), { ...emptyBody(), hits: [hit] });
}

/** `whole` writes all of it but its predicate fast path. */
export function emitBody(
  code: Assembler,
  surroundings: Surroundings,
  body: TrampolineBody,
  whole = (around: Surroundings): void => emitWhole(new HitFrame(code, around), body),
): void {
  const isLoneHit = body.hits.length === 1 && hasOnlyHits(body);
  // Under --max-overhead every hit must be counted, since even a predicate fast path has its cost.
  const program = isLoneHit && !surroundings.throttleOf ? body.hits[0]!.program : undefined;
  const condition = program?.statements ? program.statements.precondition : program?.condition;
  if (condition && hasFastPath(condition)) emitWithFastPath(code, surroundings, condition, whole);
  else whole(surroundings);
}
