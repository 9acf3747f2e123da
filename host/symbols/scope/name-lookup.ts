import { once } from "../../model/memo.js";
import { AT, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { enclosingPath } from "../dwarf/outline.js";
import type { Unit } from "../dwarf/unit.js";
import { parseName, plainPath, withoutTemplateArguments } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";

/** How near to the site a name is declared. Each namespace that the two share adds one to `global`. */
const NEARNESS = { hidden: -2, elsewhere: -1, global: 0, local: 1000 } as const;

/** Finds what a name means inside one function. */
export class NameLookup {
  constructor(private readonly copy: FunctionCopy | undefined) {}

  /** The function's own unit, the one of its source under link-time optimisation, and what dwz has moved from them. */
  readonly #homeUnits = once((): Unit[] => {
    const units = new Set(this.copy && [this.copy.die.abstract.unit]);
    for (const unit of units) {
      for (const imported of unit.root.childrenTagged(TAG.importedUnit)) {
        const target = imported.reference(AT.import);
        if (target?.unit.root.tag === TAG.partialUnit) units.add(target.unit);
      }
    }
    if (this.copy && this.copy.die.abstract.unit.root.tag === TAG.partialUnit) units.add(this.copy.unit);
    return [...units];
  });

  /** The entries of that name in the function's source file, nearest first. */
  atHome(name: string, tags: readonly number[]): Die[] {
    return this.#search(this.#homeUnits(), name, tags);
  }

  inModule(module: ObjectFile, name: string, tags: readonly number[]): Die[] {
    const last = withoutTemplateArguments(parseName(name).path.at(-1) ?? "");
    const session = module.mayName(last) ? module.debugInfo()?.session : undefined;
    return session ? this.#search(session.allUnits(), name, tags) : [];
  }

  #search(units: readonly Unit[], name: string, tags: readonly number[]): Die[] {
    const { path } = parseName(name);
    const entries = units.flatMap((unit) => tags.flatMap((tag) => unit.outline().named(tag, path.at(-1) ?? "")));
    const ranked = entries.map((die) => ({ die, nearness: this.#nearness(die, path.slice(0, -1)) }));
    const nearest = ranked.reduce<number>((best, it) => Math.max(best, it.nearness), NEARNESS.elsewhere);
    const found = ranked.filter((it) => it.nearness === nearest).map((it) => it.die);
    // A name from a namespace that does not enclose the site is accepted only where there is no choice.
    const isAmbiguous = nearest === NEARNESS.elsewhere && new Set(found.map((it) => enclosingPath(it).join())).size > 1;
    return isAmbiguous ? [] : found;
  }

  #nearness(die: Die, qualifiers: readonly string[]): number {
    const outline = die.unit.outline();
    if (outline.isInFunction(die)) {
      let outer = outline.parentOf(die);
      while (outer && outer.tag !== TAG.subprogram) outer = outline.parentOf(outer);
      return outer?.declaration === this.copy?.die.declaration ? NEARNESS.local : NEARNESS.hidden;
    }
    const path = plainPath(enclosingPath(die));
    if (qualifiers[0] === "") return path.join() === qualifiers.slice(1).join() ? NEARNESS.global : NEARNESS.hidden;
    const implied = path.length - qualifiers.length;
    if (implied < 0 || qualifiers.some((it, index) => it !== path[implied + index])) return NEARNESS.hidden;
    const here = plainPath(this.copy?.source.path ?? []);
    return path.slice(0, implied).every((it, index) => it === here[index]) ? implied : NEARNESS.elsewhere;
  }
}
