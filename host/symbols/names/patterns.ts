import { basename, normalize } from "node:path";
import picomatch from "picomatch";
import {
  demangle,
  isMangled,
  parseName,
  plainPath,
  type SourceName,
  splitOutsideBrackets,
  withoutCopySuffix,
  withoutTemplateArguments,
} from "./source-name.js";

const GLOB = /[*?]|\[.+\]/;
const NOT_GLOB = /\boperator\s*(\*=?|->\*|\[\])$|<.*>/g;

export function isGlob(text: string): boolean {
  return GLOB.test(text);
}

/** Names are not paths: a star here crosses slashes, and round and curly brackets mean nothing. */
export function globToRegExp(glob: string): RegExp {
  const source = glob.replaceAll(/\[!?\w[\w-]*\]|\W/g, (token) => {
    if (token === "*") return ".*";
    if (token === "?") return ".";
    return token.length > 1 ? token.replace("!", "^") : `\\${token}`;
  });
  try {
    return new RegExp(`^${source}$`);
  } catch {
    // A range that runs backwards holds no character.
    return /(?!)/;
  }
}

const compact = (text: string): string => text.replaceAll(" ", "");

/** Gives `const char *` and `char const*` one spelling. */
function normalizeParameters(list: string): string {
  const words = (type: string): string => (type.match(/\w+|\S/g) ?? []).sort().join(" ");
  return list.trim() === "void" ? "" : splitOutsideBrackets(list, ",").map(words).join();
}

/** A function's name as a user typed it. It matches the end of a qualified name, with or without template arguments. */
export class NamePattern {
  /** The last component without template arguments, unless that is a glob. */
  readonly base: string | undefined;
  readonly isGlob: boolean;
  /** Text that every matching symbol holds, mangled or not. */
  readonly fragment: string;
  readonly #name: SourceName;
  readonly #path: readonly string[];
  readonly #anchored: boolean;
  readonly #glob: RegExp | undefined;

  constructor(readonly text: string) {
    this.#anchored = text.startsWith("::");
    this.#name = parseName(this.#anchored ? text.slice("::".length) : text);
    this.#path = plainPath(this.#name.path);
    this.isGlob = isGlob(this.#name.qualified.replaceAll(NOT_GLOB, ""));
    this.#glob = this.isGlob ? globToRegExp(compact(this.#name.qualified)) : undefined;
    const last = withoutTemplateArguments(this.#path.at(-1) ?? "");
    this.base = this.isGlob ? undefined : last;
    const words = last.startsWith("operator") ? [] : last.replaceAll(/\[.*\]/g, "*").match(/\w+/g);
    this.fragment = words?.sort((a, b) => b.length - a.length)[0] ?? "";
  }

  demangled(): NamePattern {
    return new NamePattern(demangle(this.text));
  }

  matchesPath(path: readonly string[]): boolean {
    if (this.#glob) return this.#matchesGlob(this.#glob, path);
    const candidate = plainPath(path);
    const skipped = candidate.length - this.#path.length;
    if (skipped < 0 || (this.#anchored && skipped > 0)) return false;
    const trait = this.#name.path.find((it) => it.includes(" as "));
    if (trait !== undefined && !path.includes(trait)) return false;
    return this.#path.every((wanted, index) => {
      const component = candidate[skipped + index] ?? "";
      return [component, withoutTemplateArguments(component)].some((it) => compact(it) === compact(wanted));
    });
  }

  /** `spellings` gives the ways in which a function's parameter list can be written. */
  matchesParameters(spellings: () => readonly (string | undefined)[]): boolean {
    if (this.#name.parameters === undefined) return true;
    const wanted = normalizeParameters(this.#name.parameters);
    return spellings().some((it) => it !== undefined && normalizeParameters(it) === wanted);
  }

  matchesSymbol(symbol: string): boolean {
    if (!symbol.includes(this.fragment)) return false;
    if (symbol === this.text || withoutCopySuffix(symbol) === this.text) return true;
    if (isMangled(this.text)) return this.#glob?.test(symbol) ?? false;
    const { path, parameters } = parseName(demangle(symbol));
    return this.matchesPath(path) && this.matchesParameters(() => [parameters]);
  }

  #matchesGlob(glob: RegExp, path: readonly string[]): boolean {
    if (glob.test(compact(path.join("::")))) return true;
    const plain = plainPath(path).map(withoutTemplateArguments);
    return plain.some((_, from) => (from === 0 || !this.#anchored) && glob.test(compact(plain.slice(from).join("::"))));
  }
}

/** `orders.c` and `src/orders.c` both match `/home/shop/src/orders.c`. */
export function filePattern(pattern: string): (path: string) => boolean {
  const wanted = normalize(pattern).replace(/^(\.\.\/)+/, "");
  const glob = isGlob(wanted) ? picomatch(wanted, { dot: true }) : undefined;
  const depth = wanted.split("/").length;
  return (path) => {
    if (path === wanted || path.endsWith(`/${wanted}`)) return true;
    return glob !== undefined && (glob(path) || glob(path.split("/").slice(-depth).join("/")));
  };
}

/** `libfoo`, `libfoo.so` and `libfoo.so.1` all match `libfoo.so.1.2`. */
export function matchesModule(pattern: string, path: string, soname: string | undefined): boolean {
  if (filePattern(pattern)(path)) return true;
  return [basename(path), soname ?? ""].some(
    (name) =>
      name === pattern ||
      name.startsWith(`${pattern}.so`) ||
      (pattern.includes(".so") && name.startsWith(`${pattern}.`)),
  );
}
