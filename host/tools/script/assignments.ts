// Assigning a script's own variables, and having the program follow those that lead to memory.

import { cached } from "../../model/memo.js";
import type { Context, Guard } from "./context.js";
import { type Element, elementOf, guessed, isAt, keyRun } from "./elements.js";
import { errors } from "./errors.js";
import { loaded, stored } from "./memory.js";
import { arithmetic, coerced } from "./operators.js";
import type { Arithmetic, NodeOf, Position } from "./syntax.js";
import {
  constantOf,
  integerRun,
  isExact,
  joinRemotes,
  type Remote,
  type Eval,
  stringRun,
  type Typed,
} from "./typed.js";
import { CHAR, INT, type DType } from "./types.js";
import type { Plain, DValue } from "./values.js";
import { untilZero } from "./strings.js";

interface Update {
  /** Gives the new value, from the old one if it needs that. */
  readonly change: (old: Typed) => Typed;
  /** As `x++` does. */
  readonly givesOld: boolean;
  readonly at: Position;
}

/** A zero that the host may not store must not spoil the mirror. Nothing is read through zero in any case. */
function follow({ collector }: Context, { variable, keys }: Element, value: Typed, guard: Guard): void {
  if (value.constant === 0n && (!guard.isWhole || keys.length > 0)) return;
  const assignment = joinRemotes([value.remote], (text) => `(${variable.mirror} = (long)${text})`);
  const guarded = guard.close ? joinRemotes([guard.close, assignment], (test, it) => `${test} && ${it}`) : assignment;
  if (guarded) collector?.update(variable, guarded, value.at);
}

/** Where the mirror may not hold what a function's entry assigns, its return asks for that by `$entry()`. */
function keepForReturn({ probe, guard }: Context, { variable, keys }: Element, value: Typed, at: Position): void {
  const isBeyondMirror = keys.length > 0 || !guard.isWhole || variable.type.kind === "source";
  const lastsUntilReturn = variable.scope !== "this" && !variable.isShared;
  if (!isAt(probe, "entry") || !isBeyondMirror || !lastsUntilReturn) return;
  if (isExact(value.remote) && value.constant === undefined)
    cached(variable.atEntry, probe, () => new Map<Position, Remote>()).set(at, value.remote);
}

function assigned(context: Context, element: Element, { change, givesOld, at }: Update): Typed {
  const { variable, keys } = element;
  const { guard } = context;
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
  keepForReturn(context, element, value, at);

  const make = (): Eval => {
    const [keyAt, run] = [keyRun(element, at), value.make()];
    const { cell, zero } = variable;
    follow(context, element, value, guard);
    return (hit): DValue => {
      const own = (key = keyAt(hit));
      const before = givesOld ? (cell.get(hit, own) ?? zero) : undefined;
      const after = run(hit);
      cell.set(hit, own, after);
      return before ?? after;
    };
  };
  return { at, type: variable.type, make };
}

/** A zero ends the string there, and a character in place of its zero makes it longer. */
function withCharacter({ shared }: Context, string: Typed, index: Typed, character: Typed): Typed {
  const make = (): Eval => {
    const [old, where, code] = [stringRun(string), integerRun(index), integerRun(character)];
    return (hit) => {
      const text = old(hit);
      const bytes = Buffer.from(text.length < shared.options.strsize ? `${text}\0` : text, "latin1");
      bytes[Number(where(hit))] = Number(code(hit));
      return untilZero(bytes);
    };
  };
  return { at: string.at, type: string.type, make };
}

/** The target's address is worked out once, since that may have effects. */
function changedInMemory(context: Context, address: Typed, type: DType, { change, givesOld, at }: Update): Typed {
  let where: bigint;
  const found: Typed = { ...address, constant: undefined, make: () => () => where };
  const old = loaded(context, found, type, at);
  const value = coerced(change(old), type);
  const make = (): Eval => {
    const [find, read, store] = [integerRun(address), givesOld ? old.make() : undefined, stored(found, value)];
    return (hit) => {
      where = find(hit);
      const before = read?.(hit);
      const after = store(hit);
      return before ?? after;
    };
  };
  return { at, type, make };
}

export function assignment(node: NodeOf<"assign" | "step">, context: Context): Typed {
  const { at, target } = node;
  const change = (old: Typed): Typed => {
    if (node.kind === "step") return arithmetic(node.operator === "++" ? "+" : "-", old, constantOf(at, INT, 1n), at);
    const operand = context.check(node.operand);
    return node.operator === "=" ? operand : arithmetic(node.operator.slice(0, -1) as Arithmetic, old, operand, at);
  };
  const update = { change, givesOld: node.kind === "step" && node.isPostfix, at };
  const element = elementOf(target, context);
  if (element) return assigned(context, element, update);
  const text = target.kind === "index" ? elementOf(target.operand, context) : undefined;
  if (target.kind === "index" && text?.variable.type.kind === "string" && node.operator === "=") {
    const [index, character] = [context.check(target.keys[0]!), coerced(context.check(node.operand), CHAR)];
    return assigned(context, text, { ...update, change: (old) => withCharacter(context, old, index, character) });
  }
  const { address, type } = context.check(target);
  if (!address) throw errors.notAssignable(target.at);
  return changedInMemory(context, address, type, update);
}
