import { cached, groupBy } from "../../model/memo.js";
import { firstIndexWhere } from "../../model/search.js";
import { ANONYMOUS_NAMESPACE } from "../names/source-name.js";
import { AT, TAG } from "./constants.js";
import { type Die, LONGEST_CHAIN } from "./die.js";
import { scanUnit, tagSet } from "./scan.js";
import type { Unit } from "./unit.js";

const NO_PARENT = -1;

// prettier-ignore
const NAMED_TAGS = new Set<number>([
  TAG.namespace, TAG.structureType, TAG.classType, TAG.unionType, TAG.enumerationType, TAG.typedef, TAG.baseType,
  TAG.subprogram, TAG.enumerator, TAG.constant, TAG.module,
]);
const SCANNED_TAGS = tagSet([...NAMED_TAGS, TAG.variable, TAG.member]);

/** The named things of a unit, and what encloses each: libdw has no way from an entry to its parent. */
export class UnitOutline {
  readonly #unit: Unit;
  /** Three columns, since a large program has hundreds of thousands of entries. A parent is an index in them. */
  readonly #offsets: Float64Array;
  readonly #tags: Uint16Array;
  readonly #parents: Int32Array;
  /** Offsets, by tag and name. */
  readonly #byTag = new Map<number, Map<string | undefined, number[]>>();

  constructor(unit: Unit) {
    this.#unit = unit;
    const [offsets, tags, parents]: [number[], number[], number[]] = [[], [], []];
    const holdsLocals: boolean[] = [];
    scanUnit<number>(unit, SCANNED_TAGS, ({ tag, isDeclaration, offset }, parent) => {
      const inFunction = parent !== undefined && holdsLocals[parent]!;
      // Before DWARF 5, a static member is declared as a member.
      const isGlobal = (tag === TAG.variable && !inFunction) || (tag === TAG.member && isDeclaration);
      if (!isGlobal && !NAMED_TAGS.has(tag)) return parent;
      holdsLocals.push(inFunction || tag === TAG.subprogram);
      tags.push(tag);
      parents.push(parent ?? NO_PARENT);
      return offsets.push(offset) - 1;
    });
    this.#offsets = new Float64Array(offsets);
    this.#tags = new Uint16Array(tags);
    this.#parents = new Int32Array(parents);
  }

  /** The entries with this tag and name, declarations included. */
  named(tag: number, name: string): Die[] {
    const byName = cached(this.#byTag, tag, () => {
      const offsets = this.#offsets.filter((_, index) => this.#tags[index] === tag);
      return groupBy(offsets, (it) => this.#unit.nameAt(it));
    });
    return byName.get(name)?.map((it) => this.#unit.dieAt(it)) ?? [];
  }

  parentOf(die: Die): Die | undefined {
    const parent = this.#parentIndexOf(die);
    return parent === NO_PARENT ? undefined : this.#unit.dieAt(this.#offsets[parent]!);
  }

  isInFunction(die: Die): boolean {
    for (let outer = this.#parentIndexOf(die); outer !== NO_PARENT; outer = this.#parents[outer]!)
      if (this.#tags[outer] === TAG.subprogram) return true;
    return false;
  }

  #parentIndexOf(die: Die): number {
    const offset = this.#unit.offsetOf(die);
    const index = firstIndexWhere(this.#offsets, (it) => it >= offset);
    return this.#offsets[index] === offset ? this.#parents[index]! : NO_PARENT;
  }
}

/** With type units, a class may appear as a nameless stub that points to the real one. */
export function behindSignature(die: Die): Die {
  return die.reference(AT.signature, "own") ?? die;
}

function enclosing(die: Die): Die | undefined {
  const { declaration } = die;
  // The names of Go are whole as they stand.
  if (declaration.unit.language() === "c" || declaration.unit.language() === "go") return undefined;
  const parent = declaration.unit.outline().parentOf(declaration);
  return parent && behindSignature(parent);
}

/** The names of the namespaces, classes and functions around an entry, outermost first. */
export function enclosingPath(die: Die): string[] {
  const path: string[] = [];
  for (let outer = enclosing(die), depth = 0; outer && depth < LONGEST_CHAIN; outer = enclosing(outer), depth++) {
    if (outer.tag === TAG.enumerationType && !outer.flag(AT.enumClass)) continue;
    const name = outer.name ?? (outer.tag === TAG.namespace ? ANONYMOUS_NAMESPACE : undefined);
    if (name !== undefined) path.unshift(name);
  }
  return path;
}

export function qualifiedName(die: Die): string | undefined {
  return die.name === undefined ? undefined : [...enclosingPath(die), die.name].join("::");
}
