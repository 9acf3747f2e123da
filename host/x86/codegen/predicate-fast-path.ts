// A condition on registers alone is tested before a trampoline body saves all that a hit needs.

import { onceEach } from "../../model/memo.js";
import { type BinaryOperator, subterms, type Term } from "../../model/term.js";
import { type Assembler, Label } from "./assembler.js";
import { HitFrame, type Surroundings } from "./hit-frame.js";
import type { HitStack } from "./hit-stack.js";
import { NO_SITE } from "./open-calls.js";
import { rcx } from "./operands.js";
import { isComparator } from "./operators.js";
import { immediateOf, TermCode } from "./term-code.js";

const DIVISIONS: readonly BinaryOperator[] = ["divideSigned", "divideUnsigned", "remainderSigned", "remainderUnsigned"];

function isPlain(term: Term): boolean {
  if (term.op === "register") return term.register !== "eflags";
  if (term.op === "binary") return !DIVISIONS.includes(term.operator);
  return term.op === "constant" || term.op === "unary" || term.op === "select";
}

/** It cannot fail, it changes nothing, and it needs no register but rax and rcx. */
export function hasFastPath(condition: Term): boolean {
  return [...subterms([condition])].every(isPlain);
}

const needsOnlyRax = (term: Term): boolean =>
  term.op === "binary"
    ? isComparator(term.operator) && [term.left, term.right].some((it) => immediateOf(it) !== undefined)
    : term.op === "register" || term.op === "constant";

/** For code that begins on the hit's stack, with nothing pushed. */
const asEntered = onceEach((surroundings: Surroundings): Surroundings => {
  const { hitStack } = surroundings;
  const entered: HitStack = {
    enter: () => undefined,
    leave: hitStack.leave.bind(hitStack),
    savedRax: hitStack.savedRax.bind(hitStack),
    savedFlags: hitStack.savedFlags.bind(hitStack),
    knownGoroutine: hitStack.knownGoroutine?.bind(hitStack),
    loadProgramStack: hitStack.loadProgramStack.bind(hitStack),
  };
  return { ...surroundings, hitStack: entered };
});

/** The trampoline body goes out of the way, and runs only where the condition holds. It must make just one frame. */
export function emitWithFastPath(
  code: Assembler,
  surroundings: Surroundings,
  condition: Term,
  body: (surroundings: Surroundings) => void,
): void {
  const frame = new HitFrame(code, surroundings);
  const after = new Label();
  const usesRcx = ![...subterms([condition])].every(needsOnlyRax);
  const holds = code.defer(() => {
    if (usesRcx) code.pop(rcx);
    body(asEntered(surroundings));
    code.jmp(after);
  });
  frame.enter(usesRcx ? ["rcx"] : []);
  new TermCode(frame, NO_SITE).jumpIf(
    condition,
    true,
    holds,
    frame.failure(() => code.jmp(holds)),
  );
  frame.leave();
  code.bind(after);
}
