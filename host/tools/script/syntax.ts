/** The text of one `-n` or `-s`. */
export interface DSource {
  readonly name: string;
  readonly text: string;
  /** Where `text` is cpp's output: the place in the user's text that an offset stands for. */
  originOf?(offset: number): Position | undefined;
  /** Whether that part of cpp's output is from a system header. */
  isOfSystem?(offset: number): boolean;
}

export interface Position {
  readonly source: DSource;
  readonly offset: number;
}

export type VariableScope = "global" | "self" | "this";

/** A type as it is written. With `members` or `enumerators`, it is being defined. */
export interface TypeName {
  readonly at: Position;
  readonly name: string;
  readonly pointers: number;
  readonly members?: readonly Declarator[];
  readonly enumerators?: readonly { readonly at: Position; readonly name: string; readonly value?: DNode }[];
}

/** `keys` make an associative array, `lengths` one of C's, and `width` a bit-field. */
export interface Declarator {
  readonly at: Position;
  readonly name: string;
  readonly type: TypeName;
  readonly keys?: readonly TypeName[];
  readonly lengths?: readonly DNode[];
  readonly width?: DNode;
}

export interface IntegerLiteral {
  readonly value: bigint;
  readonly isDecimal: boolean;
  readonly isUnsigned: boolean;
  readonly isLong: boolean;
}

export type Arithmetic = "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "<<" | ">>";
export type Relation = "==" | "!=" | "<" | ">" | "<=" | ">=";
export type Logical = "&&" | "||" | "^^";

/** `at` is the place of the node's operator, or of the node itself where it has none. */
export type DNode = { readonly at: Position } & (
  | ({ readonly kind: "integer" } & IntegerLiteral)
  | { readonly kind: "float"; readonly value: number }
  /** `value` has a character for each byte. */
  | { readonly kind: "string"; readonly value: string }
  | { readonly kind: "macro"; readonly name: string; readonly isQuoted: boolean }
  | { readonly kind: "name"; readonly scope: VariableScope; readonly name: string }
  /** A variable of the program, where D has that name too. */
  | { readonly kind: "sourceName"; readonly name: string }
  | { readonly kind: "aggregation"; readonly name: string; readonly keys: readonly DNode[] }
  | { readonly kind: "unary"; readonly operator: "-" | "+" | "!" | "~" | "*" | "&"; readonly operand: DNode }
  | {
      readonly kind: "binary";
      readonly operator: Arithmetic | Relation | Logical | ",";
      readonly left: DNode;
      readonly right: DNode;
    }
  | { readonly kind: "conditional"; readonly condition: DNode; readonly then: DNode; readonly otherwise: DNode }
  | { readonly kind: "member"; readonly operator: "." | "->"; readonly operand: DNode; readonly name: string }
  | { readonly kind: "index"; readonly operand: DNode; readonly keys: readonly DNode[] }
  | { readonly kind: "call"; readonly name: string; readonly operands: readonly DNode[] }
  | { readonly kind: "method"; readonly operand: DNode; readonly name: string; readonly operands: readonly DNode[] }
  | { readonly kind: "cast"; readonly type: TypeName; readonly operand: DNode }
  | { readonly kind: "xlate"; readonly type: TypeName; readonly operand: DNode }
  | { readonly kind: "sizeof"; readonly operand: DNode }
  | { readonly kind: "sizeofType"; readonly type: TypeName }
  | { readonly kind: "offsetof"; readonly type: TypeName; readonly name: string }
  | {
      readonly kind: "assign";
      readonly operator: "=" | `${Arithmetic}=`;
      readonly target: DNode;
      readonly operand: DNode;
    }
  | { readonly kind: "step"; readonly operator: "++" | "--"; readonly target: DNode; readonly isPostfix: boolean }
);

export type NodeOf<Kind extends DNode["kind"]> = Extract<DNode, { kind: Kind }>;

export type Statement =
  | DNode
  | {
      readonly kind: "if";
      readonly at: Position;
      readonly condition: DNode;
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
  readonly predicate?: DNode;
  readonly body: readonly Statement[];
}

export interface Inline extends Declarator {
  readonly kind: "inline";
  readonly parameters: readonly Declarator[];
  readonly value: DNode;
}

export interface Translator {
  readonly kind: "translator";
  readonly output: TypeName;
  readonly input: Declarator;
  readonly members: readonly { readonly at: Position; readonly name: string; readonly value: DNode }[];
}

export type Item =
  | Clause
  | Translator
  /** What one declaration of a system header has of types. */
  | { readonly kind: "system"; readonly items: readonly Item[] }
  | { readonly kind: "option"; readonly at: Position; readonly text: string }
  | { readonly kind: "type"; readonly type: TypeName }
  | ({ readonly kind: "typedef" } & Declarator)
  | ({ readonly kind: "variable"; readonly scope: VariableScope } & Declarator)
  | Inline;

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
