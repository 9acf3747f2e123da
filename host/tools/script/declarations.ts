// Gathers the names that a script declares, or brings into being by assigning to them.

import { Aggregation } from "./aggregations.js";
import { BUILTINS } from "./builtins.js";
import type { Shared } from "./context.js";
import { errors, ScriptError } from "./errors.js";
import { type Clause, type DNode, type Item, nodesOfClause, type Translator } from "./syntax.js";
import { isCompound, isOpaque, UNKNOWN } from "./types.js";
import type { DVariable } from "./variables.js";

function isTaken({ inlines, types }: Shared, name: string): boolean {
  return BUILTINS.has(name) || inlines.has(name) || types.enumerators.has(name);
}

function declareVariable(shared: Shared, item: Extract<Item, { kind: "variable" }>): void {
  const { types, variables } = shared;
  const { at, scope, name, keys = [] } = item;
  const type = types.of(item);
  const earlier = variables.find(scope, name);
  if ((scope === "global" && isTaken(shared, name)) || (earlier && earlier.type.name !== type.name))
    throw errors.redeclared(at, name);
  // One that has a type of the program learns it from what is assigned to it.
  const variable = variables.add(scope, name, isOpaque(type) ? undefined : type);
  variable.keyTypes = keys
    .map((key) => types.resolve(key))
    .map((key) => (isOpaque(key) || isCompound(key) ? UNKNOWN : key));
  variable.hasDeclaredKeys = true;
}

function declareTranslator({ types, translators }: Shared, translator: Translator): void {
  const output = types.resolve(translator.output);
  if (output.kind !== "struct" && output.kind !== "union")
    throw errors.wrongType(translator.output.at, "a struct that the script declares", output.name);
  const stray = translator.members.find(({ name }) => !output.members.some((it) => it.name === name));
  if (stray) throw errors.noMember(stray.at, output.name, stray.name);
  const { at, name } = translator.input;
  const isSame = (it: Translator): boolean =>
    types.resolve(it.output) === output && types.of(it.input).name === types.of(translator.input).name;
  if (translators.some(isSame)) throw errors.redeclared(at, name);
  translators.push(translator);
}

/** A header has far more than a script uses, so what cannot be declared is left out. */
function declareOfSystem(shared: Shared, items: readonly Item[]): void {
  try {
    declare(shared, items);
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
  }
}

export function declare(shared: Shared, items: readonly Item[]): void {
  for (const item of items) {
    if (item.kind === "system") declareOfSystem(shared, item.items);
    if (item.kind === "translator") declareTranslator(shared, item);
    if (item.kind === "type") shared.types.resolve(item.type);
    if (item.kind === "typedef") shared.types.alias(item);
    if (item.kind === "variable") declareVariable(shared, item);
    if (item.kind !== "inline") continue;
    if (isTaken(shared, item.name) || shared.variables.find("global", item.name))
      throw errors.redeclared(item.at, item.name);
    shared.inlines.set(item.name, item);
  }
}

function addVariable(shared: Shared, node: DNode): DVariable | undefined {
  if (node.kind !== "name" || (node.scope === "global" && isTaken(shared, node.name))) return undefined;
  return shared.variables.add(node.scope, node.name);
}

/** Gives the arrays whose keys have no declared types. Aggregations are printed in the order of their first mention. */
export function declareAssigned(shared: Shared, clauses: readonly Clause[]): DVariable[] {
  const { aggregations, aggregationAllowance, variables } = shared;
  for (const node of clauses.flatMap((clause) => [...nodesOfClause(clause)])) {
    if (node.kind === "aggregation" && !aggregations.has(node.name)) {
      aggregations.set(node.name, new Aggregation(node.name, aggregationAllowance));
    }
    if (node.kind !== "assign" && node.kind !== "step") continue;
    if (node.target.kind === "index") addVariable(shared, node.target.operand);
    const scalar = addVariable(shared, node.target);
    if (scalar) scalar.keyTypes ??= [];
  }
  return variables.all.filter(({ keyTypes }) => keyTypes === undefined);
}
