import type { Location } from "../model/location.js";
import { errors } from "./errors.js";
import { runGrammar } from "./parser.js";
import type { Expression, Syntax } from "./syntax.js";

export type { Expression };

/** `LOCATION [if CONDITION] [collect EXPR, …] [limit N] [every N]` */
export interface TracepointSpec {
  readonly text: string;
  readonly location: Location;
  readonly condition?: Expression;
  readonly collect?: readonly Expression[];
  readonly limit?: number;
  readonly every?: number;
}

interface Clause {
  readonly name: "condition" | "collect" | "limit" | "every";
  readonly word: string;
  readonly at: number;
  readonly value: unknown;
}

const knowsNoType = (): boolean => false;

export function parseTracepoint(text: string): TracepointSpec {
  const { location, clauses } = runGrammar("Tracepoint", text, knowsNoType) as {
    location: Location;
    clauses: Clause[];
  };
  const repeated = clauses.find((clause) => clauses.find(({ name }) => name === clause.name) !== clause);
  if (repeated) throw errors.repeatedClause(text, repeated.at, repeated.word);
  return { text: text.trim(), location, ...Object.fromEntries(clauses.map(({ name, value }) => [name, value])) };
}

export function parseLocation(text: string): Location {
  return runGrammar("Location", text, knowsNoType) as Location;
}

export function parseExpression(text: string): Expression {
  return runGrammar("Expression", text, knowsNoType) as Expression;
}

/** The tree of an expression in a scope where `isType` tells the names of types from those of variables. */
export function treeOf(expression: Expression, isType: (name: string) => boolean): Syntax {
  if (!expression.doubtfulNames.some(isType)) return expression.tree;
  // The padding keeps each node's offset in the source.
  return (runGrammar("Expression", " ".repeat(expression.offset) + expression.text, isType) as Expression).tree;
}
