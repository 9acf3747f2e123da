import { firstIndexWhere } from "../../model/search.js";
import { cached, groupBy } from "../memo.js";
import { ANONYMOUS_NAMESPACE } from "../names/source-name.js";
import { AT, TAG } from "./constants.js";
import { type Die, LONGEST_CHAIN } from "./die.js";
import { scanUnit, tagSet } from "./scan.js";
import type { Unit } from "./unit.js";

interface Entry {
  readonly offset: number;
  readonly tag: number;
  readonly isDeclaration: boolean;
  readonly parent: Entry | undefined;
  readonly inFunction: boolean;
}

// prettier-ignore
const NAMED_TAGS = new Set<number>([
  TAG.namespace, TAG.structureType, TAG.classType, TAG.unionType, TAG.enumerationType, TAG.typedef, TAG.baseType,
  TAG.subprogram, TAG.enumerator, TAG.constant,
]);
const SCANNED_TAGS = tagSet([...NAMED_TAGS, TAG.variable, TAG.member]);

/** The named things of a unit, and what encloses each: libdw has no way from an entry to its parent. */
export class Outline {
  readonly #unit: Unit;
  readonly #entries: Entry[] = [];
  readonly #byTag = new Map<number, Map<string | undefined, Entry[]>>();

  constructor(unit: Unit) {
    this.#unit = unit;
    scanUnit<Entry>(unit, SCANNED_TAGS, ({ tag, isDeclaration, offset }, parent) => {
      const inFunction = parent !== undefined && (parent.inFunction || parent.tag === TAG.subprogram);
      // Before DWARF 5, a static member is declared as a member.
      const isGlobal = (tag === TAG.variable && !inFunction) || (tag === TAG.member && isDeclaration);
      if (!isGlobal && !NAMED_TAGS.has(tag)) return parent;
      const entry = { offset, tag, isDeclaration, parent, inFunction };
      this.#entries.push(entry);
      return entry;
    });
  }

  /** Declarations too. */
  named(tag: number, name: string): Die[] {
    const byName = cached(this.#byTag, tag, () => {
      const entries = this.#entries.filter((it) => it.tag === tag);
      return groupBy(entries, (it) => this.#unit.nameAt(it.offset));
    });
    return byName.get(name)?.map((it) => this.#unit.dieAt(it.offset)) ?? [];
  }

  parentOf(die: Die): Die | undefined {
    const parent = this.#entryOf(die)?.parent;
    return parent && this.#unit.dieAt(parent.offset);
  }

  isInFunction(die: Die): boolean {
    return this.#entryOf(die)?.inFunction ?? false;
  }

  #entryOf(die: Die): Entry | undefined {
    const offset = this.#unit.offsetOf(die);
    const entry = this.#entries[firstIndexWhere(this.#entries, (it) => it.offset >= offset)];
    return entry?.offset === offset ? entry : undefined;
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
