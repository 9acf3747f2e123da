// The value history and convenience variables: values that outlive the frame that they came from.

import { isTypeName } from "../../compile/expression/names.js";
import { type Expression, type Infix, nodesOf, type Syntax, type SyntaxOf } from "../../compile/language/syntax.js";
import { parseExpression, treeOf } from "../../compile/language/tracepoint.js";
import { onceEach } from "../../model/memo.js";
import type { Value } from "../../model/value.js";
import { QUOTED } from "./arguments.js";
import { errors } from "./errors.js";
import type { Evaluator, Held } from "./evaluator.js";
import { frozen } from "./frozen.js";

/** `$7` and `$$2`, less their first `$`. */
const HISTORY_NAME = /^(?:(\d+)|\$(\d*))$/;
/** A quoted text, or else a `$` that stands alone. */
const LONE_DOLLAR = new RegExp(String.raw`(${QUOTED.source})|(?<![\w$])\$(?![\w$\u00A1-\uFFFF])`, "g");
const ONE = { kind: "integer", value: 1n, decimal: true, unsigned: false, long: false } as const;

const dollarsIn = onceEach((tree: Syntax) =>
  nodesOf(tree).flatMap((node) => (node.kind === "dollar" ? [node.name] : [])),
);

const assigns = onceEach((tree: Syntax) => nodesOf(tree).some(({ kind }) => kind === "assign" || kind === "step"));

export class Variables {
  readonly convenience = new Map<string, Held>();
  readonly #history: Held[] = [];
  readonly #parsed = new Map<string, Expression>();

  /** `isRecorded` tells the names that belong to the trace, and cannot be set. */
  constructor(private readonly isRecorded: (name: string) => boolean) {}

  /** Gives its number. */
  remember(held: Held): number {
    return this.#history.push(held);
  }

  /** A loop meets the same text many times. */
  parse(text: string): Expression {
    if (!this.#parsed.has(text)) {
      this.#parsed.set(text, parseExpression(text.replace(LONE_DOLLAR, (_, quoted?: string) => quoted ?? "$$0")));
    }
    return this.#parsed.get(text)!;
  }

  /** The values of the history entries and convenience variables that `tree` mentions. */
  namesIn(tree: Syntax): Map<string, Value> {
    const names = new Map<string, Value>();
    for (const name of dollarsIn(tree)) {
      const held = this.#held(name);
      if (held) names.set(name, frozen(held));
    }
    return names;
  }

  /** Carries out any assignment in it. A variable by itself is read in the snapshot that it came from. */
  evaluate(text: string, evaluator: Evaluator): Held {
    const expression = this.parse(text);
    if (assigns(expression.tree)) return this.#evaluateAssigning(expression, evaluator);
    const { tree } = expression;
    const whole = tree.kind === "dollar" ? this.#held(tree.name) : undefined;
    return whole ?? { value: evaluator.bind(expression, this.namesIn(tree)), evaluator };
  }

  #evaluateAssigning(expression: Expression, evaluator: Evaluator): Held {
    const tree = treeOf(expression, (name) => isTypeName(evaluator.scope, name));
    const results = new Map<string, Held>();
    const heldOf = (node: Syntax): Held => {
      const whole = node.kind === "dollar" ? (results.get(node.name) ?? this.#held(node.name)) : undefined;
      if (whole) return whole;
      const names = this.namesIn(node);
      for (const [name, result] of results) names.set(name, frozen(result));
      return { value: evaluator.bind({ ...expression, tree: node, doubtfulNames: [] }, names), evaluator };
    };
    // Each assignment gives way to a name for its result. One that C might not reach is left for the binder to refuse.
    const settled = (node: Syntax): Syntax => {
      if ((node.kind === "assign" || node.kind === "step") && this.#isSettable(node.target)) {
        const name = `result ${results.size}`;
        results.set(
          name,
          this.#assign(node, node.target.name, (operand) => heldOf(settled(operand))),
        );
        return { kind: "dollar", name, at: node.at };
      }
      if (node.kind === "unary" || node.kind === "cast" || node.kind === "member") {
        return { ...node, operand: settled(node.operand) };
      }
      if (node.kind === "index") return { ...node, operand: settled(node.operand), index: settled(node.index) };
      if (node.kind === "conditional") return { ...node, condition: settled(node.condition) };
      if (node.kind !== "binary") return node;
      const left = settled(node.left);
      return { ...node, left, right: ["&&", "||"].includes(node.operator) ? node.right : settled(node.right) };
    };
    return heldOf(settled(tree));
  }

  #assign(node: SyntaxOf<"assign" | "step">, name: string, evaluate: (operand: Syntax) => Held): Held {
    const { at, target } = node;
    const right: Syntax = node.kind === "step" ? { ...ONE, at } : node.operand;
    // `+=` and `++` are both `+`, and `=` is nothing.
    const operator = node.operator.slice(0, -1) as Infix | "";
    const before = this.convenience.get(name);
    if (operator && !before) throw errors.unsetVariable(name);
    const after = evaluate(operator ? { kind: "binary", operator, left: target, right, at } : right);
    this.convenience.set(name, after);
    return node.kind === "step" && node.postfix ? before! : after;
  }

  #isSettable(target: Syntax): target is SyntaxOf<"dollar"> {
    if (target.kind !== "dollar") return false;
    const { name } = target;
    if (HISTORY_NAME.test(name) || this.isRecorded(name)) throw errors.readOnlyVariable(name);
    return true;
  }

  #held(name: string): Held | undefined {
    const [isHistory, number, back] = HISTORY_NAME.exec(name) ?? [];
    if (isHistory === undefined) return this.convenience.get(name);
    const { length } = this.#history;
    const held = this.#history[(number === undefined ? length - Number(back || 1) : Number(number) || length) - 1];
    if (!held) throw length === 0 ? errors.emptyHistory() : errors.notInHistory(name);
    return held;
  }
}
