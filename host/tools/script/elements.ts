// Reading a script's own variables, and how the program can foresee their values.

import type { Context } from "./context.js";
import { matches, type Probe, type ProgramProbe } from "./descriptions.js";
import { errors } from "./errors.js";
import { coerced } from "./operators.js";
import type { DNode, NodeOf, Position } from "./syntax.js";
import { castText, joinRemotes, plainRun, type Remote, remoteOf, type Eval, type Typed } from "./typed.js";
import { isText, LONG, type DType } from "./types.js";
import { keyOf, type Plain } from "./values.js";
import type { DVariable } from "./variables.js";

/** A scalar, or an element of an array. */
export interface Element {
  readonly variable: DVariable;
  readonly keys: readonly Typed[];
}

/** Keys must agree with the first that were given: in number, and in which are strings. */
export function agreeingKeys(keys: readonly Typed[], known: readonly DType[], name: string, at: Position): Typed[] {
  if (keys.length !== known.length) throw errors.keyCount(at, name, known.length);
  return keys.map((key, index) => {
    const type = known[index]!;
    if (type.kind === "source") return key;
    return coerced(key, isText(type) ? type : LONG);
  });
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
export function elementOf(node: DNode, context: Context): Element | undefined {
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

export function keyRun({ variable, keys }: Element, at: Position): Eval<Plain> {
  const parts = agreeingKeys(keys, variable.keyTypes!, variable.name, at).map(plainRun);
  if (variable.scope !== "global" && (variable.scope === "self" || parts.length > 0)) parts.unshift((hit) => hit.tid);
  if (parts.length <= 1) return parts[0] ?? (() => 0);
  return (hit) => keyOf(parts.map((part) => part(hit)));
}

export const isAt = (probe: Probe, name: "entry" | "return"): probe is ProgramProbe =>
  probe.family === "pid" && probe.name === name;

/** A mirror holds the last value only, and so that of the innermost call. A return can ask for its own entry's. */
function fromEntry({ probe }: Context, variable: DVariable): Remote | undefined {
  if (!isAt(probe, "return")) return undefined;
  const [first, ...others] = [...variable.atEntry].flatMap(([entry, assigned]) =>
    entry.function === probe.function || matches(entry.function, probe.function) ? [...assigned.values()] : [],
  );
  return first && others.every(({ text }) => text === first.text)
    ? joinRemotes([first], (text) => `$entry(${text})`, { mayFail: true })
    : undefined;
}

/** `typed` is its value on the host. This adds what the program can foresee of that. */
export function guessed(context: Context, variable: DVariable, typed: Typed): Typed {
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
  const make = (): Eval => {
    if (variable.type.kind === "struct") throw errors.wrongType(at, "a member", variable.type.name);
    const key = keyRun(element, at);
    const { cell, zero } = variable;
    return (hit) => cell.get(hit, key(hit)) ?? zero;
  };
  return guessed(context, variable, { at, type: variable.type, make });
}
