// The macros of one unit, from `.debug_macro` or the older `.debug_macinfo`. libdw 0.188 follows no import into dwz's
// file. A table is read in place, and a name is compared as bytes, so a name that is no macro costs no string.

import { cached, once } from "../../model/memo.js";
import type { Macro } from "../../model/value.js";
import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import { AT } from "./constants.js";
import { LONGEST_CHAIN } from "./die.js";
import type { DwarfSections } from "./session.js";
import type { Unit } from "./unit.js";

// prettier-ignore
const MACRO = {
  end: 0, define: 1, undef: 2, startFile: 3, endFile: 4, defineStrp: 5, undefStrp: 6, import: 7, defineSup: 8,
  undefSup: 9, importSup: 10, defineStrx: 11, undefStrx: 12, vendorExtension: 0xff,
} as const;
const DEFINING: readonly number[] = [MACRO.define, MACRO.defineStrp, MACRO.defineSup, MACRO.defineStrx];
const HEADER_FLAG = { offsetSize: 1, lineOffset: 2, operandsTable: 4 } as const;
const WITH_TEXT = [".debug_str", ".debug_macro", ".debug_macinfo"];
/** What may follow a macro's name. */
const AFTER_NAME = [...Buffer.from("\0 (")];

/** The sections of one file. */
export type SectionSource = Pick<DwarfSections, "reader">;

type Entry =
  | { readonly kind: "define" | "undef"; readonly line: number; readonly strings: ByteReader; readonly at: number }
  | { readonly kind: "start"; readonly file: number; readonly line: number }
  | { readonly kind: "end" }
  | { readonly kind: "import"; readonly source: SectionSource; readonly offset: number };

/** `NAME body` or `NAME(a,b) body`. */
function parseDefinition(text: string): Macro {
  const [, list, body = ""] = /^[^ (]*(?:\(([^)]*)\))?(.*)$/s.exec(text)!;
  const parameters = list?.split(",").flatMap((it) => it.trim() || []);
  return { ...(parameters && { parameters }), body: body.trim() };
}

function isNamed({ bytes }: ByteReader, at: number, name: Buffer): boolean {
  for (let index = 0; index < name.length; index++) if (bytes[at + index] !== name[index]) return false;
  return AFTER_NAME.includes(bytes[at + name.length]!);
}

/** Steps over the header of a table of `.debug_macro`, and gives the size of its offsets. */
function readHeader(table: ByteReader): number {
  const [version, flags] = [table.u16(), table.u8()];
  if ((version !== 4 && version !== 5) || flags & HEADER_FLAG.operandsTable)
    throw damaged(table.path, "a table of macros has an unknown form");
  const offsetSize = flags & HEADER_FLAG.offsetSize ? 8 : 4;
  if (flags & HEADER_FLAG.lineOffset) table.skip(offsetSize);
  return offsetSize;
}

export const hasMacros = ({ root }: Unit): boolean =>
  [AT.macros, AT.gnuMacros, AT.macroInfo].some((it) => root.has(it));

/** The macros of one module. Its units share most of their tables, by importing them. */
export class MacroTables {
  readonly #tables = new Map<SectionSource, Map<string, readonly Entry[]>>();
  /** For each table and name: its entries without the definitions of other names. */
  readonly #filtered = new Map<readonly Entry[], Map<string, readonly Entry[]>>();

  readonly #mentioned = new Map<string, boolean>();

  constructor(private readonly supplement: SectionSource) {}

  /** The definition that holds at a line of the file with that path. */
  definition(unit: Unit, name: string, path: string | undefined, line: number): Macro | undefined {
    const table = this.#mayDefine(unit, name) && this.#tableOf(unit);
    const entries = table ? this.#about(name, table, unit) : [];
    if (!entries.some(({ kind }) => kind === "define")) return undefined;
    const files = unit.lines()?.files ?? [];
    const texts = definitionsAt(entries, (file) => path !== undefined && files[file]?.path === path, line);
    // A header that is included twice may define a name in two ways, and nothing says which copy a site is in.
    const isSettled = new Set(texts.filter((it) => it !== undefined)).size === 1;
    return isSettled && texts[0] !== undefined ? parseDefinition(texts[0]) : undefined;
  }

  /** The definition that holds at the end of the unit. */
  lastDefinition(unit: Unit, name: string): Macro | undefined {
    const table = this.#tableOf(unit);
    const last = table && inSourceOrder(this.#about(name, table, unit)).findLast((it) => "strings" in it);
    const text = last && textOf(last);
    return text === undefined ? undefined : parseDefinition(text);
  }

  /** False where no definition has this name. This is much cheaper than reading the tables. */
  #mayDefine(unit: Unit, name: string): boolean {
    if (unit.isSplit || !hasMacros(unit)) return false;
    return cached(this.#mentioned, `${name} ${unit.isByGcc()}`, () => {
      const sections = [unit.sections(), this.supplement].flatMap((it) =>
        WITH_TEXT.map((name) => it.reader(name).bytes),
      );
      // clang puts no space after the name of an empty macro.
      const endings = unit.isByGcc() ? [" ", "("] : [" ", "(", "\0"];
      return sections.some((bytes) => endings.some((it) => bytes.includes(name + it)));
    });
  }

  #tableOf(unit: Unit): readonly Entry[] | undefined {
    const offset = unit.root.number(AT.macros) ?? unit.root.number(AT.gnuMacros);
    if (offset !== undefined) return this.#table(unit, unit.sections(), ".debug_macro", offset);
    const older = unit.root.number(AT.macroInfo);
    return older === undefined ? undefined : this.#table(unit, unit.sections(), ".debug_macinfo", older);
  }

  #table(unit: Unit, source: SectionSource, section: string, offset: number): readonly Entry[] {
    const tables = cached(this.#tables, source, () => new Map<string, readonly Entry[]>());
    return cached(tables, `${section} ${offset}`, () => this.#read(unit, source, section, offset));
  }

  #about(name: string, table: readonly Entry[], unit: Unit, depth = 0): readonly Entry[] {
    if (depth > LONGEST_CHAIN) throw damaged(unit.session.path, "its tables of macros import each other");
    const byName = cached(this.#filtered, table, () => new Map<string, readonly Entry[]>());
    return cached(byName, name, () => {
      const [bytes, found] = [Buffer.from(name), [] as Entry[]];
      for (const entry of table) {
        if (entry.kind === "import") {
          const imported = this.#table(unit, entry.source, ".debug_macro", entry.offset);
          found.push(...this.#about(name, imported, unit, depth + 1));
        } else if (!("strings" in entry) || isNamed(entry.strings, entry.at, bytes)) found.push(entry);
      }
      return found;
    });
  }

  #read(unit: Unit, source: SectionSource, section: string, offset: number): Entry[] {
    const table = source.reader(section, offset);
    const offsetSize = section === ".debug_macro" ? readHeader(table) : unit.offsetSize;
    const [strings, shared] = [source.reader(".debug_str"), once(() => this.supplement.reader(".debug_str"))];
    const indexBase = once(() => unit.root.number(AT.strOffsetsBase) ?? 0);
    const textAfter = (code: number): { strings: ByteReader; at: number } => {
      if (code === MACRO.define || code === MACRO.undef)
        return { strings: table, at: table.skip(table.bytes.indexOf(0, table.position) + 1 - table.position) };
      if (code === MACRO.defineStrp || code === MACRO.undefStrp) return { strings, at: table.unsigned(offsetSize) };
      if (code === MACRO.defineSup || code === MACRO.undefSup)
        return { strings: shared(), at: table.unsigned(offsetSize) };
      if (code !== MACRO.defineStrx && code !== MACRO.undefStrx)
        throw damaged(table.path, "a table of macros has an unknown entry");
      const slot = source.reader(".debug_str_offsets", indexBase() + table.uleb() * unit.offsetSize);
      return { strings, at: slot.unsigned(unit.offsetSize) };
    };
    const entries: Entry[] = [];
    for (let code = table.u8(); code !== MACRO.end; code = table.u8()) {
      if (code === MACRO.startFile) entries.push({ kind: "start", line: table.uleb(), file: table.uleb() });
      else if (code === MACRO.endFile) entries.push({ kind: "end" });
      else if (code === MACRO.import || code === MACRO.importSup) {
        const from = code === MACRO.import ? source : this.supplement;
        entries.push({ kind: "import", source: from, offset: table.unsigned(offsetSize) });
      } else if (code === MACRO.vendorExtension) {
        table.uleb();
        table.string();
      } else {
        const [line, { strings, at }] = [table.uleb(), textAfter(code)];
        entries.push({ kind: DEFINING.includes(code) ? "define" : "undef", line, strings, at });
      }
    }
    return entries;
  }
}

const textOf = (entry: Entry): string | undefined =>
  entry.kind === "define" ? entry.strings.at(entry.at).string() : undefined;

/** clang lists the predefined macros, and those of the command line, after the main file. */
function inSourceOrder(entries: readonly Entry[]): Entry[] {
  const afterFiles = entries.findLastIndex(({ kind }) => kind === "end") + 1;
  return [...entries.slice(afterFiles), ...entries.slice(0, afterFiles)];
}

/**
 * What one name stands for at a line, in each inclusion of its file. Where the file is not listed, as after `#line`,
 * only a name that never changes has an answer.
 */
function definitionsAt(
  entries: readonly Entry[],
  isTheFile: (file: number) => boolean,
  line: number,
): (string | undefined)[] {
  const found: (string | undefined)[] = [];
  /** For each file that is open: whether the line is yet to come in it. */
  const awaitsLine: boolean[] = [];
  let current: string | undefined;
  for (const entry of inSourceOrder(entries)) {
    if (awaitsLine.at(-1) && ("line" in entry ? entry.line >= line : true)) {
      found.push(current);
      awaitsLine[awaitsLine.length - 1] = false;
    }
    if (entry.kind === "start") awaitsLine.push(isTheFile(entry.file));
    else if (entry.kind === "end") awaitsLine.pop();
    else current = textOf(entry);
  }
  return found.length > 0 ? found : [current, ...entries.map(textOf)];
}
