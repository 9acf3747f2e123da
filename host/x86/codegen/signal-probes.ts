// A signal probe is a function that the signal guard calls, for hits that have no one address. It is given the interrupted
// thread's registers and a `struct event`.

import { EVENT } from "../../generated/layout.js";
import { binary } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import type { Assembler } from "./assembler.js";
import { type Choice, emitChoices } from "./dispatch.js";
import { HitFrame, type Surroundings } from "./hit-frame.js";
import { PRESENT_STACK } from "./hit-stack.js";
import { emitHits, type ProbeAtSite } from "./hit.js";
import { NO_SITE } from "./open-calls.js";
import { TermCode } from "./term-code.js";

export interface SignalProbe extends ProbeAtSite {
  /** It is for the events that have this cause, or for the steps that are at this address. Without one, for all others. */
  readonly key: bigint | undefined;
}

export function emitSignalProbe(
  code: Assembler,
  surroundings: Surroundings,
  keyed: "cause" | "pc",
  probes: readonly SignalProbe[],
): void {
  const frame = new HitFrame(code, { ...surroundings, hitStack: PRESENT_STACK });
  const subject: Term = { op: "event", offset: EVENT[keyed] };
  const hit = (probe: SignalProbe): void => emitHits(frame, [{ ...probe, hasVaryingPc: true }], false);
  const choices = probes.flatMap((probe): Choice[] =>
    probe.key === undefined ? [] : [{ when: binary("equal", subject, constant(probe.key)), emit: () => hit(probe) }],
  );
  const otherwise = (): void => probes.filter(({ key }) => key === undefined).forEach(hit);
  frame.enter(["rbx", "r12", "r13"]);
  emitChoices(frame, new TermCode(frame, { ...NO_SITE, hasVaryingPc: true }), choices, otherwise);
  frame.leave();
  code.emit("Retnq");
}
