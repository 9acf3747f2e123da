// Turns a clause into instructions.

import { ACTION_NAMES, ACTIONS, traced } from "./actions.js";
import { AGGREGATING_FUNCTIONS } from "./aggregations.js";
import { processor } from "./builtins.js";
import type { Context } from "./context.js";
import { inProgram } from "./descriptions.js";
import { agreeingKeys } from "./elements.js";
import { errors } from "./errors.js";
import { type BoundClause, type Instruction, termOf, type WordOperand } from "./instructions.js";
import { truth } from "./operators.js";
import { isSpeculate, refuseMixedClause, speculate } from "./speculation.js";
import { SUBROUTINES } from "./subroutines.js";
import type { Clause, DNode, NodeOf, Statement } from "./syntax.js";
import { plainOf, printedType } from "./texts.js";
import { constantInteger, requireNumber, requireOperands, type Typed } from "./typed.js";

/** These subroutines print where they are a statement by themselves. */
const PRINTING_SUBROUTINES = ["ustack", "jstack", "ufunc", "usym", "umod", "uaddr"];

type Aggregating = NodeOf<"assign"> & { readonly target: NodeOf<"aggregation"> };

const isAggregating = (node: Statement): node is Aggregating =>
  node.kind === "assign" && node.target.kind === "aggregation";

/** An aggregation's numbers are signed, so that a difference of two timestamps may be negative. */
function amountOf(context: Context, typed: Typed): WordOperand {
  if (requireNumber(typed).type.kind === "float") throw errors.floatAsInteger(typed.at);
  return context.long(typed);
}

function aggregate(context: Context, { target, operator, operand: call, at }: Aggregating): void {
  const aggregating = call.kind === "call" && operator === "=" && AGGREGATING_FUNCTIONS.get(call.name);
  if (!aggregating && call.kind === "call" && operator === "=" && !SUBROUTINES.has(call.name))
    throw errors.unknownFunction(call.at, call.name, [...AGGREGATING_FUNCTIONS.keys()]);
  if (!aggregating) throw errors.notAggregating(call.at);
  requireOperands(call, aggregating.least, aggregating.most);
  const given = target.keys.map((key) => context.settled(context.check(key)));
  const [value, ...rest] = call.operands.map((it) => context.check(it));
  const constants = rest.slice(0, aggregating.constants).map(constantInteger);
  const spelt = `${call.name}(${constants.join(", ")})`;
  const aggregation = context.shared.aggregations.get(target.name)!;
  if ((aggregation.signature?.at ?? at) === at && !context.scope && !context.isFinal) {
    aggregation.signature = {
      at,
      function: spelt,
      keyTypes: given.map(printedType),
      ...aggregating.prepare(constants, call.at),
    };
  }
  const { function: agreed, keyTypes, buckets } = aggregation.signature!;
  if (agreed !== spelt) throw errors.otherFunction(call.at, target.name, agreed);
  const keys = agreeingKeys(context, given, keyTypes, `@${target.name}`, target.at).map((key) => plainOf(context, key));
  const [amount, weight] = [value, rest[aggregating.constants]].map((it) => it && amountOf(context, it));
  const bucket = buckets ? context.word(buckets.indexOf(termOf(amount!))) : 0n;
  const added = buckets ? weight : amount;
  context.emit({
    kind: "aggregate",
    aggregation,
    keys,
    bucket,
    value: added ?? 1n,
    aggregator: added === undefined ? "count" : aggregating.aggregator,
  });
}

/** Zero where the test has a mistake that is survived, since it then faults. */
function test(context: Context, node: DNode): WordOperand {
  return context.statement(node.at, () => context.word(truth(context, context.check(node)))) ?? 0n;
}

/** What follows `speculate` runs only if its buffer is in use. */
function block(context: Context, statements: readonly Statement[]): Instruction[] {
  const start = statements.findIndex(isSpeculate);
  const call = statements[start] as NodeOf<"call"> | undefined;
  const [instructions] = context.block(() => {
    for (const it of call ? statements.slice(0, start) : statements)
      context.statement(it.at, () => statement(context, it));
    if (!call) return;
    context.statement(call.at, () =>
      context.emitIf(speculate(call, context), block(context, statements.slice(start + 1)), []),
    );
  });
  return instructions;
}

function statement(context: Context, node: Statement): void {
  if (node.kind === "if")
    return context.emitIf(test(context, node.condition), block(context, node.then), block(context, node.otherwise));
  if (isAggregating(node)) return aggregate(context, node);
  const action = node.kind === "call" && ACTION_NAMES.find((name) => name === node.name);
  if (action) return ACTIONS[action](node, context);
  const typed = context.check(node);
  if (node.kind === "call" && PRINTING_SUBROUTINES.includes(node.name)) traced(context, typed);
  else context.settled(typed);
}

/** Each part of `a && b` is a test by itself, so that the program can decide those that it knows. */
function provided(context: Context, predicate: DNode | undefined, body: () => void): void {
  if (!predicate) return body();
  if (predicate.kind === "binary" && predicate.operator === "&&")
    return provided(context, predicate.left, () => provided(context, predicate.right, body));
  context.emitIf(test(context, predicate), context.block(body)[0], []);
}

/** With several processes, a provider that names one of them fires in no other of them. */
function inOwnProcess(context: Context, pids: readonly number[], body: () => void): void {
  const wanted = inProgram(context.probe) && pids.length > 1 ? context.probe.pid : undefined;
  if (wanted === undefined) return body();
  const isOwn = context.call({
    operands: [],
    run: ({ pid }) => BigInt(pid === wanted || !pids.includes(pid)),
    nature: "pure",
  });
  context.emitIf(isOwn, context.block(body)[0], []);
}

function prints(statement: Statement): boolean {
  if (statement.kind === "if") return [...statement.then, ...statement.otherwise].some(prints);
  return statement.kind === "call" && [...ACTION_NAMES, ...PRINTING_SUBROUTINES, "speculate"].includes(statement.name);
}

export function bindClause({ predicate, body, probes }: Clause, context: Context): BoundClause {
  const { output, pids } = context.shared;
  const { at } = probes[0]!;
  refuseMixedClause(body, prints);
  let cpu: WordOperand | undefined;
  const act = (): void => {
    if (output.showsProbes && (body.length === 0 || body.some(prints))) cpu = context.bits(processor(context, at));
    if (body.length === 0) context.act([], () => output.record());
    context.emitIf(1n, block(context, body), []);
  };
  const [instructions] = context.block(() =>
    context.statement(at, () => inOwnProcess(context, pids, () => provided(context, predicate, act))),
  );
  return { instructions, fault: context.local(), processor: cpu };
}
