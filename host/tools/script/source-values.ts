// Expressions over the program's own variables and types. Only a site knows those, so they are collected whole.

import type { Context } from "./context.js";
import { errors, faults } from "./errors.js";
import type { Position } from "./syntax.js";
import { isExact, joinRemotes, type Remote, remoteOf, type Eval, type Typed } from "./typed.js";
import { SOURCE, type DType } from "./types.js";
import { asInteger } from "./values.js";

export function isOfSource(type: DType): boolean {
  return type.kind === "source" || (type.kind === "pointer" && isOfSource(type.target));
}

/** Whether the program can apply an operator to `operands`, with its own types, and get what the host would. */
export function suitsProgram(operands: readonly Typed[]): boolean {
  return (
    operands.some(({ type, constant }) => isOfSource(type) && constant === undefined) &&
    operands.every(({ remote }) => isExact(remote))
  );
}

function withOwnType({ type, remote }: Typed): Remote | undefined {
  return type.kind === "pointer" && isOfSource(type)
    ? joinRemotes([remote], (text) => `((${type.name})${text})`)
    : remote;
}

function collected({ collector, probe }: Context, remote: Remote, at: Position): Eval {
  if (!collector) throw errors.noProgram(at, probe.name);
  const checks = remote.guesses.map((guess) => {
    if (!guess.remote) throw errors.notInProgram(guess.at);
    const foreseen = collector.read(
      joinRemotes([guess.remote], (text) => `(long)${text}`)!,
      at,
    );
    return { foreseen, actual: guess.make() };
  });
  const read = collector.read(remote, at);
  if (checks.length === 0) return read;
  return (hit) => {
    for (const { foreseen, actual } of checks) {
      const word = hit.locals.scratch.originOf(BigInt.asUintN(64, asInteger(actual(hit))));
      if (BigInt.asIntN(64, word) !== foreseen(hit)) throw faults.otherValue();
    }
    return read(hit);
  };
}

export function sourceOperation(
  context: Context,
  operands: readonly Typed[],
  spell: (...texts: string[]) => string,
  at: Position,
): Typed {
  const remote = joinRemotes(operands.map(withOwnType), spell, { mayFail: true, isCopy: false });
  const make = (): Eval => {
    if (!remote) throw errors.notInProgram(at);
    return collected(context, remote, at);
  };
  return { at, type: SOURCE, remote, make };
}

export function sourceName(context: Context, name: string, at: Position): Typed {
  context.mention(name, at);
  const remote = remoteOf(name, { mayFail: true });
  return { at, type: SOURCE, remote, make: () => collected(context, remote, at) };
}
