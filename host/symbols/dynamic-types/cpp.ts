// The classes that derive from one, by their vtables. This needs no RTTI.

import { cached, groupBy, onceEach } from "../../model/memo.js";
import { progress } from "../../system/progress.js";
import { AT, TAG } from "../dwarf/constants.js";
import { type Die, follow } from "../dwarf/die.js";
import { behindSignature } from "../dwarf/outline.js";
import type { ElfSymbol } from "../elf/symbols.js";
import { demangle, parseName, withoutTemplateArguments } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import { firstIndexWhere } from "../../model/search.js";

const VTABLE_PREFIX = "_ZTV";
/** Of a member function's symbol, before its class. */
const MEMBER_PREFIX = /^_ZN[rVKRO]*/;
/** A class's functions come among those of the classes that are nested in it. */
const MOST_FUNCTIONS_TRIED = 8;

export interface PolymorphicClass {
  readonly vtable: ElfSymbol;
  /** It may only declare the class. */
  readonly die: Die;
}

export const vtablesOf = onceEach((module: ObjectFile): ElfSymbol[] => {
  const all = module.symbols().dataNamed((name) => name.startsWith(VTABLE_PREFIX));
  // A linker that folds equal data leaves one vtable for two classes.
  return [...groupBy(all, (it) => it.start).values()].flatMap(([first, ...others]) =>
    others.every(({ name }) => name.split("@")[0] === first!.name.split("@")[0]) ? first! : [],
  );
});

const isAlias = ({ tag }: Die): boolean =>
  ([TAG.typedef, TAG.constType, TAG.volatileType, TAG.pointerType, TAG.restrictType] as number[]).includes(tag);
const classBehind = (die: Die): Die => behindSignature(follow(die, (it) => (isAlias(it) ? it.type : undefined)));

/** The class of `this`, where the symbol is of that class's own function and not of one that was folded with it. */
function classOfFunction(module: ObjectFile, { name, start }: ElfSymbol, wanted: string): Die | undefined {
  const copy = module.debugInfo()?.functionAt(start)?.outermost;
  const self = copy?.die.childrenTagged(TAG.formalParameter).find((it) => it.flag(AT.artificial))?.type;
  const found = self && classBehind(self);
  const isAlone = module
    .symbols()
    .startingAt(start)
    .every((it) => ownerOf(it.name) === ownerOf(name));
  return isAlone && withoutTemplateArguments(found?.name ?? "") === wanted ? found : undefined;
}

const ownerOf = (symbol: string): string => parseName(demangle(symbol)).path.slice(0, -1).join("::");

/** Finding a class by its name would read every unit's outline. One of its functions leads straight to it. */
export const polymorphicClassesOf = onceEach((module: ObjectFile): PolymorphicClass[] => {
  const members = module
    .symbols()
    .codeNaming("_ZN")
    .map((symbol) => ({ symbol, rest: symbol.name.replace(MEMBER_PREFIX, "") }))
    .sort((a, b) => (a.rest < b.rest ? -1 : 1));
  const vtables = vtablesOf(module);
  return vtables.flatMap((vtable, index) => {
    progress("finding classes", index, vtables.length);
    const mangled = vtable.name
      .slice(VTABLE_PREFIX.length)
      .replace(/@.*/, "")
      .replace(/^N(.*)E$/, "$1");
    const owner = ownerOf(`_ZN${mangled}D2Ev`);
    const wanted = withoutTemplateArguments(parseName(owner).path.at(-1) ?? "");
    let tried = 0;
    for (
      let at = firstIndexWhere(members, ({ rest }) => rest >= mangled);
      members[at]?.rest.startsWith(mangled);
      at++
    ) {
      const { symbol } = members[at]!;
      if (ownerOf(symbol.name) !== owner) continue;
      const die = classOfFunction(module, symbol, wanted);
      if (die || ++tried === MOST_FUNCTIONS_TRIED) return die ? [{ vtable, die }] : [];
    }
    return [];
  });
});

/** Those that may derive from a class of this name. Bases that are only declared are known by their names alone. */
export function classesUnder(module: ObjectFile, base: string): PolymorphicClass[] {
  const classes = polymorphicClassesOf(module);
  const byName = groupBy(classes, ({ die }) => die.name);
  const known = new Map<Die, boolean>();
  const isUnder = (die: Die): boolean =>
    cached(known, die, () => {
      known.set(die, false);
      if (die.name === base) return true;
      if (die.isDeclaration) return byName.get(die.name)?.some((it) => it.die.isDeclaration || isUnder(it.die)) ?? true;
      return die.childrenTagged(TAG.inheritance).some(({ type }) => type && isUnder(classBehind(type)));
    });
  return classes.filter(({ die }) => isUnder(die));
}
