/** The text of one `-n` or `-s`. */
export interface Source {
  readonly name: string;
  readonly text: string;
}

export interface Position {
  readonly source: Source;
  readonly offset: number;
}

export type VariableScope = "global" | "self" | "this";

/** A type as it is written. With `members` or `enumerators`, it is being defined. */
export interface TypeName {
  readonly at: Position;
  readonly name: string;
  readonly pointers: number;
  readonly members?: readonly Declarator[];
  readonly enumerators?: readonly { readonly at: Position; readonly name: string; readonly value?: Node }[];
}

/** `keys` make an associative array, and `length` one of C's. */
export interface Declarator {
  readonly at: Position;
  readonly name: string;
  readonly type: TypeName;
  readonly keys?: readonly TypeName[];
  readonly length?: Node;
}

export interface IntegerLiteral {
  readonly value: bigint;
  readonly isDecimal: boolean;
  readonly isUnsigned: boolean;
  readonly isLong: boolean;
}

export type Arithmetic = "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "<<" | ">>";
export type Comparison = "==" | "!=" | "<" | ">" | "<=" | ">=";
export type Logical = "&&" | "||" | "^^";

/** `at` is the place of the node's operator, or of the node itself where it has none. */
export type Node = { readonly at: Position } & (
  | ({ readonly kind: "integer" } & IntegerLiteral)
  | { readonly kind: "float"; readonly value: number }
  /** `value` has a character for each byte. */
  | { readonly kind: "string"; readonly value: string }
  | { readonly kind: "macro"; readonly name: string; readonly isQuoted: boolean }
  | { readonly kind: "name"; readonly scope: VariableScope; readonly name: string }
  /** A variable of the program, where D has that name too. */
  | { readonly kind: "sourceName"; readonly name: string }
  | { readonly kind: "aggregation"; readonly name: string; readonly keys: readonly Node[] }
  | { readonly kind: "unary"; readonly operator: "-" | "+" | "!" | "~" | "*" | "&"; readonly operand: Node }
  | {
      readonly kind: "binary";
      readonly operator: Arithmetic | Comparison | Logical | ",";
      readonly left: Node;
      readonly right: Node;
    }
  | { readonly kind: "conditional"; readonly condition: Node; readonly then: Node; readonly otherwise: Node }
  | { readonly kind: "member"; readonly operator: "." | "->"; readonly operand: Node; readonly name: string }
  | { readonly kind: "index"; readonly operand: Node; readonly keys: readonly Node[] }
  | { readonly kind: "call"; readonly name: string; readonly operands: readonly Node[] }
  | { readonly kind: "cast"; readonly type: TypeName; readonly operand: Node }
  | { readonly kind: "sizeof"; readonly operand: Node }
  | { readonly kind: "sizeofType"; readonly type: TypeName }
  | { readonly kind: "offsetof"; readonly type: TypeName; readonly name: string }
  | {
      readonly kind: "assign";
      readonly operator: "=" | `${Arithmetic}=`;
      readonly target: Node;
      readonly operand: Node;
    }
  | { readonly kind: "step"; readonly operator: "++" | "--"; readonly target: Node; readonly isPostfix: boolean }
);

export type NodeOf<Kind extends Node["kind"]> = Extract<Node, { kind: Kind }>;

export type Statement =
  | Node
  | {
      readonly kind: "if";
      readonly at: Position;
      readonly condition: Node;
      readonly then: readonly Statement[];
      readonly otherwise: readonly Statement[];
    };

/** `provider:module:function:name`, with its macros still in it. */
export interface Description {
  readonly at: Position;
  readonly text: string;
}

export interface Clause {
  readonly kind: "clause";
  readonly probes: readonly Description[];
  readonly predicate?: Node;
  readonly body: readonly Statement[];
}

export type Item =
  | Clause
  | { readonly kind: "option"; readonly at: Position; readonly text: string }
  | { readonly kind: "type"; readonly type: TypeName }
  | ({ readonly kind: "typedef" } & Declarator)
  | ({ readonly kind: "variable"; readonly scope: VariableScope } & Declarator)
  | ({ readonly kind: "inline"; readonly value: Node } & Declarator);

/** The parser gives a node its children in the order of the text. */
function childrenOf(node: Statement): Statement[] {
  const parts: unknown[] = Object.values(node).flat();
  return parts.filter((part): part is Statement => part instanceof Object && "kind" in part);
}

/** `nodes` and every node under them, in the order of the text. */
export function* nodesIn(nodes: readonly Statement[]): Generator<Statement> {
  for (const node of nodes) {
    yield node;
    yield* nodesIn(childrenOf(node));
  }
}

export function nodesOfClause({ predicate, body }: Clause): Generator<Statement> {
  return nodesIn(predicate ? [predicate, ...body] : body);
}
