import { stringLiteral } from "../../compile/expression/literals.js";
import { nowhere } from "../../compile/expression/places.js";
import { CHAR, pointerTo } from "../../compile/expression/types.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import type { Scope, Value } from "../../model/value.js";
import { reasons } from "./errors.js";

function textValue(text: string | undefined): Value {
  return text === undefined
    ? { type: pointerTo(CHAR), place: nowhere(reasons.notKnown) }
    : stringLiteral(Buffer.from(text));
}

/** GDB's variables that hold text, which no term can. */
export const positionNames = onceEach(
  (position: SourcePosition): ReadonlyMap<string, Value> =>
    new Map([
      ["trace_func", textValue(position.function)],
      ["trace_file", textValue(position.file)],
    ]),
);

/** A scope with further `$names`. */
export function withNames<S extends Scope>(scope: S, ...names: ReadonlyMap<string, Value>[]): S {
  return { ...scope, given: new Map([...(scope.given ?? []), ...names.flatMap((some) => [...some])]) };
}
