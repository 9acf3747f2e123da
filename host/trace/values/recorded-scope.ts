// Binds expressions that are asked afterwards, of a trace, where the program and its debug information are gone.

import { bindLogic, bindValue, type Logic, type MentionState } from "../../compile/expression/bind.js";
import { misuse } from "../../compile/expression/errors.js";
import { stringLiteral } from "../../compile/expression/literals.js";
import type { PartialScope } from "../../compile/expression/names.js";
import { nowhere } from "../../compile/expression/places.js";
import { CHAR, INT, pointerTo } from "../../compile/expression/types.js";
import type { Expression } from "../../compile/language/tracepoint.js";
import { type Collection, DEFAULT_LIMITS } from "../../model/collection.js";
import type { SourcePosition } from "../../model/location.js";
import { onceEach } from "../../model/memo.js";
import { constant, missing, type Term } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import type { Scope, Value } from "../../model/value.js";
import { advice, reasons, unknownDollar } from "./errors.js";
import { FRAME_VARIABLES, withoutBranch } from "./machine.js";

/** For expressions that are asked while no snapshot is selected. */
export const NO_COLLECTION: Collection = {
  collected: [],
  fields: [],
  limits: DEFAULT_LIMITS,
  scope: {
    pc: constant(0),
    language: "c",
    atCall: false,
    frameAddress: missing(reasons.notCollected),
    parameters: [],
    locals: [],
    globals: new Map(),
    types: new Map(),
  },
};

function typesWithin(type: Type): Type[] {
  switch (type.kind) {
    case "pointer":
    case "reference":
      return [linkedType(type.target)];
    case "array":
      return [type.element];
    case "struct":
    case "union":
      return type.members.map((member) => member.type);
    case "variants":
      return type.variants.map((variant) => variant.type);
    default:
      return [];
  }
}

/** Every type that the trace holds for a site. */
const typesOf = onceEach(({ scope }: Collection) => {
  const values = [...scope.parameters, ...scope.locals, ...scope.globals.values()];
  const types = new Set([...scope.types.values(), ...values.map((value) => value.type)]);
  for (const type of types) typesWithin(type).forEach((inner) => types.add(inner));
  return [...types].filter((type) => type.kind !== "opaque");
});

export function recordedScope(collection: Collection, kept = collection.scope): PartialScope {
  const { globals, types, errno, entry, ...site } = kept;
  return {
    ...site,
    entry: entry && recordedScope(collection, entry),
    unknownNameAdvice: collection === NO_COLLECTION ? advice.selectFrame : advice.notMentioned,
    global: (name) => globals.get(name),
    type: (name) => types.get(name) ?? typesOf(collection).find((type) => type.name.replace(/^const /, "") === name),
    errno: () => errno ?? { type: INT, place: nowhere(reasons.notCollected) },
  };
}

/** A state variable has the value of its last mention, which is not known where that lay in a branch. */
function recordedState({ fields }: Collection): MentionState {
  const held = fields.flatMap((field) => (field.kind === "word" || field.kind === "result" ? [field.term] : []));
  return (state) => {
    if (state.update) throw misuse.stateIsPast();
    const isMention = (term: Term): boolean => term.op === "state" && term.name === state.name;
    const last = held.findLast((term) => isMention(withoutBranch(term)));
    if (last) return isMention(last) ? last : missing(reasons.notCollected);
    if (FRAME_VARIABLES.has(state.name)) return state;
    throw unknownDollar(state.name);
  };
}

export function recordedValue(
  expression: Expression,
  collection: Collection,
  scope = recordedScope(collection),
): Value {
  return bindValue(expression, scope, recordedState(collection));
}

export function recordedLogic(
  expression: Expression,
  collection: Collection,
  scope = recordedScope(collection),
): Logic {
  return bindLogic(expression, scope, recordedState(collection));
}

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
