// A script's own variables: reading them, assigning them, and having the program follow those that lead to memory.

import type { Context, Guard } from "./context.js";
import { matches, type Probe, type ProgramProbe } from "./descriptions.js";
import { errors } from "./errors.js";
import { stored } from "./memory.js";
import { arithmetic, coerced } from "./operators.js";
import { untilZero } from "./strings.js";
import type { Arithmetic, Node, NodeOf, Position } from "./syntax.js";
import {
  castText,
  constantOf,
  integerRun,
  isExact,
  joinRemotes,
  type Remote,
  remoteOf,
  type Run,
  stringRun,
  type Typed,
} from "./typed.js";
import { CHAR, INT, isText, LONG, type Type } from "./types.js";
import { asPlain, keyOf, type Plain, type Value } from "./values.js";
import type { Variable } from "./variables.js";

/** A scalar, or an element of an array. */
export interface Element {
  readonly variable: Variable;
  readonly keys: readonly Typed[];
}

/** Keys must agree with the first that were given: in number, and in which are strings. */
export function agreeingKeys(keys: readonly Typed[], known: readonly Type[], name: string, at: Position): Typed[] {
  if (keys.length !== known.length) throw errors.keyCount(at, name, known.length);
  return keys.map((key, index) => {
    const type = known[index]!;
    if (type.kind === "source") return key;
    return coerced(key, isText(type) ? type : LONG);
  });
}

export function plainRun(typed: Typed): Run<Plain> {
  const run = typed.make();
  return typed.type.kind === "source" ? (hit) => asPlain(run(hit)) : (run as Run<Plain>);
}

/** Each member of a struct is a variable by itself. */
function memberOf({ shared }: Context, { variable, keys }: Element, { name, at }: NodeOf<"member">): Element {
  const { type, scope } = variable;
  const member = type.kind === "struct" ? type.members.get(name) : undefined;
  if (!member) throw errors.noMember(at, type.name, name);
  const part = shared.variables.add(scope, `${variable.name}.${name}`, member.type);
  part.keyTypes = variable.keyTypes;
  return { variable: part, keys };
}

/** Undefined where the node is something else. */
export function elementOf(node: Node, context: Context): Element | undefined {
  const { variables } = context.shared;
  if (node.kind === "member" && node.operator === ".") {
    const whole = elementOf(node.operand, context);
    return whole?.variable.type.kind === "struct" ? memberOf(context, whole, node) : undefined;
  }
  const name = node.kind === "index" ? node.operand : node;
  const variable = name.kind === "name" ? variables.find(name.scope, name.name) : undefined;
  // A scalar with an index is a pointer or a string.
  if (!variable || (node.kind === "index" && variable.keyTypes?.length === 0)) return undefined;
  const keys = (node.kind === "index" ? node.keys : []).map((key, index) => {
    const declared = variable.hasDeclaredKeys ? variable.keyTypes![index] : undefined;
    return declared ? coerced(context.check(key), declared) : context.check(key);
  });
  variable.keyTypes ??= keys.map((key) => key.type);
  return { variable, keys };
}

function keyRun({ variable, keys }: Element, at: Position): Run<Plain> {
  const parts = agreeingKeys(keys, variable.keyTypes!, variable.name, at).map(plainRun);
  if (variable.scope !== "global" && (variable.scope === "self" || parts.length > 0)) parts.unshift((hit) => hit.tid);
  if (parts.length <= 1) return parts[0] ?? (() => 0);
  return (hit) => keyOf(parts.map((part) => part(hit)));
}

const isAt = (probe: Probe, name: "entry" | "return"): probe is ProgramProbe =>
  probe.family === "pid" && probe.name === name;

/** A mirror holds the last value only, and so that of the innermost call. A return can ask for its own entry's. */
function fromEntry({ probe }: Context, variable: Variable): Remote | undefined {
  if (!isAt(probe, "return")) return undefined;
  const [first, ...others] = [...variable.atEntry].flatMap(([entry, assigned]) =>
    entry.function === probe.function || matches(entry.function, probe.function) ? [...assigned.values()] : [],
  );
  return first && others.every(({ text }) => text === first.text)
    ? joinRemotes([first], (text) => `$entry(${text})`, { mayFail: true })
    : undefined;
}

function guessed(context: Context, variable: Variable, typed: Typed): Typed {
  const { type, mirror } = variable;
  if (isText(type)) return typed;
  const foreseen =
    context.assigned.get(variable) ??
    fromEntry(context, variable) ??
    remoteOf(castText(type, mirror), { mirrors: [variable] });
  const remote: Remote = { ...foreseen, guesses: [{ ...typed, remote: foreseen }] };
  return { ...typed, remote };
}

export function valueOfElement(context: Context, element: Element, at: Position): Typed {
  const { variable } = element;
  const make = (): Run => {
    if (variable.type.kind === "struct") throw errors.wrongType(at, "a member", variable.type.name);
    const key = keyRun(element, at);
    const { cell, zero } = variable;
    return (hit) => cell.get(hit, key(hit)) ?? zero;
  };
  return guessed(context, variable, { at, type: variable.type, make });
}

/** A zero that the host may not store must not spoil the mirror. Nothing is read through zero in any case. */
function follow({ collector }: Context, { variable, keys }: Element, value: Typed, guard: Guard): void {
  if (value.constant === 0n && (!guard.isWhole || keys.length > 0)) return;
  const assignment = joinRemotes([value.remote], (text) => `(${variable.mirror} = (long)${text})`);
  const guarded = guard.close ? joinRemotes([guard.close, assignment], (test, it) => `${test} && ${it}`) : assignment;
  if (guarded) collector?.update(variable, guarded, value.at);
}

/** `change` gives the new value, from the old one if it needs that. */
function assigned(
  context: Context,
  element: Element,
  change: (old: Typed) => Typed,
  givesOld: boolean,
  at: Position,
): Typed {
  const { variable, keys } = element;
  const { guard, probe } = context;
  // The keys are worked out once, since they may have effects.
  let key: Plain;
  const old = guessed(context, variable, {
    at,
    type: variable.type,
    make: () => (hit) => variable.cell.get(hit, key) ?? variable.zero,
  });
  const given = change(old);
  if (variable.learn(given.type)) context.shared.hasLearnt = true;
  const value = coerced(given, variable.type);
  if (value.remote && keys.length === 0 && !context.isInBranch) context.assigned.set(variable, value.remote);
  else context.assigned.delete(variable);
  const isBeyondMirror = keys.length > 0 || !guard.isWhole || variable.type.kind === "source";
  if (
    isAt(probe, "entry") &&
    isBeyondMirror &&
    variable.scope !== "this" &&
    !variable.isShared &&
    isExact(value.remote) &&
    value.constant === undefined
  ) {
    variable.atEntry.set(probe, (variable.atEntry.get(probe) ?? new Map<Position, Remote>()).set(at, value.remote));
  }

  const make = (): Run => {
    const [keyAt, run] = [keyRun(element, at), value.make()];
    const { cell, zero } = variable;
    follow(context, element, value, guard);
    return (hit): Value => {
      const own = (key = keyAt(hit));
      const before = givesOld ? (cell.get(hit, own) ?? zero) : undefined;
      const after = run(hit);
      cell.set(hit, own, after);
      return before ?? after;
    };
  };
  return { at, type: variable.type, make };
}

/** A zero ends the string there. */
function withCharacter(string: Typed, index: Typed, character: Typed): Typed {
  const make = (): Run => {
    const [old, where, code] = [stringRun(string), integerRun(index), integerRun(character)];
    return (hit) => {
      const bytes = Buffer.from(old(hit), "latin1");
      bytes[Number(where(hit))] = Number(code(hit));
      return untilZero(bytes);
    };
  };
  return { at: string.at, type: string.type, make };
}

export function assignment(node: NodeOf<"assign" | "step">, context: Context): Typed {
  const { at, target } = node;
  const change = (old: Typed): Typed => {
    if (node.kind === "step") return arithmetic(node.operator === "++" ? "+" : "-", old, constantOf(at, INT, 1n), at);
    const operand = context.check(node.operand);
    return node.operator === "=" ? operand : arithmetic(node.operator.slice(0, -1) as Arithmetic, old, operand, at);
  };
  const givesOld = node.kind === "step" && node.isPostfix;
  const element = elementOf(target, context);
  if (element) return assigned(context, element, change, givesOld, at);
  const text = target.kind === "index" ? elementOf(target.operand, context) : undefined;
  if (
    target.kind === "index" &&
    text?.variable.type.kind === "string" &&
    node.kind === "assign" &&
    node.operator === "="
  ) {
    const [index, character] = [context.check(target.keys[0]!), coerced(context.check(node.operand), CHAR)];
    return assigned(context, text, (old) => withCharacter(old, index, character), false, at);
  }
  const old = context.check(target);
  const { address, type } = old;
  if (!address || givesOld) throw errors.notAssignable(target.at);
  const value = coerced(change(old), type);
  return { at, type, make: () => stored(address, value) };
}
