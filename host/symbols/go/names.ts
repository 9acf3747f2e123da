// Names as Go's compiler spells them: `net/http.(*Server).Serve`, `main.largest[go.shape.int].func1`.

import { globToRegExp } from "../names/patterns.js";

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
export function packageOf(name: string): string {
  const plain = withoutTypeArguments(name);
  return plain.slice(0, Math.max(0, plain.indexOf(".", plain.lastIndexOf("/"))));
}

/** `gopkg.in/yaml%2ev3` is also `gopkg.in/yaml.v3` and `yaml.v3`, and the source calls it `yaml`. */
export function packageSpellings(path: string): string[] {
  const elements = path.replaceAll("%2e", ".").split("/");
  const endings = elements.map((_, from) => elements.slice(from).join("/"));
  const unversioned = elements.join("/").replace(/[./]v\d+$/, "");
  return [path, ...endings, unversioned.slice(unversioned.lastIndexOf("/") + 1)];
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
    this.#glob = this.isGlob ? globToRegExp(plain) : undefined;
    this.#fragment = plain.match(/\w+/g)?.at(-1) ?? "";
  }

  /** With `anyPackage`, a name without its package matches beyond `main`. */
  matches(name: string, anyPackage: boolean): boolean {
    if (!name.includes(this.#fragment)) return false;
    const glob = this.#glob;
    if (glob && POINTER_RECEIVER.test(this.#text) && !name.includes("(*")) return false;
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
