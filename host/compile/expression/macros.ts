// The tree of an expression at a site where the program's macros are known.

import { TracepinError } from "../../model/error.js";
import { onceEach } from "../../model/memo.js";
import type { Macro, Scope } from "../../model/value.js";
import { attempt, SourceError } from "../language/errors.js";
import { type Expression, nodesOf, type Syntax } from "../language/syntax.js";
import { parseExpression, treeOf } from "../language/tracepoint.js";
import { misuse, Misuse } from "./errors.js";
import { FUNCTIONS, TEXT_METHODS } from "./functions.js";
import { isIdentifier, MacroExpansion, type Token, tokensOf } from "./macro-expansion.js";
import { isTypeName } from "./names.js";

const MOST_CHARACTERS_SHOWN = 200;

/** Expressions have these names themselves. The C library's macros for them would call its functions. */
const isOwnName = (name: string): boolean =>
  ["errno", "NULL", "true", "false"].includes(name) || (FUNCTIONS.has(name) && !TEXT_METHODS.includes(name));

/** What compilers have built in, and the bodies of macros use. */
const COMPILER_MACROS: ReadonlyMap<string, Macro> = new Map([
  ["__builtin_offsetof", { parameters: ["type", "member"], body: "((unsigned long)&((type *)0)->member)" }],
  ["__builtin_expect", { parameters: ["value", "expected"], body: "((long)(value))" }],
  ["__null", { body: "NULL" }],
  ["__extension__", { body: "" }],
]);

/** gcc writes `DBL_MAX` and its like as a `long double` that is cast, and expressions have no such literal. */
const CAST_TO_DOUBLE = /^(?:double\(|\(\(double\))([\d.]+e[-+]\d+)L\)$/;

const withPlainDouble = (macro: Macro): Macro => ({ ...macro, body: macro.body.replace(CAST_TO_DOUBLE, "$1") });

const writtenTokens = onceEach(({ text, offset }: Expression) => tokensOf(text, offset));

/** Strings that lie side by side become one. A hexadecimal or octal escape must not run on into the next. */
function withJoinedStrings(tokens: readonly Token[]): Token[] {
  const joined: Token[] = [];
  for (const token of tokens) {
    const last = joined.at(-1);
    const joins = last?.text.startsWith('"') && token.text.startsWith('"') && !/\\(x.|\d\d?)"$/.test(last.text);
    if (joins) joined.splice(-1, 1, { ...last!, text: last!.text.slice(0, -1) + token.text.slice(1) });
    else joined.push(token);
  }
  return joined;
}

interface ExpandedText {
  readonly text: string;
  /** Leads from an offset in `text` to one in what the user typed. */
  readonly originOf: (at: number) => number;
}

/** Two words, or two operators, would merge. Elsewhere a space may matter, as in the name of a template. */
function needsSpace(before: Token, after: Token): boolean {
  const pair = before.text.at(-1)! + after.text[0]!;
  return after.followsSpace || /^([\w$]{2}|[-+*/%&|^<>=!]{2})$/.test(pair);
}

function spelledOut(tokens: readonly Token[]): ExpandedText {
  let text = "";
  const starts = tokens.map((token, index) => {
    if (index > 0 && needsSpace(tokens[index - 1]!, token)) text += " ";
    return (text += token.text).length - token.text.length;
  });
  return { text, originOf: (at) => tokens[starts.findLastIndex((start) => start <= at)]?.at ?? 0 };
}

/** Moves every offset in a tree that has just been parsed. */
function moved(tree: Syntax, originOf: (at: number) => number): Syntax {
  for (const node of nodesOf(tree))
    for (const part of "type" in node ? [node, node.type] : [node]) Object.assign(part, { at: originOf(part.at) });
  return tree;
}

/** A state variable's mentions are told apart by their offsets, which the copies of a macro's argument share. */
function refuseRepeatedChange(tree: Syntax): void {
  const changed = nodesOf(tree).flatMap((it) => ("target" in it && it.target.kind === "dollar" ? [it.target] : []));
  const repeated = changed.find((it) => changed.find(({ at }) => at === it.at) !== it);
  if (repeated) throw misuse.stateUsedTwice(repeated.name);
}

/**
 * Expands the macros that an expression names. `check` binds a tree, and throws where that makes no sense. An
 * expression that makes sense only as it was written, such as one that spells out a macro's body, is left so.
 */
export function treeWithMacros(expression: Expression, scope: Scope, check?: (tree: Syntax) => unknown): Syntax {
  const isType = (name: string): boolean => isTypeName(scope, name);
  const written = treeOf(expression, isType);
  const macroNamed = (name: string): Macro | undefined => {
    const macro = isOwnName(name) ? undefined : (scope.macro?.(name) ?? COMPILER_MACROS.get(name));
    return macro && withPlainDouble(macro);
  };
  const tokens = scope.macro ? writtenTokens(expression) : [];
  const named = tokens.find((it) => isIdentifier(it) && macroNamed(it.text));
  if (!named) return written;

  const expansion = new MacroExpansion(macroNamed);
  let expanded: ExpandedText | undefined;
  try {
    expanded = spelledOut(withJoinedStrings(expansion.expand(tokens)));
    const tree = moved(parsed(expanded.text, isType), expanded.originOf);
    refuseRepeatedChange(tree);
    check?.(tree);
    return tree;
  } catch (error) {
    if (!(error instanceof Misuse || error instanceof SourceError)) throw error;
    if (!(attempt(() => check?.(written)) instanceof SourceError)) return written;
    const { at, text } = expansion.latest ?? named;
    const hint = expansion.latest
      ? expanded && `with its macros expanded, it is: ${expanded.text.slice(0, MOST_CHARACTERS_SHOWN) || "empty"}`
      : `the macro \`${text}\` takes arguments`;
    const [reason, advice] = error instanceof Misuse ? [error.message, error.hints] : [error.reason, error.advice];
    throw new SourceError(
      "expression",
      reason,
      expression.source,
      at,
      [...(hint ? [hint] : []), ...advice],
      error.subject,
    );
  }
}

function parsed(text: string, isType: (name: string) => boolean): Syntax {
  try {
    return treeOf(parseExpression(text), isType);
  } catch (error) {
    if (!(error instanceof TracepinError)) throw error;
    throw new Misuse(error instanceof SourceError ? error.reason : "its macros make this expression too long");
  }
}
