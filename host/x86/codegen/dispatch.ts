// Chooses among the probes at one instruction. A system call whose number is known only at the hit has hundreds.

import { type Term, TermNumbering } from "../../model/term.js";
import { Label } from "./assembler.js";
import type { HitFrame } from "./hit-frame.js";
import { rax, rcx } from "./operands.js";
import type { TermCode } from "./term-code.js";

export interface Choice {
  readonly when: Term | undefined;
  emit(): void;
}

/** Choices that compare one term with constants, by those constants. */
interface Switch {
  readonly subject: Term;
  readonly cases: Map<bigint, Choice[]>;
}

/** With the subject in rax. */
function emitSearch(frame: HitFrame, cases: readonly (readonly [bigint, Choice[]])[], done: Label, none: Label): void {
  const { code } = frame;
  const middle = cases.length >> 1;
  if (cases.length === 0) return code.jmp(none);
  const [value, choices] = cases[middle]!;
  const [below, above] = [new Label(), new Label()];
  code.mov(rcx, value);
  code.cmp(rax, rcx);
  code.jumpIf("b", below);
  code.jumpIf("a", above);
  for (const choice of choices) choice.emit();
  code.jmp(done);
  code.bind(below);
  emitSearch(frame, cases.slice(0, middle), done, none);
  code.bind(above);
  emitSearch(frame, cases.slice(middle + 1), done, none);
}

/** Runs each choice whose `when` holds. One that fails does not hold. `otherwise` is for where all compare one term. */
export function emitChoices(
  frame: HitFrame,
  terms: TermCode,
  choices: readonly Choice[],
  otherwise?: () => void,
): void {
  const { code } = frame;
  const numbering = new TermNumbering();
  const switches = new Map<number, Switch>();
  for (const choice of choices) {
    const { when } = choice;
    if (when?.op === "binary" && when.operator === "equal" && when.right.op === "constant") {
      const found: Switch = switches.get(numbering.of(when.left)) ?? { subject: when.left, cases: new Map() };
      found.cases.set(when.right.value, [...(found.cases.get(when.right.value) ?? []), choice]);
      switches.set(numbering.of(when.left), found);
      continue;
    }
    const next = new Label();
    if (when) terms.goOnIf(when, next);
    choice.emit();
    // A label would make the assembler forget what rax holds.
    if (when) code.bind(next);
  }
  if (choices.length === 0) otherwise?.();
  for (const { subject, cases } of switches.values()) {
    const [done, none] = [new Label(), new Label()];
    terms.emit(
      subject,
      frame.failure(() => code.jmp(done)),
    );
    emitSearch(
      frame,
      [...cases].sort(([a], [b]) => (a < b ? -1 : 1)),
      done,
      none,
    );
    code.bind(none);
    otherwise?.();
    code.bind(done);
  }
}
