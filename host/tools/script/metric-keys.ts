// What a script's text says of its aggregations: a name for each key, and which keys and values come from secrets.

import { cached } from "../../model/memo.js";
import type { NameTest } from "../../trace/secrets/names.js";
import type { Enabling } from "./enablings.js";
import type { DNode, NodeOf } from "./syntax.js";

export interface AggregationFacts {
  readonly keyNames: (string | undefined)[];
  readonly secretKeys: Set<number>;
  isValueSecret: boolean;
}

/** The names that the parameter of this number has, at the sites of an enabling. */
export type ParameterNames = (enabling: Enabling, index: number) => readonly string[];

function nodesIn(part: unknown): DNode[] {
  if (typeof part !== "object" || part === null) return [];
  const within = Object.entries(part).flatMap(([key, value]) => (key === "at" ? [] : nodesIn(value)));
  return "kind" in part ? [part as DNode, ...within] : within;
}

/** `copyinstr(order->customer)` is `customer`, and `ustack()` is `ustack`. */
function nameOf(node: DNode): string | undefined {
  switch (node.kind) {
    case "name":
    case "sourceName":
    case "member":
      return node.name;
    case "cast":
    case "unary":
    case "index":
      return nameOf(node.operand);
    case "call":
      return (node.operands[0] && nameOf(node.operands[0])) ?? node.name;
    default:
      return undefined;
  }
}

function parameterOf(node: DNode): number | undefined {
  const digits = node.kind === "name" && node.scope === "global" ? /^arg(\d)$/.exec(node.name)?.[1] : undefined;
  if (digits !== undefined) return Number(digits);
  const [key] = node.kind === "index" && nameOf(node.operand) === "args" ? node.keys : [];
  return key?.kind === "integer" ? Number(key.value) : undefined;
}

export function factsOf(
  enablings: readonly Enabling[],
  isSecret: NameTest,
  parameterNames: ParameterNames,
): Map<string, AggregationFacts> {
  const assignments = enablings.flatMap((enabling) =>
    nodesIn(enabling.clauses.map(({ predicate, body }) => [predicate, body]))
      .filter((node): node is NodeOf<"assign"> => node.kind === "assign")
      .map(({ target, operand }) => ({ enabling, target, operand })),
  );
  /** The script's own variables that a secret may be assigned to. */
  const holders = new Set<string | undefined>();
  const hasSecret = (enabling: Enabling, expression: DNode): boolean =>
    nodesIn(expression).some((node) => {
      const parameter = parameterOf(node);
      if (parameter !== undefined) return parameterNames(enabling, parameter).some(isSecret);
      if (node.kind === "index") return node.keys.some((key) => key.kind === "string" && isSecret(key.value));
      const name = node.kind === "name" || node.kind === "sourceName" || node.kind === "member" ? node.name : undefined;
      return name !== undefined && (isSecret(name) || holders.has(name));
    });
  for (let known = -1; known < holders.size;) {
    known = holders.size;
    for (const { enabling, target, operand } of assignments)
      if (target.kind !== "aggregation" && hasSecret(enabling, operand)) holders.add(nameOf(target));
  }
  const facts = new Map<string, AggregationFacts>();
  for (const { enabling, target, operand } of assignments) {
    if (target.kind !== "aggregation") continue;
    const own = cached(facts, target.name, () => ({
      keyNames: target.keys.map(nameOf),
      secretKeys: new Set<number>(),
      isValueSecret: false,
    }));
    target.keys.forEach((key, index) => hasSecret(enabling, key) && own.secretKeys.add(index));
    own.isValueSecret ||= hasSecret(enabling, operand);
  }
  return facts;
}
