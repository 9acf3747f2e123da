// Binds expressions that are asked afterwards, of a trace, where the program and its debug information are gone.

import {
  bindLogic,
  bindValue,
  type LabelledScope,
  type Logic,
  type MentionState,
} from "../../compile/expression/bind.js";
import { SNAPSHOT_TIME } from "../../compile/expression/builtins.js";
import { addTypes } from "../../compile/expression/dynamic.js";
import { misuse, Misuse, reasons as whyMissing } from "../../compile/expression/errors.js";
import { type PartialScope, stringLiteral } from "../../compile/expression/names.js";
import { CHAR, INT, pointerTo } from "../../compile/expression/types.js";
import { SourceError } from "../../compile/language/errors.js";
import { type Expression, parseExpression } from "../../compile/language/tracepoint.js";
import type { Collection, KeptScope } from "../../model/collection.js";
import type { SourcePosition } from "../../model/location.js";
import { once, onceEach, onceEachInRuns } from "../../model/memo.js";
import type { Field, Walker } from "../../model/probe.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { missing, type Term } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import { absent, type Scope, type Value } from "../../model/value.js";
import type { DynamicType } from "../../model/view.js";
import { FRAME_VARIABLES, type HitPlace, type Machine, NO_COLLECTION, reasons, withoutBranch } from "./machine.js";
import { compilerOf, type TermCompiler } from "./term-compiler.js";

/** Why a name is unknown. */
export const advice = {
  selectFrame: "no trace frame is selected: `tfind start` selects the first",
  inCaller: "a caller's variables are not collected: `frame 0` selects the tracepoint's own",
  notMentioned: "a global or a type that the tracepoint did not mention was not collected",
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

/** Those that the tracepoint reached into, and those that its walks chose among. */
function dynamicTypesIn(
  fields: readonly Field[],
  mentioned: KeptScope["reachedTypes"],
): Map<string, readonly DynamicType[]> {
  const known = new Map(mentioned);
  const walkersOf = (some: readonly Field[]): Walker[] => some.flatMap((it) => (it.kind === "walk" ? it.walker : []));
  const walkers = new Set(walkersOf(fields));
  for (const { walk, item, cases = [] } of walkers) {
    for (const program of [item, ...cases.map((it) => it.item)])
      for (const it of walkersOf(program.fields)) walkers.add(it);
    const types = cases.map(({ key, item: { name = "", value } }): DynamicType => {
      // Go's interface holds a pointer itself, so such a value in memory is the pointer's target.
      return { key, name, value, isTarget: (name.startsWith("*") && value.place.kind === "memory") || undefined };
    });
    if (types.length > 0) addTypes(known, walk, types);
  }
  return known;
}

const labelledIn = onceEach(({ collected }: Collection): ReadonlyMap<string, Value> => {
  const labelled = new Map<string, Value>();
  for (const item of collected) {
    if (item.expression === undefined || item.kind === "stack") continue;
    const { name, kind, value, expression } = item;
    labelled.set(name, kind === "value" ? value : { ...value, place: absent(whyMissing.onlyWhole(expression)) });
  }
  return labelled;
});

/** Names that the reader was given, besides the trace's own. */
export type Declarations = Pick<Scope, "global" | "type" | "macro">;

const declared = new WeakMap<Collection, Declarations>();

/** For every expression that is asked of the collection from now on. */
export const addDeclarations = (collection: Collection, declarations: Declarations): void =>
  void declared.set(collection, declarations);

export function recordedScope(collection: Collection, kept = collection.scope): PartialScope & LabelledScope {
  const { globals, types, macros, reachedTypes, errno, entry, ...site } = kept;
  const isOfHit = kept === collection.scope;
  const given = declared.get(collection);
  return {
    ...site,
    ...(isOfHit && {
      given: new Map([["time", SNAPSHOT_TIME], ...(site.given ?? [])]),
      labelled: labelledIn(collection),
    }),
    entry: entry && recordedScope(collection, entry),
    unknownNameAdvice: collection === NO_COLLECTION ? advice.selectFrame : advice.notMentioned,
    global: (name) => globals.get(name) ?? globals.get(`::${name}`) ?? given?.global(name),
    type(name) {
      const own = types.get(name) ?? typesOf(collection).find((type) => type.name.replace(/^const /, "") === name);
      return own && own.kind !== "opaque" ? own : (given?.type(name) ?? own);
    },
    macro: (macros ?? given) && ((name) => macros?.get(name) ?? given?.macro?.(name)),
    dynamicTypes: once(() => dynamicTypesIn(collection.fields, reachedTypes)),
    errno: () => errno ?? { type: INT, place: absent(reasons.notCollected) },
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
    throw new Misuse(`\`$${state.name}\` is not built in, and was not collected here`);
  };
}

export function recordedValue(
  expression: Expression,
  collection: Collection,
  scope = recordedScope(collection),
): Value {
  return bindValue(expression, scope, recordedState(collection));
}

function textValue(text: string | undefined): Value {
  return text === undefined
    ? { type: pointerTo(CHAR), place: absent(reasons.notKnown) }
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

export function scopeOfFilter(
  collection: Collection,
  position: SourcePosition,
  names: ReadonlyMap<string, Value>,
): ReturnType<typeof recordedScope> {
  return withNames(recordedScope(collection), positionNames(position), names);
}

export type Test = Extract<Logic, { kind: "test" }>;

export function testsOf(logic: Logic): Test[] {
  return logic.kind === "test" ? [logic] : logic.parts.flatMap(testsOf);
}

/** Undefined where it cannot be told. */
export type Verdict = boolean | undefined;
export type Decider<Input> = (input: Input) => Verdict;

export function compileTest(test: Test["test"], compiler: TermCompiler): Decider<Machine> {
  if (test instanceof SourceError) return () => undefined;
  const code = compiler.word(test);
  return (machine) => (code(machine) ? undefined : !machine.isZero);
}

/** As in SQL, one side of `&&` or `||` can decide without the other. */
export function compileLogic<Input>(logic: Logic, deciderOf: (test: Test) => Decider<Input>): Decider<Input> {
  if (logic.kind === "test") return deciderOf(logic);
  const parts = logic.parts.map((part) => compileLogic(part, deciderOf));
  // A part that comes out as `decisive` makes the whole `decided`.
  const [decisive, decided] = [logic.kind !== "&&", logic.kind === "||"];
  return (input) => {
    let isKnown = true;
    for (const part of parts) {
      const verdict = part(input);
      if (verdict === decisive) return decided;
      if (verdict === undefined) isKnown = false;
    }
    return isKnown ? !decided : undefined;
  };
}

export function recordedLogic(expression: Expression, collection: Collection, scope: Scope): Logic {
  return bindLogic(expression, scope, recordedState(collection));
}

/** Tells the frames where an expression is known to hold, and the probes that may have any. */
export interface SnapshotFilter {
  readonly probe: (probe: ProbeDescription) => boolean;
  readonly frame: (machine: Machine) => boolean;
}

/** Given a trace's `probes`, a part of the expression that makes sense at none of them is an error. */
export function filterOf(
  expression: Expression,
  probes: readonly ProbeDescription[],
  names: ReadonlyMap<string, Value> = new Map(),
): SnapshotFilter {
  const logicAt = onceEach((collection: Collection) =>
    onceEach((position: SourcePosition) =>
      recordedLogic(expression, collection, scopeOfFilter(collection, position, names)),
    ),
  );
  const testsAt = ({ collection, position }: ProbeDescription): (Term | SourceError)[] =>
    testsOf(logicAt(collection)(position)).map(({ test }) => test);
  const [first = [], ...others] = probes.map(testsAt);
  for (const [index, test] of first.entries()) {
    if (test instanceof SourceError && others.every((tests) => tests[index] instanceof SourceError)) throw test;
  }
  const compiledAt = onceEach((collection: Collection) =>
    onceEach((position: SourcePosition) =>
      compileLogic(logicAt(collection)(position), ({ test }) => compileTest(test, compilerOf(collection))),
    ),
  );
  const verdictAt = onceEachInRuns(({ probe, position }: HitPlace) => compiledAt(probe.collection)(position));
  return {
    probe: (probe) => !testsAt(probe).every((test) => test instanceof SourceError),
    frame: (machine) => verdictAt(machine.hitPlace)(machine) === true,
  };
}

export function frameFilter(where: string, probes: readonly ProbeDescription[] = []): SnapshotFilter["frame"] {
  return filterOf(parseExpression(where), probes).frame;
}
