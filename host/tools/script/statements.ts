// A clause at one probe, as closures.

import { ACTION_NAMES, ACTIONS, traced } from "./actions.js";
import { AGGREGATING_FUNCTIONS, type Aggregation } from "./aggregations.js";
import { processor } from "./builtins.js";
import { type Context, type Guard, narrowed } from "./context.js";
import { agreeingKeys } from "./elements.js";
import { errors, Fault } from "./errors.js";
import { converted, prefixed } from "./operators.js";
import {
  type Clause,
  type DNode,
  type NodeOf,
  nodesIn,
  nodesOfClause,
  type Position,
  type Statement,
} from "./syntax.js";
import { constantInteger, integerRun, plainRun, requireOperands, type Eval, truthRun, type Typed } from "./typed.js";
import { LONG } from "./types.js";
import { asPlain, type Plain } from "./values.js";

/** These subroutines print where they are a statement by themselves. */
const PRINTING_SUBROUTINES = ["ustack", "jstack", "ufunc", "usym", "umod", "uaddr"];

/** A row that a clause adds one to. */
export interface CountedRow {
  readonly aggregation: Aggregation;
  readonly keys: readonly Plain[];
}

export interface CompiledClause {
  /** Throws a `Fault` that has its place. */
  readonly run: Eval<void>;
  /** Set where it may print, and its record then needs the probe's name. */
  readonly processor: Eval<bigint> | undefined;
  /** The part of its predicate that the program can decide. */
  readonly guard: Guard;
  /** Set where these are all that it does, so that the program could do it alone. */
  readonly tallies: readonly CountedRow[] | undefined;
}

/** Called with each mistake, where compiling is to go on past it. */
export type Forgive = (error: unknown) => void;

type Aggregating = NodeOf<"assign"> & { readonly target: NodeOf<"aggregation"> };

const isAggregating = (node: Statement): node is Aggregating =>
  node.kind === "assign" && node.target.kind === "aggregation";

function located<T>(at: Position, run: Eval<T>): Eval<T> {
  return (hit) => {
    try {
      return run(hit);
    } catch (error) {
      if (error instanceof Fault) error.at ??= at;
      throw error;
    }
  };
}

class ClauseCompiler {
  readonly tallies: CountedRow[] = [];
  /** Whether the predicate so far has side effects. */
  #hasEffects = false;

  constructor(
    private readonly context: Context,
    private readonly forgive: Forgive | undefined,
  ) {}

  block(statements: readonly Statement[]): Eval<void> {
    const runs = statements.map((it) => this.#attempt(it.at, () => this.#statement(it)));
    if (runs.length === 1) return runs[0]!;
    return (hit) => {
      for (const run of runs) run(hit);
    };
  }

  /** Narrows the guard by each part of `a && b` in turn, up to the first that has an effect. */
  predicate(node: DNode): Eval<unknown> {
    if (node.kind === "binary" && node.operator === "&&") {
      const [first, second] = [this.predicate(node.left), this.predicate(node.right)];
      return (hit) => first(hit) && second(hit);
    }
    return this.#attempt(node.at, () => {
      const { context } = this;
      const test = context.check(node);
      const run = truthRun(test);
      this.#hasEffects ||= [...nodesIn([node])].some(({ kind }) => kind === "assign" || kind === "step");
      context.guard = narrowed(context.guard, this.#hasEffects ? undefined : test.remote);
      return run;
    });
  }

  #attempt(at: Position, compile: () => Eval<unknown>): Eval<unknown> {
    try {
      return located(at, compile());
    } catch (error) {
      if (!this.forgive) throw error;
      this.forgive(error);
      return () => undefined;
    }
  }

  #statement(node: Statement): Eval<unknown> {
    const { context } = this;
    if (node.kind === "if") {
      const test = context.check(node.condition);
      const holds = truthRun(test);
      const then = context.branch(test.remote, () => this.block(node.then));
      const otherwise = context.branch(prefixed("!", test, node.at).remote, () => this.block(node.otherwise));
      return (hit) => (holds(hit) ? then(hit) : otherwise(hit));
    }
    if (isAggregating(node)) return this.#aggregating(node);
    if (node.kind !== "call") return context.check(node).make();
    const action = ACTION_NAMES.find((name) => name === node.name);
    if (action) return ACTIONS[action](node, context);
    return PRINTING_SUBROUTINES.includes(node.name) ? traced(context, context.check(node)) : context.check(node).make();
  }

  #aggregating({ target, operator, operand: call, at }: Aggregating): Eval<void> {
    const { context } = this;
    const aggregating = call.kind === "call" && operator === "=" && AGGREGATING_FUNCTIONS.get(call.name);
    if (!aggregating) throw errors.notAggregating(call.at);
    requireOperands(call, aggregating.least, aggregating.most);
    const given = target.keys.map((key) => context.check(key));
    const [value, ...rest] = call.operands.map((it) => context.check(it));
    const constants = rest.slice(0, aggregating.constants).map(constantInteger);
    const spelt = `${call.name}(${constants.join(", ")})`;
    const aggregation = context.shared.aggregations.get(target.name)!;
    if ((aggregation.signature?.at ?? at) === at) {
      const create = aggregating.prepare(constants, call.at);
      aggregation.signature = { at, function: spelt, keyTypes: given.map(({ type }) => type), create };
    }
    const signature = aggregation.signature!;
    if (signature.function !== spelt) throw errors.otherFunction(call.at, target.name, signature.function);
    const keys = agreeingKeys(given, signature.keyTypes, `@${target.name}`, target.at);
    if (!value && keys.every(({ constant }) => constant !== undefined)) {
      this.tallies.push({ aggregation, keys: keys.map(({ constant }) => asPlain(constant!)) });
    }
    const keyRuns = keys.map(plainRun);
    const [amount, weight] = [value, rest[aggregating.constants]].map(numberOrOne) as [Eval<bigint>, Eval<bigint>];
    const keysAt: Eval<Plain[]> = (hit) => keyRuns.map((key) => key(hit));
    return (hit) => aggregation.add(keysAt(hit), amount(hit), weight(hit));
  }
}

/** An aggregation's numbers are signed, so that a difference of two timestamps may be negative. */
function numberOrOne(typed: Typed | undefined): Eval<bigint> {
  if (!typed) return () => 1n;
  return integerRun(typed.type.kind === "source" ? typed : converted(typed, LONG));
}

export function calls(clause: Clause, names: readonly string[]): boolean {
  return [...nodesOfClause(clause)].some((node) => node.kind === "call" && names.includes(node.name));
}

function prints(statement: Statement): boolean {
  if (statement.kind === "if") return [...statement.then, ...statement.otherwise].some(prints);
  return statement.kind === "call" && [...ACTION_NAMES, ...PRINTING_SUBROUTINES].includes(statement.name);
}

export function compileClause(clause: Clause, context: Context, forgive?: Forgive): CompiledClause {
  const { output } = context.shared;
  const { predicate, body, probes } = clause;
  const compiler = new ClauseCompiler(context, forgive);
  const holds = predicate && compiler.predicate(predicate);
  const { guard } = context;
  const act = body.length > 0 ? compiler.block(body) : (): void => output.record();
  const needsName = output.showsProbes && (body.length === 0 || body.some(prints));
  const isTally =
    guard.isWhole && body.length > 0 && body.every(isAggregating) && compiler.tallies.length === body.length;
  return {
    run: holds ? (hit) => void (holds(hit) && act(hit)) : act,
    processor: needsName ? integerRun(processor(context, probes[0]!.at)) : undefined,
    guard,
    tallies: isTally ? compiler.tallies : undefined,
  };
}
