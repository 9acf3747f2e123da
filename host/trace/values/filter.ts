import type { Logic } from "../../compile/expression/bind.js";
import { SourceError } from "../../compile/language/errors.js";
import { type Expression, parseExpression } from "../../compile/language/tracepoint.js";
import type { Collection } from "../../model/collection.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import type { ProbeDescription, RawSnapshot } from "../../model/raw-snapshot.js";
import type { Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { Machine } from "./machine.js";
import { Absence } from "./memory.js";
import { positionNames, recordedLogic, recordedScope, withNames } from "./recorded-scope.js";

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

/** Tells the frames where an expression is known to hold, and the probes that may have any. */
export interface Filter {
  readonly probe: (probe: ProbeDescription) => boolean;
  readonly frame: (frame: RawSnapshot) => boolean;
}

/** Given a trace's `probes`, a part of the expression that makes sense at none of them is an error. */
export function filterOf(
  expression: Expression,
  probes: readonly ProbeDescription[],
  names: ReadonlyMap<string, Value> = new Map(),
): Filter {
  const logicAt = onceEach((collection: Collection) =>
    onceEach((position: SourcePosition) =>
      recordedLogic(expression, collection, withNames(recordedScope(collection), positionNames(position), names)),
    ),
  );
  const testsAt = ({ collection, position }: ProbeDescription): (Term | SourceError)[] =>
    testsOf(logicAt(collection)(position));
  const [first = [], ...others] = probes.map(testsAt);
  for (const [index, test] of first.entries()) {
    if (test instanceof SourceError && others.every((tests) => tests[index] instanceof SourceError)) throw test;
  }
  return {
    probe: (probe) => !testsAt(probe).every((test) => test instanceof SourceError),
    frame: (frame) => holds(logicAt(frame.probe.collection)(frame.position), new Machine(frame)) === true,
  };
}

export function frameFilter(where: string, probes: readonly ProbeDescription[] = []): (frame: RawSnapshot) => boolean {
  return filterOf(parseExpression(where), probes).frame;
}
