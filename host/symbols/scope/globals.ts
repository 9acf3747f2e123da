import { once } from "../../model/memo.js";
import { isStatic, register, splitOffset } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, inMemory, OPTIMIZED_OUT, type Place, type Value } from "../../model/value.js";
import { threadPointerOffset } from "../../x86/index.js";
import { AT, TAG } from "../dwarf/constants.js";
import { type Die, follow } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { enclosingPath, qualifiedName } from "../dwarf/outline.js";
import type { Unit } from "../dwarf/unit.js";
import type { ElfSymbol } from "../elf/symbols.js";
import { WHY } from "../errors.js";
import { findInPackages, findSpelledType } from "../go/names.js";
import { NamePattern } from "../names/patterns.js";
import {
  demangle,
  isColdPiece,
  isMangled,
  parseName,
  plainPath,
  withoutTemplateArguments,
} from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import { boundAddress } from "../process/linking.js";
import { INT, opaque, RECORD_TAGS } from "../types/type-reader.js";
import { offsetBy } from "./places.js";
import { SiteFrame } from "./site-frame.js";
import { constantPlace, VariableReader } from "./variable-reader.js";
import { declaredAnywhere, importedAs } from "./visible-variables.js";

/** How near to the site a name is declared. Each namespace that the two share adds one to `global`. */
const NEARNESS = { hidden: -2, elsewhere: -1, global: 0, local: 1000 } as const;

const VARIABLE_TAGS: readonly number[] = [TAG.variable, TAG.member];

const isRecord = (die: Die | undefined): boolean => RECORD_TAGS.some((it) => it === die?.tag);
const behindAlias = (die: Die): Die | undefined => (die.tag === TAG.typedef ? die.type : undefined);

/** Finds what a name means inside one function. */
class NameLookup {
  constructor(private readonly copy: FunctionCopy | undefined) {}

  /** The function's own unit, the one of its source under link-time optimisation, and what dwz has moved from them. */
  readonly #ownUnits = once((): Unit[] => {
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
  inOwnUnit(name: string, tags: readonly number[]): Die[] {
    return this.#search(this.#ownUnits(), name, tags);
  }

  inModule(module: ObjectFile, name: string, tags: readonly number[]): Die[] {
    const last = withoutTemplateArguments(parseName(name).path.at(-1) ?? "");
    const session = module.mayName(last) ? module.debugInfo()?.session : undefined;
    return session ? this.#search(session.allUnits(), name, tags) : [];
  }

  #search(units: readonly Unit[], name: string, tags: readonly number[]): Die[] {
    const { path } = parseName(name);
    const entries = units.flatMap((unit) => tags.flatMap((tag) => unit.outline().named(tag, path.at(-1) ?? "")));
    // gcc -g1 lists variables without their types. Their symbols say as much.
    const typed = entries.filter((die) => die.tag !== TAG.variable || die.has(AT.type));
    const ranked = typed.map((die) => ({ die, nearness: this.#nearness(die, path.slice(0, -1)) }));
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
    if (this.encloses(path.slice(0, implied))) return implied;
    const owner = die.declaration.unit.outline().parentOf(die.declaration);
    const isMember = qualifiers.length === 0 && VARIABLE_TAGS.includes(die.tag) && isRecord(owner);
    if (!isMember) return NEARNESS.elsewhere;
    // A static member of a base lies between those of the function's class and the names around that class.
    const [ofClass, aroundClass] = [this.#here().length - 1, this.#here().length - 2];
    return this.#bases().includes(path.join()) ? (ofClass + aroundClass) / 2 : NEARNESS.hidden;
  }

  /** Whether these namespaces and classes are the outermost of those around the function. */
  encloses(path: readonly string[]): boolean {
    return path.every((it, index) => it === this.#here()[index]);
  }

  readonly #here = once(() => plainPath(this.copy?.source.path ?? []));

  /** The paths of the bases of the function's class. */
  readonly #bases = once((): string[] => {
    const classes = new Set(this.enclosing().filter(isRecord));
    for (const record of classes)
      for (const { type } of record.childrenTagged(TAG.inheritance)) if (type) classes.add(follow(type, behindAlias));
    return Array.from(classes, (it) => plainPath([...enclosingPath(it), it.name ?? ""]).join());
  });

  /** The classes, functions and namespaces around the function, innermost first. */
  readonly enclosing = once((): Die[] => {
    const found: Die[] = [];
    const parentOf = (die: Die): Die | undefined => die.unit.outline().parentOf(die);
    for (let outer = this.copy && parentOf(this.copy.die.declaration); outer; outer = parentOf(outer))
      found.push(outer);
    return found;
  });
}

const VALUE_TAGS = [...VARIABLE_TAGS, TAG.enumerator];
const TYPE_TAGS = [TAG.typedef, TAG.baseType, TAG.enumerationType, ...RECORD_TAGS];
const GO_TYPE_TAGS = [TAG.typedef, TAG.baseType, TAG.structureType];
const TAGS_BY_KEYWORD: Partial<Record<string, readonly number[]>> = {
  struct: [TAG.structureType, TAG.classType],
  class: [TAG.structureType, TAG.classType],
  union: [TAG.unionType],
  enum: [TAG.enumerationType],
};
const NO_CODE = { address: 0, view: 0 };
const UNTYPED = "<variable without debug information>";

function isDefinition(die: Die): boolean {
  return die.has(AT.location, "own") || die.has(AT.constValue);
}

/** Whether several files each have their own. A constant from a header is the same in all of them. */
function isAmbiguous(entries: readonly Die[]): boolean {
  const definitions = entries.filter(isDefinition);
  const isConstant = (die: Die): boolean => die.has(AT.constValue) || die.type?.tag === TAG.constType;
  const origins = definitions.map((it) => (isConstant(it) ? it.number(AT.declLine) : it.declaration));
  return new Set(origins).size > 1;
}

/** What the names outside any function mean at a site. */
export class Globals {
  readonly #lookup: NameLookup;

  constructor(
    private readonly image: Image,
    private readonly module: ObjectFile,
    private readonly copy: FunctionCopy | undefined,
    private readonly address: number,
  ) {
    this.#lookup = new NameLookup(copy);
  }

  /** The site's own module, then the others in the loader's order. None of those is downloaded for a guess. */
  get #modules(): ObjectFile[] {
    return [this.module, ...this.image.modules.filter((it) => it !== this.module && !it.needsDownload)];
  }

  #inGoPackage(name: string, tags: readonly number[]): Die | undefined {
    return this.module.isGo ? findInPackages(this.module, this.copy?.source.name ?? "", name, tags) : undefined;
  }

  value(name: string): Value | undefined {
    const inGo = this.#inGoPackage(name, [TAG.variable, TAG.constant]);
    if (inGo) return this.#read(this.module, inGo);
    const isPlain = !name.includes("::");
    const nearby = isPlain ? this.#nearby(name) : undefined;
    if (nearby) return nearby;
    const inOwnUnit = this.#lookup.inOwnUnit(name, VALUE_TAGS);
    // Where a local is out of scope, its name means only what the source could mean by it there.
    const isOutOfScope = isPlain && this.copy && declaredAnywhere(this.copy.die, name);
    if (isOutOfScope && !inOwnUnit.some((it) => this.#lookup.encloses(plainPath(enclosingPath(it))))) return undefined;
    if (inOwnUnit.length > 0) return this.#valueOf(this.module, name, inOwnUnit);
    for (const module of this.#modules) {
      const entries = this.#lookup.inModule(module, name, VALUE_TAGS);
      // Of another module, only what it exports can be meant.
      const isVisible = module === this.module || entries.some((it) => it.flag(AT.external));
      const value =
        entries.length > 0 && isVisible
          ? this.#valueOf(module, name, entries)
          : ((module === this.module ? this.#inTypeFiles(name) : undefined) ?? this.#bySymbol(module, name));
      if (value) return value;
    }
    return undefined;
  }

  /** A constant of `--types`, or a variable that it declares and the process has a symbol for. */
  #inTypeFiles(name: string): Value | undefined {
    const { typeFiles } = this.image;
    const declared = typeFiles.variable(name.replace(/^::/, ""));
    const linked = declared && this.#asDeclared(declared.symbol, declared.type);
    if (linked) return linked;
    for (const module of typeFiles.modules) {
      const entries = this.#lookup.inModule(module, name, VALUE_TAGS);
      const constant = entries.find((it) => it.has(AT.constValue));
      if (constant) return isAmbiguous(entries) ? undefined : this.#constant(module, constant);
      const die = entries.find((it) => !it.isDeclaration) ?? entries[0];
      const value = die && this.#asDeclared(this.#symbolNameOf(die), module.types().typeOf(die.type));
      if (value) return value;
    }
    return undefined;
  }

  /** The symbol's size completes an array, and shows a declaration that is not of this build. */
  #asDeclared(symbolName: string, declared: Type): Value | undefined {
    const found = declared.kind === "function" ? undefined : this.#linkedSymbol(this.module, symbolName);
    if (!found) return undefined;
    const size = found.symbol.end - found.symbol.start;
    const isOpen = declared.kind === "array" && declared.length === undefined && declared.element.size > 0;
    const type =
      isOpen && size > 0 ? { ...declared, size, length: Math.floor(size / declared.element.size) } : declared;
    const fits = size === 0 || type.size === 0 || type.size === size;
    return { type, place: fits ? this.#placeOf(found.module, found.symbol) : absent(WHY.otherSize(type.size, size)) };
  }

  #constant(module: ObjectFile, die: Die): Value {
    const type = module.types().typeOf(die.tag === TAG.enumerator ? die.unit.outline().parentOf(die) : die.type);
    return { type, place: constantPlace(die, type) ?? absent(OPTIMIZED_OUT) };
  }

  /** What hides the globals without being a local: a name that is imported, or a variable of an enclosing function. */
  #nearby(name: string): Value | undefined {
    if (!this.copy || this.copy.isGo) return undefined;
    const imported = importedAs(this.copy, this.address, name);
    if (imported && VALUE_TAGS.includes(imported.tag))
      return this.#valueOf(this.module, qualifiedName(imported) ?? name, [imported]);
    for (const outer of this.#lookup.enclosing().filter((it) => it.tag === TAG.subprogram)) {
      const die = declaredAnywhere(outer, name);
      if (!die) continue;
      const value = this.#read(this.module, die);
      const isFixed = value.place.kind === "memory" ? isStatic(value.place.address) : die.has(AT.constValue);
      return isFixed ? value : { type: value.type, place: absent(WHY.ofEnclosingFunction) };
    }
    return undefined;
  }

  type(name: string): Type | undefined {
    const inGo =
      this.module.isGo && (this.#inGoPackage(name, TYPE_TAGS) ?? findSpelledType(this.module, name, GO_TYPE_TAGS));
    if (inGo) return this.module.types().typeOf(inGo);
    const [, keyword = "", rest = name] = /^(struct|class|union|enum)\s+(.*)$/.exec(name) ?? [];
    const tags = TAGS_BY_KEYWORD[keyword] ?? TYPE_TAGS;
    const best = (entries: Die[]): Die | undefined => entries.find((it) => !it.isDeclaration) ?? entries[0];
    const firstIn = (modules: readonly ObjectFile[]): Type | undefined => {
      for (const module of modules) {
        const found = best(this.#lookup.inModule(module, rest, tags));
        if (found) return module.types().typeOf(found);
      }
      return undefined;
    };
    const inOwnUnit = best(this.#lookup.inOwnUnit(rest, tags));
    const own = inOwnUnit ? this.module.types().typeOf(inOwnUnit) : firstIn([this.module]);
    // `--types` also completes what the program only declares.
    if (own && own.kind !== "opaque") return own;
    return firstIn(this.image.typeFiles.modules) ?? own ?? firstIn(this.#modules.slice(1));
  }

  errno(): Value {
    const exporter = this.image.modules.find((it) => it.dynamic().exported("errno")?.kind === "threadLocal");
    // A static program has its C library inside.
    const module = exporter ?? this.image.modules[0] ?? this.module;
    const symbol = exporter?.dynamic().exported("errno") ?? module.symbols().data("errno")[0];
    if (symbol?.kind === "threadLocal") return { type: INT, place: this.#placeOf(module, symbol) };
    // musl keeps errno in its record of a thread, and only the code of `__errno_location` says where.
    const libc = this.image.modules.find((it) => it.exported("__errno_location") !== undefined) ?? module;
    const locator = libc.symbols().code.find((it) => it.name === "__errno_location");
    const offset = locator && threadPointerOffset(libc.file, locator);
    const place = offset === undefined ? absent(WHY.noErrno) : inMemory(offsetBy(register("fs_base"), offset));
    return { type: INT, place };
  }

  #valueOf(module: ObjectFile, name: string, entries: readonly Die[]): Value | undefined {
    const external = entries.filter((it) => it.flag(AT.external));
    const die = external.find(isDefinition) ?? entries.find(isDefinition) ?? entries[0];
    if (!die) return undefined;
    if (die.tag === TAG.enumerator) return this.#constant(module, die);
    if (external.length === 0 && isAmbiguous(entries))
      return { type: module.types().typeOf(die.type), place: absent(WHY.ambiguousStatic) };
    const definition = isDefinition(die) ? die : this.#definitionOf(module, name, die);
    if (definition) return this.#read(module, definition);
    const found = die.flag(AT.external) ? this.#linkedSymbol(module, this.#symbolNameOf(die)) : undefined;
    const place = found ? this.#placeOf(found.module, found.symbol) : absent(OPTIMIZED_OUT);
    return { type: module.types().typeOf(die.type), place };
  }

  /** clang does not give the symbol of a static member where it only declares it. */
  #symbolNameOf(die: Die): string {
    const [path, own] = [enclosingPath(die), die.name ?? ""];
    if (die.linkageName !== undefined || path.length === 0 || die.unit.language() === "fortran")
      return die.linkageName ?? own;
    const mangled = (parts: readonly string[]): string => parts.map((it) => `${Buffer.byteLength(it)}${it}`).join("");
    const spelled = (name: string): string => name.replaceAll(" ", "");
    const isIt = ({ name }: ElfSymbol): boolean =>
      name.endsWith(`${mangled([own])}E`) && spelled(demangle(name)) === spelled([...path, own].join("::"));
    const exported = this.image.modules.flatMap((it) => it.dynamic().symbols().filter(isIt));
    return exported[0]?.name ?? `_ZN${mangled([...path, own])}E`;
  }

  /** It is in another unit for an `extern`, and for any variable after link-time optimisation. */
  #definitionOf(module: ObjectFile, name: string, declared: Die): Die | undefined {
    const definitions = this.#lookup.inModule(module, name, VALUE_TAGS).filter(isDefinition);
    const isSameExternal = (die: Die): boolean =>
      declared.flag(AT.external) && die.flag(AT.external) && qualifiedName(die) === qualifiedName(declared);
    return definitions.find((it) => it.declaration === declared.declaration) ?? definitions.find(isSameExternal);
  }

  #read(module: ObjectFile, die: Die): Value {
    const frame = new SiteFrame(module, NO_CODE, undefined, undefined);
    const reader = new VariableReader(module, this.image.threadLocals, frame, NO_CODE);
    const value = reader.withBounds(die, reader.read(die));
    const { place } = value;
    if (place.kind !== "memory" || !isStatic(place.address) || !die.flag(AT.external)) return value;
    return { ...value, place: this.#boundPlace(module, Number(splitOffset(place.address).offset)) };
  }

  #boundPlace(module: ObjectFile, address: number): Place {
    const bound = boundAddress(this.image, module, address);
    return inMemory(bound.module.addressTerm(bound.address));
  }

  #placeOf(module: ObjectFile, symbol: ElfSymbol): Place {
    if (symbol.kind === "threadLocal") return inMemory(offsetBy(this.image.threadLocals.blockOf(module), symbol.start));
    return this.#boundPlace(module, symbol.start);
  }

  #linkedSymbol(module: ObjectFile, symbolName: string): { module: ObjectFile; symbol: ElfSymbol } | undefined {
    const own = module.symbols().data(symbolName);
    const defined = own.find((it) => !it.local) ?? (own.length === 1 ? own[0] : undefined);
    if (defined) return { module, symbol: defined };
    for (const other of this.image.modules) {
      const symbol = other.dynamic().exported(symbolName);
      if (symbol) return { module: other, symbol };
    }
    return undefined;
  }

  /** A function, or a variable of which only a cast can tell the type. */
  #bySymbol(module: ObjectFile, name: string): Value | undefined {
    const isVisible = (symbol: ElfSymbol): boolean => module === this.module || !symbol.local;
    const visible = module.symbols().data(name.replace(/^::/, "")).filter(isVisible);
    const data = visible.find((it) => !it.local) ?? visible[0];
    if (data) {
      const type = this.#typeOfExport(data) ?? opaque(UNTYPED, data.end - data.start);
      const isOneOfSeveral = data.local && visible.some((it) => it.start !== data.start);
      return { type, place: isOneOfSeveral ? absent(WHY.ambiguousStatic) : this.#placeOf(module, data) };
    }
    const pattern = new NamePattern(name);
    const isFunction = (it: ElfSymbol): boolean => it.kind === "function" && isVisible(it) && !isColdPiece(it.name);
    const code = module
      .symbols()
      .code.find((it) => isFunction(it) && pattern.matchesSymbol(it.name) && this.#mayMean(name, it));
    if (!code) return undefined;
    const described = module.debugInfo()?.functionAt(code.start)?.source.die;
    const type: Type = described ? module.types().typeOf(described) : { kind: "function", name: "void ()", size: 0 };
    return { type, place: inMemory(module.addressTerm(code.start)) };
  }

  /** A plain name means no method of another class. In Rust it means no method at all, and a path does not tell one. */
  #mayMean(name: string, symbol: ElfSymbol): boolean {
    if (name.includes("::") || name === symbol.name || !isMangled(symbol.name)) return true;
    const outer = plainPath(parseName(demangle(symbol.name)).path).slice(0, -1);
    return this.copy?.unit.language() !== "rust" && this.#lookup.encloses(outer);
  }

  /** A program's copy of a library's variable has the type that the library gives it. */
  #typeOfExport({ name }: ElfSymbol): Type | undefined {
    for (const module of this.#modules.filter((it) => it.dynamic().exported(name))) {
      const die = this.#lookup.inModule(module, name, [TAG.variable]).find((it) => it.flag(AT.external));
      if (die) return module.types().typeOf(die.type);
    }
    return undefined;
  }
}
