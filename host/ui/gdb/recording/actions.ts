// Says in GDB's words what a probe collected, which is what `tdump` goes by.
//
// GDB checks each action against the program, and gives up a whole trace over one that it could not collect itself.

import { REGISTER_NAMES } from "../../../compile/expression/builtins.js";
import { termsOfPlace } from "../../../compile/expression/places.js";
import { attempt, SourceError } from "../../../compile/language/errors.js";
import { nodesOf, type Syntax } from "../../../compile/language/syntax.js";
import { parseExpression } from "../../../compile/language/tracepoint.js";
import type { Collection } from "../../../model/collection.js";
import { splitOffset, subterms, type Term } from "../../../model/term.js";
import type { Value } from "../../../model/value.js";

/** `groups` needs no symbols. `sure` adds what GDB takes once it has them, and `likely` what it may yet refuse. */
export type Daring = "groups" | "sure" | "likely";

export const isVariableName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

function isPlainC(node: Syntax): boolean {
  if (node.kind === "binary") return node.operator === "@" && node.right.kind === "integer";
  if (node.kind === "unary") return node.operator === "*";
  return ["name", "member", "index", "integer"].includes(node.kind);
}

const baseOf = (term: Term): string => {
  const { base } = splitOffset(term);
  return base?.op === "register" ? base.register : (base?.op ?? "constant");
};

/** Globals, and the variables of unoptimised code, are found alike by every debugger. */
function isSurelyFound(name: string, { scope }: Collection): boolean {
  const local = [...scope.locals, ...scope.parameters].find((variable) => variable.name === name);
  const { place } = local ?? scope.globals.get(name) ?? {};
  const bases = local ? (baseOf(scope.frameAddress) === "rbp" ? ["rbp", "constant"] : []) : ["constant"];
  return local?.home !== undefined || (place?.kind === "memory" && bases.includes(baseOf(place.address)));
}

function isNamed(text: string, { place }: Value, collection: Collection, daring: Daring): boolean {
  const expression = attempt(() => parseExpression(text));
  if (expression instanceof SourceError || /[^ -~]/.test(text)) return false;
  const { tree } = expression;
  if (tree.kind === "dollar") {
    const isState = place.kind === "word" && place.term.op === "state" && isVariableName(tree.name);
    return isState || REGISTER_NAMES.some((name) => name === tree.name);
  }
  const nodes = nodesOf(tree);
  if (daring === "groups" || place.kind === "missing" || nodes.some(({ kind }) => kind === "dollar")) return false;
  if (daring === "likely") return [...subterms(termsOfPlace(place))].every(({ op }) => op !== "atEntry");
  const isPlain = collection.scope.language === "c" ? nodes.every(isPlainC) : tree.kind === "name";
  return isPlain && nodes.every((node) => node.kind !== "name" || isSurelyFound(node.name, collection));
}

/** What follows `collect`. A variable that is not named falls to `$args` or `$locals`, which GDB never refuses. */
export function gdbNamesOf(collection: Collection, daring: Daring): string[] {
  const { collected, scope } = collection;
  const groupOf = (text: string): string[] => [
    ...(scope.parameters.some(({ name }) => name === text) ? ["$args"] : []),
    ...(scope.locals.some(({ name }) => name === text) ? ["$locals"] : []),
  ];
  const isInGroup = (text: string, groups: readonly string[]): boolean => groups.includes(groupOf(text)[0] ?? "");
  const named = collected.flatMap((item) =>
    item.kind === "value" && isNamed(item.name, item.value, collection, daring) ? [item.name] : [],
  );
  const groups = [...new Set(collected.flatMap(({ name }) => (named.includes(name) ? [] : groupOf(name))))];
  return [...groups, ...named.filter((name) => !isInGroup(name, groups))];
}
