// Finds what a snapshot holds of a walk, and searches among those items.

import { type Search, type Term, variable } from "../../model/term.js";
import { MAX_WALK_STEPS, type Walk } from "../../model/walk.js";
import { Absence, NOT_COLLECTED } from "./absence.js";
import { NONE } from "./body.js";
import type { Machine } from "./machine.js";
import type { TermCompiler, WalkSlot, WordCode } from "./term-compiler.js";

/** It is in the snapshot's own body, or in that of an item. */
export interface FoundWalk {
  readonly holder: Machine;
  readonly walk: WalkSlot;
}

function evaluateAll(machine: Machine, terms: readonly Term[]): bigint[] | Absence {
  const words = terms.map((term) => machine.evaluate(term));
  return words.find((it) => it instanceof Absence) ?? (words as bigint[]);
}

function walkByValues(holder: Machine, name: string, wanted: readonly bigint[]): FoundWalk | undefined {
  const walk = holder.compiler.walks.find(
    ({ field, slot }) =>
      field.walker.walk.name === name &&
      holder.lengthOf(slot) !== NONE &&
      field.arguments.every((term, index) => holder.evaluate(term) === wanted[index]),
  );
  return walk ? { holder, walk } : holder.visitAllItems((item) => walkByValues(item, name, wanted));
}

/** `looksFurther` finds it too where an expression comes to the container by another way than the probe, which takes longer. */
export function walkFinder(
  compiler: TermCompiler,
  wanted: Walk,
  given: readonly Term[],
  looksFurther: boolean,
): (machine: Machine) => FoundWalk | Absence {
  const own = compiler.walksOf(wanted, given);
  return (machine) => {
    for (const walk of own) if (machine.lengthOf(walk.slot) !== NONE) return { holder: machine, walk };
    const words = evaluateAll(machine, given);
    if (words instanceof Absence) return words;
    return (looksFurther ? walkByValues(machine, wanted.name, words) : undefined) ?? NOT_COLLECTED;
  };
}

type Result = bigint | Absence | undefined;

/** Stands a machine at each item until `test` gives a result. Where items are left out, there is none to be had. */
type Traversal = (machine: Machine, variables: bigint[], test: (item: Machine) => Result) => Result;

function overRecorded(compiler: TermCompiler, { walk, arguments: given }: Search): Traversal {
  const find = walkFinder(compiler, walk, given, true);
  return (searcher, variables, test) => {
    const found = find(searcher);
    if (found instanceof Absence) return found;
    const search = { variables, searcher };
    const result = found.holder.visitItems(found.walk, (item) => test(Object.assign(item, { search })));
    return result ?? (found.holder.isShort(found.walk.slot) ? NOT_COLLECTED : undefined);
  };
}

function overArray(given: readonly Term[], stride: bigint): Traversal {
  return (machine, variables, test) => {
    const words = evaluateAll(machine, given);
    if (words instanceof Absence) return words;
    const [[first = 0n, length = 0n], item] = [words, machine.forSearch(variables)];
    for (let index = 0n; index < length; index++) {
      variables[0] = first + index * stride;
      const result = index < MAX_WALK_STEPS ? test(item) : NOT_COLLECTED;
      if (result !== undefined) return result;
    }
    variables[0] = 0n;
    return undefined;
  };
}

export function searchCode(compiler: TermCompiler, search: Search): WordCode {
  const { walk, matches, gives, isTest } = search;
  const traverse =
    walk.stride === undefined ? overRecorded(compiler, search) : overArray(search.arguments, BigInt(walk.stride));
  const result = variable(gives);
  return (machine) => {
    const sought = evaluateAll(machine, search.sought);
    if (sought instanceof Absence) return sought;
    const variables = [...Array<bigint>(walk.words + 1).fill(0n), ...sought];
    const found = traverse(machine, variables, (item) => {
      const verdict = item.evaluate(matches);
      if (verdict === 0n) return void variables[walk.words]!++;
      return verdict instanceof Absence ? verdict : isTest ? 1n : item.evaluate(result);
    });
    if (found === undefined && search.size && machine.evaluate(search.size) !== variables[walk.words])
      return NOT_COLLECTED;
    return found instanceof Absence ? found : void machine.setBigint(found ?? (isTest ? 0n : (variables[gives] ?? 0n)));
  };
}
