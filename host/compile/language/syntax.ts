// prettier-ignore
export type Infix =
  | "||" | "&&" | "|" | "^" | "&" | "==" | "!=" | "<" | ">" | "<=" | ">=" | "<<" | ">>" | "@" | "+" | "-" | "*" | "/" | "%";

export type Prefix = "-" | "+" | "!" | "~" | "*" | "&";

/** `const struct order **` has the name `struct order` and two pointers. */
export interface TypeSyntax {
  readonly at: number;
  readonly name: string;
  readonly pointers: number;
  /** What follows in `int (*)[2][3]`: one pointer, and two lengths. */
  readonly array?: { readonly pointers: number; readonly lengths: readonly number[] };
}

export interface IntegerSyntax {
  readonly value: bigint;
  readonly decimal: boolean;
  readonly unsigned: boolean;
  readonly long: boolean;
}

/** `at` is the offset in the source of the node's operator, or of the node itself where it has none. */
export type Syntax = { readonly at: number } & (
  | ({ readonly kind: "integer" } & IntegerSyntax)
  | { readonly kind: "float"; readonly value: number; readonly single: boolean }
  | { readonly kind: "character"; readonly bytes: Uint8Array }
  | { readonly kind: "string"; readonly bytes: Uint8Array }
  | { readonly kind: "name"; readonly name: string }
  /** `name` lacks the `$`. */
  | { readonly kind: "dollar"; readonly name: string }
  | { readonly kind: "unary"; readonly operator: Prefix; readonly operand: Syntax }
  | { readonly kind: "binary"; readonly operator: Infix; readonly left: Syntax; readonly right: Syntax }
  | { readonly kind: "conditional"; readonly condition: Syntax; readonly then: Syntax; readonly otherwise: Syntax }
  /** In `x.(T)` the name is `(T)`. */
  | { readonly kind: "member"; readonly operand: Syntax; readonly name: string }
  | { readonly kind: "index"; readonly operand: Syntax; readonly index: Syntax }
  | { readonly kind: "call"; readonly callee: Syntax; readonly operands: readonly Syntax[] }
  | { readonly kind: "cast"; readonly type: TypeSyntax; readonly operand: Syntax }
  | { readonly kind: "sizeof"; readonly operand: Syntax }
  | { readonly kind: "sizeofType"; readonly type: TypeSyntax }
  | { readonly kind: "assign"; readonly operator: string; readonly target: Syntax; readonly operand: Syntax }
  | { readonly kind: "step"; readonly operator: "++" | "--"; readonly target: Syntax; readonly postfix: boolean }
);

export type SyntaxOf<Kind extends Syntax["kind"]> = Extract<Syntax, { kind: Kind }>;

export interface Expression {
  /** As typed. */
  readonly text: string;
  /** The whole tracepoint or command, in which `text` starts at `offset`. */
  readonly source: string;
  readonly offset: number;
  /** `FILE:LINE`, where it was read from a file. */
  readonly origin?: string;
  /** Parsed with each of `doubtfulNames` as a variable. `treeOf` parses again where one names a type. */
  readonly tree: Syntax;
  /** Names in parentheses that would make a cast, if they were types. */
  readonly doubtfulNames: readonly string[];
}

/** `tree` and every node under it. */
export function nodesOf(tree: Syntax): Syntax[] {
  const children = Object.values(tree)
    .flat()
    .filter((part): part is Syntax => typeof part === "object" && "kind" in part);
  return [tree, ...children.flatMap(nodesOf)];
}
