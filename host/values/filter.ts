import type { Logic } from "../expression/bind.js";
import { SourceError } from "../language/errors.js";
import { parseExpression } from "../language/tracepoint.js";
import type { Collection } from "../model/collection.js";
import type { Frame, ProbeDescription } from "../model/frame.js";
import type { Term } from "../model/term.js";
import { Machine } from "./machine.js";
import { Absence } from "./memory.js";
import { onceEach } from "./once.js";
import { recordedLogic } from "./recorded-scope.js";

function testsOf(logic: Logic): (Term | SourceError)[] {
  return logic.kind === "test" ? [logic.test] : logic.parts.flatMap(testsOf);
}

/** Undefined where it cannot be told. As in SQL, one side of `&&` or `||` can decide without the other. */
function holds(logic: Logic, machine: Machine): boolean | undefined {
  if (logic.kind === "test") {
    const word = logic.test instanceof SourceError ? undefined : machine.evaluate(logic.test);
    return word === undefined || word instanceof Absence ? undefined : word !== 0n;
  }
  const parts = logic.parts.map((part) => holds(part, machine));
  if (logic.kind === "&&" && parts.includes(false)) return false;
  if (parts.includes(true) && logic.kind !== "&&") return logic.kind === "||";
  return parts.includes(undefined) ? undefined : logic.kind !== "||";
}

/**
 * Tells the frames where an expression is known to hold.
 * Given a trace's `probes`, a part of it that makes sense at none of them is an error.
 */
export function frameFilter(where: string, probes: readonly ProbeDescription[] = []): (frame: Frame) => boolean {
  const expression = parseExpression(where);
  const logicAt = onceEach((collection: Collection) => recordedLogic(expression, collection));
  const [first = [], ...others] = probes.map(({ collection }) => testsOf(logicAt(collection)));
  for (const [index, test] of first.entries()) {
    if (test instanceof SourceError && others.every((tests) => tests[index] instanceof SourceError)) throw test;
  }
  return (frame) => holds(logicAt(frame.probe.collection), new Machine(frame)) === true;
}
