// The classes that derive from one, by their vtables. This needs no RTTI.

import { cached, groupBy, onceEach } from "../../model/memo.js";
import { progress } from "../../system/progress.js";
import { ADDRESS_SIZE, AT, TAG } from "../dwarf/constants.js";
import { type Die, follow } from "../dwarf/die.js";
import { behindSignature } from "../dwarf/outline.js";
import type { ElfSymbol } from "../elf/symbols.js";
import { demangle, parseName, withoutTemplateArguments } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import { firstIndexWhere } from "../../model/search.js";

const VTABLE_PREFIX = "_ZTV";
/** Of a class that is declared in a function. */
const LOCAL_VTABLE_PREFIX = "_ZTVZ";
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

/** Without a version, or the suffix by which LTO tells private symbols apart. */
const plainName = ({ name }: ElfSymbol): string => name.replace(/[.@].*/, "");

const lastNameOf = (owner: string): string => withoutTemplateArguments(parseName(owner).path.at(-1) ?? "");

const slotsOf = ({ start, end }: ElfSymbol): number[] =>
  Array.from({ length: (end - start) / ADDRESS_SIZE }, (_, index) => start + index * ADDRESS_SIZE);

/** By the functions that each vtable points to, where a name does not tell which are its class's. */
function classesBySlots(module: ObjectFile, vtables: readonly ElfSymbol[]): PolymorphicClass[] {
  if (vtables.length === 0) return [];
  const relocated = module.dynamic().pointersAt(new Set(vtables.flatMap(slotsOf)));
  return vtables.flatMap((vtable) => {
    const owner = demangle(plainName(vtable)).replace(/^\{vtable\((.*)\)\}$/, "$1");
    for (const slot of slotsOf(vtable)) {
      const target = relocated.get(slot) ?? module.file.readAt(slot, ADDRESS_SIZE).u64();
      const symbols = module.symbols().startingAt(target);
      const own = symbols.find(({ name }) => ownerOf(name) === owner);
      const isFolded = new Set(symbols.map(({ name }) => name)).size < symbols.length;
      const die = own && !isFolded ? classOfFunction(module, own, lastNameOf(owner)) : undefined;
      if (die) return [{ vtable, die }];
    }
    return [];
  });
}

/** Finding a class by its name would read every unit's outline. One of its functions leads straight to it. */
function classesByNames(module: ObjectFile, vtables: readonly ElfSymbol[]): PolymorphicClass[] {
  const members = module
    .symbols()
    .codeNaming("_ZN")
    .map((symbol) => ({ symbol, rest: symbol.name.replace(MEMBER_PREFIX, "") }))
    .sort((a, b) => (a.rest < b.rest ? -1 : 1));
  return vtables.flatMap((vtable, index) => {
    progress("finding classes", index, vtables.length);
    const mangled = vtable.name
      .slice(VTABLE_PREFIX.length)
      .replace(/@.*/, "")
      .replace(/^N(.*)E$/, "$1");
    const owner = ownerOf(`_ZN${mangled}D2Ev`);
    const wanted = lastNameOf(owner);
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
}

export const polymorphicClassesOf = onceEach((module: ObjectFile): PolymorphicClass[] => {
  const vtables = vtablesOf(module);
  // Two files may each have a class of one name, in their anonymous namespaces.
  const alike = groupBy(vtables, plainName);
  const isToldByName = (it: ElfSymbol): boolean =>
    alike.get(plainName(it))!.length === 1 && !it.name.startsWith(LOCAL_VTABLE_PREFIX);
  const others = vtables.filter((it) => !isToldByName(it));
  return [...classesByNames(module, vtables.filter(isToldByName)), ...classesBySlots(module, others)];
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
