// Names as Go's compiler spells them: `net/http.(*Server).Serve`, `main.largest[go.shape.int].func1`.

import { AT } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { Unit } from "../dwarf/unit.js";
import { globToRegExp } from "../names/patterns.js";
import type { ObjectFile } from "../object-file.js";

const MAIN_PACKAGE = "main";
const POINTER_RECEIVER = /\(\*([^()]+)\)/;

/** Type arguments may hold any character, brackets too. */
export function withoutTypeArguments(name: string): string {
  if (!name.includes("[")) return name;
  let [plain, depth] = ["", 0];
  for (const character of name) {
    if (character === "[") depth++;
    if (depth === 0) plain += character;
    if (character === "]") depth--;
  }
  return plain;
}

/** The import path is written with `%2e` for each dot after its last slash, so the first dot there ends it. */
function packageOf(name: string): string {
  const plain = withoutTypeArguments(name);
  return plain.slice(0, Math.max(0, plain.indexOf(".", plain.lastIndexOf("/"))));
}

/** `gopkg.in/yaml%2ev3` is also `gopkg.in/yaml.v3` and `yaml.v3`, and the source calls it `yaml`. */
function packageSpellings(path: string): string[] {
  const elements = path.replaceAll("%2e", ".").split("/");
  const endings = elements.map((_, from) => elements.slice(from).join("/"));
  const unversioned = elements.join("/").replace(/[./]v\d+$/, "");
  return [path, ...endings, unversioned.slice(unversioned.lastIndexOf("/") + 1)];
}

/** The star that opens a pointer receiver is no wildcard, unless it is all that the parentheses hold. */
function globOf(text: string): RegExp {
  const pieces = text.split(/\(\*(?=[^()]+\))/).map((piece) => globToRegExp(piece).source.slice(1, -1));
  return new RegExp(`^${pieces.join(String.raw`\(\*`)}$`);
}

/** A function's name as a user typed it. It may leave out type arguments, `(*` and `)`, and any leading parts. */
export class GoNamePattern {
  readonly isGlob: boolean;
  readonly #glob: RegExp | undefined;
  /** Text that every matching name holds. */
  readonly #fragment: string;
  readonly #text: string;

  constructor(text: string) {
    // Brackets hold type arguments here, and tracebacks print those as `[...]`.
    this.#text = text.replaceAll("[...]", "");
    const plain = withoutTypeArguments(this.#text);
    this.isGlob = /[*?]/.test(plain.replace(POINTER_RECEIVER, "$1"));
    this.#glob = this.isGlob ? globOf(plain) : undefined;
    this.#fragment = plain.match(/\w+/g)?.at(-1) ?? "";
  }

  /** With `anyPackage`, a name without its package matches beyond `main`. */
  matches(name: string, anyPackage: boolean): boolean {
    if (!name.includes(this.#fragment)) return false;
    const glob = this.#glob;
    return this.#spellings(name, anyPackage).some((it) => (glob ? glob.test(it) : it === this.#text));
  }

  #spellings(name: string, anyPackage: boolean): string[] {
    const path = packageOf(name);
    if (path === "") return [name];
    const own = name.slice(path.length + 1);
    const plain = withoutTypeArguments(own);
    const owns = [own, own.replaceAll("go.shape.", ""), plain, plain.replace(POINTER_RECEIVER, "$1")];
    const qualified = packageSpellings(path).flatMap((start) => owns.map((it) => `${start}.${it}`));
    if (path !== MAIN_PACKAGE && !anyPackage) return qualified;
    // Or `main.*` would take in `runtime.main.func1`.
    if (this.isGlob && this.#text.includes(".") && !this.#text.startsWith("(")) return qualified;
    return [...qualified, ...owns, plain.slice(plain.lastIndexOf(".") + 1)];
  }
}

/** The linker puts all types into one unit, which bears this package's name. */
const PACKAGE_WITH_TYPES = "runtime";

const escaped = (path: string): string => path.replaceAll(/\.(?=[^/]*$)/g, "%2e");

const goUnits = (module: ObjectFile): Unit[] =>
  (module.debugInfo()?.session.units() ?? []).filter((it) => it.language() === "go");

/** A type by the name that Go prints for it, such as `string` or `[]main.Order`. */
export function findSpelledType(module: ObjectFile, name: string, tags: readonly number[]): Die | undefined {
  const units = goUnits(module).filter(({ root }) => root.name === PACKAGE_WITH_TYPES);
  return units.flatMap((unit) => tags.flatMap((tag) => unit.outline().named(tag, name)))[0];
}

/**
 * What `counter`, `http.DefaultClient` or `net/http.DefaultClient` means in the function `from`. Where several packages
 * go by that name and have it, none is chosen.
 */
export function findInPackages(
  module: ObjectFile,
  from: string,
  name: string,
  tags: readonly number[],
): Die | undefined {
  const dot = name.lastIndexOf(".", name.includes("[") ? name.indexOf("[") : undefined);
  const [qualifier, own] = [dot < 0 ? packageOf(from) : name.slice(0, dot), name.slice(dot + 1)];
  const units = goUnits(module);
  const pathOf = (unit: Unit): string => escaped(unit.root.name ?? "");
  const isMeant = (unit: Unit): boolean =>
    packageSpellings(pathOf(unit)).includes(qualifier) || unit.root.string(AT.goPackageName) === qualifier;
  const find = (path: string): Die[] =>
    units
      .filter((it) => pathOf(it) === path || pathOf(it) === PACKAGE_WITH_TYPES)
      .flatMap((unit) => tags.flatMap((tag) => unit.outline().named(tag, `${path}.${own}`)))
      .slice(0, 1);
  const [exact] = find(escaped(qualifier));
  if (exact) return exact;
  const found = [...new Set(units.filter(isMeant).map(pathOf))].flatMap(find);
  return found.length === 1 ? found[0] : undefined;
}
