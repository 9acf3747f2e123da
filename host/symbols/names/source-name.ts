// Takes apart names as C++ and Rust spell them: `ns::Box<a::b>::operator<(int) const`, `<T as Trait>::run`.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import * as bindings from "gecko-profiler-demangle/index_bg.js";
import { once } from "../../model/memo.js";

export const ANONYMOUS_NAMESPACE = "(anonymous namespace)";

const OPERATOR = /\boperator\s*(\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[-+*/%^&|~!=<>,]+| [^(]+)/y;
const QUALIFIERS = /(\s*(const|volatile|&))*$/;

export interface SourceName {
  /** The name without a return type or parameters. */
  readonly qualified: string;
  /** `qualified`, split at each `::`. */
  readonly path: readonly string[];
  readonly parameters?: string;
}

/** The same text with the insides of brackets and the signs of operators blanked, so that it can be searched. */
function outline(text: string): string {
  let result = "";
  for (let depth = 0; result.length < text.length;) {
    OPERATOR.lastIndex = result.length;
    const operator = OPERATOR.exec(text)?.[0];
    const character = text.charAt(result.length);
    if (operator !== undefined)
      result += "_".repeat(operator.length + Number(text.startsWith(" <", OPERATOR.lastIndex)));
    else if ("<({[".includes(character)) result += depth++ === 0 ? character : "_";
    else if (">)}]".includes(character) && !text.startsWith("->", result.length - 1)) {
      result += --depth === 0 ? character : "_";
    } else result += depth === 0 ? character : "_";
  }
  return result;
}

export function splitOutsideBrackets(text: string, separator: string): string[] {
  let start = 0;
  return outline(text)
    .split(separator)
    .map(({ length }) => text.slice(start, (start += length + separator.length) - separator.length));
}

export function parseName(text: string): SourceName {
  if (/^[\w.$]*$/.test(text)) return { qualified: text, path: [text] };
  const shape = outline(text).replace(QUALIFIERS, "");
  const open = shape.endsWith(")") ? shape.lastIndexOf("(") : -1;
  const end = open > 0 ? open : text.length;
  // The mangled name of a function template has its return type too.
  const start = open > 0 && shape[end - 1] === ">" ? shape.lastIndexOf(" ", end) + 1 : 0;
  const qualified = text.slice(start, end).trim();
  const path = splitOutsideBrackets(qualified, "::");
  return open > 0 ? { qualified, path, parameters: text.slice(open + 1, shape.length - 1) } : { qualified, path };
}

export function withoutTemplateArguments(component: string): string {
  if (!component.endsWith(">")) return component;
  const open = outline(component).indexOf("<");
  return open > 0 ? component.slice(0, open).trimEnd() : component;
}

/** The path as a user would write it: no anonymous namespace, and `<T as Trait>::run` as `T::run`. */
export function plainPath(path: readonly string[]): string[] {
  return path.flatMap((component, index) => {
    if (component === ANONYMOUS_NAMESPACE) return [];
    if (!component.startsWith("<")) return [component];
    const inside = component.slice(1, -1);
    if (index > 0 && !inside.startsWith("impl ")) return [];
    const type = splitOutsideBrackets(inside.replace(/^impl (.* for )?/, ""), " as ")[0] ?? "";
    return splitOutsideBrackets(type, "::").slice(index === 0 ? 0 : -1);
  });
}

declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: { __wbindgen_start(): void } };
};

// The package's own entry imports its wasm as only a bundler can, so the two halves are joined here.
const demangler = once((): typeof bindings => {
  const bytes = readFileSync(createRequire(import.meta.url).resolve("gecko-profiler-demangle/index_bg.wasm"));
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes), { "./index_bg.js": bindings });
  bindings.__wbg_set_wasm(exports);
  exports.__wbindgen_start();
  return bindings;
});

/** What compilers append to the name of a copy or a piece of a function. */
const COPY_SUFFIX =
  /(\.(isra|constprop|part|cold|__part|eh|lto_priv|localalias|llvm|__uniq|specialized|argprom)(\.\d+)*)+$/;

export function isMangled(symbol: string): boolean {
  return /^_(Z|R[A-Z])/.test(symbol);
}

export function withoutCopySuffix(symbol: string): string {
  return symbol.includes(".") ? symbol.replace(COPY_SUFFIX, "") : symbol;
}

const PIECE_SUFFIX = /\.(cold(\.\d+)?|__part\.\d+|eh)$/;

/** Code that was moved out of a function: it seldom runs, or has a basic-block section. It is jumped to, not called. */
export function isColdPiece(symbol: string): boolean {
  return PIECE_SUFFIX.test(symbol);
}

export function parentOfPiece(symbol: string): string {
  return symbol.replace(PIECE_SUFFIX, "");
}

/** What resumes or destroys a C++ coroutine. The function of the plain name begins the call. */
export function isCoroutineClone(symbol: string): boolean {
  return /^_Z.*\.(actor|resume|destroy|cleanup)\b/.test(symbol);
}

/** The rest of a function, called by its first few statements so that those can be inlined. */
export function isSplitPart(symbol: string): boolean {
  return /\.part\.\d+/.test(symbol);
}

/** A copy whose parameters may differ from those in the source. */
export function hasOwnConvention(symbol: string): boolean {
  return /\.(isra|constprop|part|specialized|argprom)\b/.test(symbol);
}

/** With its parameter list, where the mangling has one. */
export function demangle(symbol: string): string {
  const name = withoutCopySuffix(symbol);
  if (!isMangled(name)) return name;
  return demangler()
    .demangle_any(name)
    .replace(/::h[0-9a-f]{16}$/, "")
    .replaceAll(/\[abi:\w+\]/g, "");
}
