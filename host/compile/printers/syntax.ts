// Reads a file of printers into trees.

import { parse, SyntaxError as GrammarError } from "../../generated/printers.js";
import { TracepinError } from "../../model/error.js";
import { didYouMean, Misuse } from "../expression/errors.js";
import { attempt, describeUnexpected, excerpt, namesOfExpected, SourceError } from "../language/errors.js";
import type { Syntax } from "../language/syntax.js";
import { parseExpression } from "../language/tracepoint.js";

const MAX_NESTING = 50;

export interface PrintersFile {
  readonly path: string;
  readonly text: string;
}

/** `at` is an offset in the file. */
export interface ExpressionText {
  readonly at: number;
  readonly text: string;
}

export type Statement = { readonly at: number } & (
  | { readonly kind: "let" | "var" | "member" | "method"; readonly name: string; readonly value: ExpressionText }
  /** Without a value it is `++` or `--`. */
  | {
      readonly kind: "assign";
      readonly name: string;
      readonly operator: "+" | "-" | null;
      readonly value: ExpressionText | null;
    }
  | { readonly kind: "if"; readonly condition: ExpressionText; readonly then: Block; readonly otherwise: Block }
  | {
      readonly kind: "loop";
      readonly start: Block;
      readonly condition: ExpressionText;
      readonly body: Block;
      readonly next: Block;
    }
  | {
      readonly kind: "tree";
      readonly name: string;
      readonly root: ExpressionText;
      readonly left: ExpressionText;
      readonly right: ExpressionText;
      readonly body: Block;
    }
  | { readonly kind: "find" | "guess" | "shownMethod"; readonly name: string; readonly body: Block }
  | { readonly kind: "command"; readonly name: string; readonly operands: readonly ExpressionText[] }
);

export type Block = readonly Statement[];
export type Command = Extract<Statement, { kind: "command" }>;

export interface PrinterSyntax {
  readonly at: number;
  readonly patterns: readonly string[];
  readonly body: Block;
}

/** The operands of each command, as the manual names them. */
// prettier-ignore
const COMMANDS: ReadonlyMap<string, readonly string[]> = new Map(Object.entries({
  show: ["VALUE"], text: ["POINTER", "LENGTH"], array: ["POINTER", "LENGTH"], pointer: ["POINTER"], null: ['"WORD"'],
  duration: ["NANOSECONDS"], time: ["NANOSECONDS"], keys: ["MAP"], tuple: ["VALUE", "BASE"],
  alternative: ["INDEX", "POINTER"], size: ["COUNT"], item: ["VALUE"], entry: ["KEY", "VALUE"], require: ["CONDITION"],
  variant: ['"NAME"'],
  cut: [], format: ['"TEXT"'], dynamic: ["TYPE", "POINTER", "HEADER"],
}));

/** A mistake at an offset in a file of printers. */
export class PrinterMistake extends Error {
  constructor(
    readonly at: number,
    reason: string,
    readonly hints: readonly string[] = [],
  ) {
    super(reason);
  }

  in({ path, text }: PrintersFile, context = ""): TracepinError {
    const lines = text.slice(0, this.at).split("\n");
    const [before, [after = ""]] = [lines.at(-1)!, text.slice(this.at).split("\n", 1)];
    const where = `${path}:${lines.length}:${[...before].length + 1}`;
    return new TracepinError("syntax", `${where}: ${this.message}${context}`, [
      ...excerpt(before, after),
      ...this.hints,
    ]);
  }
}

/** Gives a mistake in `work` its place in the file. One in an expression's text counts from `at`. */
export function placing<T>(at: number, work: () => T): T {
  try {
    const outcome = attempt(work);
    if (outcome instanceof SourceError) throw new PrinterMistake(at + outcome.at, outcome.reason, outcome.advice);
    return outcome;
  } catch (error) {
    throw error instanceof Misuse ? new PrinterMistake(at, error.message, error.hints) : error;
  }
}

export const treeOfText = ({ at, text }: ExpressionText): Syntax => placing(at, () => parseExpression(text).tree);

/** A `require` does not hold, so the printer, or its `find`, is not for this type. */
export class NotForType extends Error {}

export function* statementsIn(block: Block): Generator<Statement> {
  for (const statement of block) {
    yield statement;
    if (statement.kind === "if") yield* statementsIn([...statement.then, ...statement.otherwise]);
    if (statement.kind === "loop") yield* statementsIn([...statement.start, ...statement.next]);
    if ("body" in statement) yield* statementsIn(statement.body);
  }
}

/** Finds the mistakes that need no type, since a printer may never meet one. */
export function check({ body }: PrinterSyntax): void {
  for (const statement of statementsIn(body)) {
    const parts: unknown[] = Object.values(statement).flat();
    if (statement.kind === "command") checkCommand(statement);
    for (const part of parts) if (part instanceof Object && "text" in part) treeOfText(part as ExpressionText);
  }
}

function checkCommand({ at, name, operands }: Command): void {
  const wanted = COMMANDS.get(name);
  if (!wanted) throw new PrinterMistake(at, `no statement \`${name}\``, didYouMean(name, [...COMMANDS.keys()]));
  if (operands.length !== wanted.length)
    throw new PrinterMistake(at, `\`${name}\` is written \`${name} ${wanted.join(", ")};\``);
}

export function parsePrinters(text: string): PrinterSyntax[] {
  const tooDeep = (at: number): never => {
    throw new PrinterMistake(at, `this is nested more than ${MAX_NESTING} deep`);
  };
  try {
    return parse(text, { tooDeep, maxDepth: MAX_NESTING }) as PrinterSyntax[];
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    const at = error.location.start.offset;
    throw new PrinterMistake(at, describeUnexpected(text.slice(at), namesOfExpected(error.expected ?? [])));
  }
}
