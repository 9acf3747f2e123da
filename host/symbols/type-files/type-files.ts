// The files of `--types`. They give types, constants and macros, and say what a symbol is. None of their addresses
// means anything in the process.

import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import { groupBy, onceEach } from "../../model/memo.js";
import type { Type } from "../../model/type.js";
import type { Macro, SourceLanguage } from "../../model/value.js";
import { AT, TAG } from "../dwarf/constants.js";
import { type Die, follow } from "../dwarf/die.js";
import type { Unit } from "../dwarf/unit.js";
import { ElfFile, HEADER, IDENTITY } from "../elf/elf-file.js";
import { cannotOpen, ifReadable } from "../errors.js";
import { demangle, parseName } from "../names/source-name.js";
import { ObjectFile } from "../object-file.js";
import { hasOnlyLines } from "../scope/lines-only.js";
import { QUALIFIERS } from "../types/type-names.js";
import { compileHeaders, linked, pointerTo } from "./compiler.js";
import type { Declaration } from "./declarations.js";
import { errors } from "./errors.js";

const ARCHIVE_MAGIC = "!<arch>\n";
const ET_REL = 1;

export interface Prototype {
  readonly language: SourceLanguage;
  readonly result: Type;
  readonly parameters: readonly { readonly name: string | undefined; readonly type: Type }[];
}

function firstBytesOf(path: string): Buffer {
  let descriptor: number | undefined;
  try {
    // Opening a named pipe must not wait for a writer.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const bytes = Buffer.alloc(HEADER.size);
    return fstatSync(descriptor).isFile() ? bytes.subarray(0, readSync(descriptor, bytes)) : bytes;
  } catch (error) {
    throw cannotOpen(path, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function kindOf(path: string): "header" | "unlinked" | "linked" {
  const bytes = firstBytesOf(path);
  if (bytes.indexOf(ARCHIVE_MAGIC) === 0) return "unlinked";
  if (bytes.indexOf(IDENTITY) === 0 && bytes.length === HEADER.size)
    return bytes.readUInt16LE(HEADER.type) === ET_REL ? "unlinked" : "linked";
  if (bytes.includes(0)) throw errors.neither(path);
  return "header";
}

const behindAliases = (die: Die): Die =>
  follow(die, (it) => (it.tag === TAG.typedef || QUALIFIERS[it.tag] !== undefined ? it.type : undefined));

const unitsOf = (module: ObjectFile): readonly Unit[] => module.debugInfo()?.session.allUnits() ?? [];

const functionsOf = onceEach((module: ObjectFile) => groupBy(module.symbols().code, ({ name }) => name));

/** The function that a file's symbol stands for under another name. */
function aliasedBy(module: ObjectFile, name: string): Die | undefined {
  const symbol = functionsOf(module)
    .get(name)
    ?.find(({ local, kind }) => !local && kind === "function");
  const copy = symbol && module.debugInfo()?.functionAt(symbol.start);
  return copy && copy.entry?.address === symbol.start && !hasOnlyLines(copy) ? copy.die.abstract : undefined;
}

/** What describes a symbol, and for a header the names that DWARF lacks. */
interface Described {
  readonly module: ObjectFile;
  /** A variable's type, or an entry that has a function's parameters and result. */
  readonly die: Die;
  readonly names?: Declaration["parameters"] | undefined;
}

export class TypeFiles {
  static readonly NONE = new TypeFiles([]);

  /** The headers first, as one file. */
  readonly modules: ObjectFile[] = [];
  /** Differs once any of the files has changed. */
  readonly identity: string = "";
  readonly #headers:
    { module: ObjectFile; bySymbol: Map<string, Declaration[]>; byName: Map<string, Declaration[]> } | undefined;

  /** Reads and compiles at once, so that a mistake costs the process nothing. */
  constructor(paths: readonly string[], debugDirectories: readonly string[] = []) {
    const add = (file: ElfFile): ObjectFile => {
      this.modules.push(new ObjectFile(file, { places: { directories: debugDirectories } }));
      return this.modules.at(-1)!;
    };
    const byKind = groupBy(paths, kindOf);
    try {
      const headers = byKind.get("header");
      if (headers) {
        const { file, checksum, declarations } = compileHeaders(headers);
        const [bySymbol, byName] = [groupBy(declarations, (it) => it.symbol), groupBy(declarations, (it) => it.name)];
        this.#headers = { module: add(file), bySymbol, byName };
        this.identity += checksum;
      }
      for (const path of paths.filter((it) => !headers?.includes(it))) {
        const isLinked = byKind.get("linked")?.includes(path);
        const module = add(isLinked ? ElfFile.open(path) : linked(path));
        if (unitsOf(module).length === 0) throw errors.noTypes(path);
        module.consulted.read(path, () => true);
        this.identity += JSON.stringify([module.buildId, module.consulted.states]);
      }
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Of the function that has this symbol. */
  prototypeOf(symbol: string): Prototype | undefined {
    const { module, die, names } = this.#fromHeader(symbol) ?? this.#fromDebugInfo(symbol) ?? {};
    const type = die && behindAliases(die);
    if (!module || !type || (type.tag !== TAG.subroutineType && type.tag !== TAG.subprogram)) return undefined;
    const { typeOf } = module.types();
    const entries = type.childrenTagged(TAG.formalParameter);
    // Each copy of a constructor takes only some of the hidden parameters that follow `this`.
    if (entries.slice(1).some((it) => it.flag(AT.artificial))) return undefined;
    const parameters = entries.map((it, index) => ({ name: names?.[index] ?? it.name, type: typeOf(it.type) }));
    const language = type.unit.language() ?? "c";
    // `int parse()` says nothing of the parameters, and neither does -g1.
    if (language === "c" ? !type.flag(AT.prototyped) : entries.length === 0 && !type.type) return undefined;
    return language === "c" || language === "c++" ? { language, result: typeOf(type.type), parameters } : undefined;
  }

  /** The symbol and the type of a variable that a header declares. */
  variable(name: string): { symbol: string; type: Type } | undefined {
    const symbol = this.#headers?.byName.get(name)?.at(-1)?.symbol;
    const found = symbol === undefined ? undefined : this.#fromHeader(symbol);
    return found && { symbol: symbol!, type: found.module.types().typeOf(found.die) };
  }

  /** As it is after the last header. Of another file, only a macro that each unit defines alike and once. */
  macro(name: string): Macro | undefined {
    for (const module of this.modules) {
      const macros = module.macros();
      const find = (unit: Unit): Macro | undefined =>
        module === this.#headers?.module
          ? macros.lastDefinition(unit, name)
          : macros.definition(unit, name, undefined, 0);
      const found = unitsOf(module).flatMap((unit) => ifReadable(() => find(unit)) ?? []);
      if (new Set(found.map((it) => JSON.stringify(it))).size === 1) return found[0];
    }
    return undefined;
  }

  close(): void {
    for (const module of this.modules.splice(0)) module.close();
  }

  #fromHeader(symbol: string): Described | undefined {
    const declarations = this.#headers?.bySymbol.get(symbol);
    if (!declarations) return undefined;
    const { module } = this.#headers!;
    const { name, parameters } = declarations.findLast((it) => it.parameters.some(Boolean)) ?? declarations[0]!;
    const die = unitsOf(module).flatMap((it) => it.outline().named(TAG.variable, pointerTo(name)))[0]?.type?.type;
    return die && { module, die, names: parameters };
  }

  /** A definition has the names of the parameters. An optimised copy may have lost some parameters. */
  #fromDebugInfo(symbol: string): Described | undefined {
    for (const module of this.modules) {
      const name = parseName(demangle(symbol)).path.at(-1)!;
      const found = unitsOf(module)
        .flatMap((it) => it.outline().named(TAG.subprogram, name))
        .filter((it) => it.flag(AT.external) && (it.linkageName ?? it.name) === symbol)
        .map((it) => it.abstract);
      const die =
        found.find((it) => !it.isDeclaration) ?? aliasedBy(module, symbol) ?? found.find((it) => it.has(AT.prototyped));
      if (die) return { module, die };
    }
    return undefined;
  }
}
