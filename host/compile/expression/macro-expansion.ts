// Expands macros in an expression's text as C's preprocessor does. cpp is not run: each site has its own definitions,
// and a trace is read where there may be no compiler.

import type { Macro } from "../../model/value.js";
import { count } from "../../model/words.js";
import { Misuse } from "./errors.js";

export interface Token {
  readonly text: string;
  /** Its offset in what the user typed. A token from a macro's body has that of the macro's name. */
  readonly at: number;
  readonly followsSpace: boolean;
  /** The macros that it came out of, which it does not name again. */
  readonly hidden: readonly string[];
}

/** Macros can double an expression at each step, or nest their arguments without end. */
const MOST_TOKENS = 20_000;
const MOST_DEPTH = 200;
const VARIADIC = "...";
const UNNAMED_REST = "__VA_ARGS__";

const QUOTED = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;
const NUMBER = String.raw`\.?\d(?:[eEpP][-+]|[\wµ.])*`;
const WORD = String.raw`(?:\$self->)?[\w$\u00a1-\uffff]+`;
const OPERATOR = String.raw`##|::|->|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=?`;
const TOKEN = new RegExp(String.raw`(\s*)(${QUOTED}|${NUMBER}|${WORD}|${OPERATOR}|\S)`, "gs");

export const isIdentifier = ({ text }: Token): boolean => /^[A-Za-z_\u00a1-\uffff]/.test(text);

export function tokensOf(text: string, offset = 0): Token[] {
  return Array.from(text.matchAll(TOKEN), ({ 1: space = "", 2: token = "", index }) => ({
    text: token,
    at: offset + index + space.length,
    followsSpace: space !== "",
    hidden: [],
  }));
}

function stringified(tokens: readonly Token[]): string {
  const text = tokens.map((it, index) => (it.followsSpace && index > 0 ? " " : "") + it.text).join("");
  return `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/** Takes a call's arguments off `pending`, whose last token is the opening parenthesis. */
function takeArguments(name: string, parameters: readonly string[], pending: Token[]): [Token[][], closing: Token] {
  const isVariadic = parameters.at(-1)?.endsWith(VARIADIC) ?? false;
  const given: Token[][] = [[]];
  pending.pop();
  for (let depth = 0, token; (token = pending.pop());) {
    if (token.text === ")" && depth === 0) {
      if (parameters.length === 0 && given.length === 1 && given[0]!.length === 0) return [[], token];
      if (isVariadic && given.length === parameters.length - 1) given.push([]);
      if (given.length === parameters.length) return [given, token];
      const wanted = isVariadic
        ? `at least ${count(parameters.length - 1, "argument")}`
        : count(parameters.length, "argument");
      throw new Misuse(`the macro \`${name}\` takes ${wanted}`);
    }
    depth += Number(token.text === "(") - Number(token.text === ")");
    if (token.text === "," && depth === 0 && !(isVariadic && given.length === parameters.length)) given.push([]);
    else given.at(-1)!.push(token);
  }
  throw new Misuse(`the call of the macro \`${name}\` has no closing parenthesis`);
}

export class MacroExpansion {
  /** The outermost name that is being expanded, or that was expanded last. */
  latest: Token | undefined;
  #produced = 0;

  constructor(private readonly macroNamed: (name: string) => Macro | undefined) {}

  expand(tokens: readonly Token[], depth = 0): Token[] {
    const [pending, done] = [tokens.toReversed(), [] as Token[]];
    for (let token; (token = pending.pop());) {
      const macro = isIdentifier(token) && !token.hidden.includes(token.text) ? this.macroNamed(token.text) : undefined;
      if (!macro || (macro.parameters && pending.at(-1)?.text !== "(")) {
        done.push(token);
        continue;
      }
      if (token.hidden.length === 0) this.latest = token;
      const [given, last] = macro.parameters ? takeArguments(token.text, macro.parameters, pending) : [[], token];
      const hidden = [...token.hidden.filter((it) => last.hidden.includes(it)), token.text];
      const replacement = this.#substituted(macro, given, token, depth);
      if ((this.#produced += replacement.length + 1) > MOST_TOKENS || Math.max(depth, hidden.length) > MOST_DEPTH)
        throw new Misuse(`the macro \`${this.latest!.text}\` expands to too much`);
      if (replacement[0]) replacement[0] = { ...replacement[0], followsSpace: token.followsSpace };
      for (const it of replacement.reverse()) pending.push({ ...it, hidden: [...new Set([...it.hidden, ...hidden])] });
    }
    return done;
  }

  /** The body, with the arguments in place of the parameters, and `#` and `##` applied. */
  #substituted({ parameters = [], body }: Macro, given: readonly Token[][], name: Token, depth: number): Token[] {
    const names = parameters.map((it) => it.replace(VARIADIC, "").trim() || UNNAMED_REST);
    const argumentFor = (token: Token | undefined): Token[] | undefined => given[names.indexOf(token?.text ?? "")];
    const tokens = tokensOf(body).map((it) => ({ ...it, at: name.at }));
    const result: Token[] = [];
    /** Whether the left side of a `##` here would have any token. */
    let hasLeft = false;
    for (let index = 0; index < tokens.length; index++) {
      const [token, isPasted] = [tokens[index]!, tokens[index - 1]?.text === "##"];
      if (token.text === "##") continue;
      const quoted = token.text === "#" ? argumentFor(tokens[index + 1]) : undefined;
      if (quoted) index++;
      const argument = argumentFor(token);
      const isAsWritten = isPasted || tokens[index + 1]?.text === "##";
      const part = quoted
        ? [{ ...token, text: stringified(quoted) }]
        : argument && !isAsWritten
          ? this.expand(argument, depth + 1)
          : (argument ?? [token]);
      const [first, ...rest] = part;
      const left: Token | undefined = isPasted && hasLeft ? result.at(-1) : undefined;
      // In GNU C, `, ## rest` drops the comma where there is no further argument.
      if (left?.text === "," && !first) result.pop();
      else if (left && left.text !== "," && first)
        result.splice(-1, 1, { ...left, text: left.text + first.text }, ...rest);
      else if (first) result.push({ ...first, followsSpace: token.followsSpace }, ...rest);
      hasLeft = first !== undefined || left !== undefined;
    }
    return result;
  }
}
