// The value history and convenience variables: values that outlive the frame that they came from.

import { RESERVED_NAMES } from "../../compile/expression/builtins.js";
import { isTypeName } from "../../compile/expression/names.js";
import { slice, wordAt } from "../../compile/expression/places.js";
import { arrayOf, BYTE_BITS } from "../../compile/expression/types.js";
import { type Expression, type Infix, nodesOf, type Syntax, type SyntaxOf } from "../../compile/language/syntax.js";
import { parseExpression, treeOf } from "../../compile/language/tracepoint.js";
import { cached, onceEach } from "../../model/memo.js";
import { termsOf } from "../../model/probe.js";
import { MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import { subterms } from "../../model/term.js";
import { absent, type Place, type Value } from "../../model/value.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { Absence, FRAME_VARIABLES, type Machine, reasons } from "../../trace/values/machine.js";
import { positionNames } from "../../trace/values/recorded-scope.js";
import { errors } from "./errors.js";
import type { Evaluator, Held } from "./evaluator.js";

/** The state variables that any snapshot holds. */
export const stateNames = onceEach(({ probes }: TraceFile): Set<string> => {
  const terms = subterms(probes.flatMap(({ collection }) => collection.fields.flatMap(termsOf)));
  return new Set([...terms].flatMap((term) => (term.op === "state" ? [term.name] : [])));
});

/** GDB leaves this name to scripts, so one that sets it has its own. */
const FREE_IN_GDB = "pid";

/** Such a name belongs to the trace, and cannot be set. */
function isRecordedName(trace: TraceFile, name: string): boolean {
  if (name === FREE_IN_GDB) return stateNames(trace).has(name);
  const isGiven = trace.probes.some(({ collection }) => collection.scope.given?.has(name));
  const isBuiltIn = RESERVED_NAMES.includes(name) || FRAME_VARIABLES.has(name) || positionNames({}).has(name);
  return isBuiltIn || isGiven || stateNames(trace).has(name);
}

/** A copy of the bytes, which keeps the reason for each one that is not known. */
function copyOf(place: Place, size: number, machine: Machine): Place {
  const runs: { why: string | undefined; bytes: number[] }[] = [];
  for (let offset = 0; offset < Math.min(size, MAX_SNAPSHOT_BYTES); offset++) {
    const word = machine.evaluate(wordAt(slice(place, offset, 1), 1));
    const why = word instanceof Absence ? word.why : undefined;
    if (runs.length === 0 || runs.at(-1)!.why !== why) runs.push({ why, bytes: [] });
    runs.at(-1)!.bytes.push(word instanceof Absence ? 0 : Number(BigInt.asUintN(BYTE_BITS, word)));
  }
  const pieces = runs.map(({ why, bytes }): { size: number; place: Place } => ({
    size: bytes.length,
    place: why === undefined ? { kind: "bytes", bytes: Uint8Array.from(bytes) } : absent(why),
  }));
  if (size > MAX_SNAPSHOT_BYTES) pieces.push({ size: size - MAX_SNAPSHOT_BYTES, place: absent(reasons.notCollected) });
  return pieces.length === 1 ? pieces[0]!.place : { kind: "pieces", pieces };
}

const BOUNDS_NOT_KEPT = "an array whose bounds are variables is not kept: name it again";

/** A value copied out of its snapshot, as GDB fetches a lazy value. Its pointers lead into the selected frame. */
const fetched = onceEach(({ value, evaluator: { machine } }: Held): Value => {
  const length = value.length && machine.evaluate(value.length);
  if (length instanceof Absence) return { type: value.type, place: absent(length.why) };
  if (value.dimensions) return { type: value.type, place: absent(BOUNDS_NOT_KEPT) };
  const type =
    value.type.kind === "array" && length !== undefined
      ? { ...value.type, ...arrayOf(value.type.element, Number(length)) }
      : value.type;
  return { type, place: copyOf(value.place, type.size, machine) };
});

/** `$7` and `$$2`, less their first `$`. */
const HISTORY_NAME = /^(?:(\d+)|\$(\d*))$/;
/** A quoted text, or else a `$` that stands alone. */
const LONE_DOLLAR = /("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?<![\w$])\$(?![\w$\u00A1-\uFFFF])/g;
const ONE = { kind: "integer", value: 1n, decimal: true, unsigned: false, long: false } as const;

const dollarsIn = onceEach((tree: Syntax) =>
  nodesOf(tree).flatMap((node) => (node.kind === "dollar" ? [node.name] : [])),
);

const assigns = onceEach((tree: Syntax) => nodesOf(tree).some(({ kind }) => kind === "assign" || kind === "step"));

export class UserVariables {
  readonly convenience = new Map<string, Held>();
  readonly #history: Held[] = [];
  readonly #parsed = new Map<string, Expression>();

  constructor(private readonly trace: TraceFile) {}

  /** Adds to the value history, and gives the entry's number. */
  remember(held: Held): number {
    return this.#history.push(held);
  }

  /** Cached, since a loop meets the same text many times. */
  parse(text: string): Expression {
    const spelledOut = (): string => text.replace(LONE_DOLLAR, (_, quoted?: string) => quoted ?? "$$0");
    return cached(this.#parsed, text, () => parseExpression(spelledOut()));
  }

  /** The values of the history entries and convenience variables that `tree` mentions. */
  namesIn(tree: Syntax): Map<string, Value> {
    const names = new Map<string, Value>();
    for (const name of dollarsIn(tree)) {
      const held = this.#held(name);
      if (held) names.set(name, fetched(held));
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
      for (const [name, result] of results) names.set(name, fetched(result));
      return { value: evaluator.bind({ ...expression, tree: node, doubtfulNames: [] }, names), evaluator };
    };
    // Each assignment gives way to a name for its result. One that C might not reach is left for the binder to refuse.
    const settled = (node: Syntax): Syntax => {
      if ((node.kind === "assign" || node.kind === "step") && this.#isSettable(node.target)) {
        const name = `result ${results.size}`;
        const result = this.#assign(node, node.target.name, (operand) => heldOf(settled(operand)));
        results.set(name, result);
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
    if (HISTORY_NAME.test(name) || isRecordedName(this.trace, name)) throw errors.readOnlyVariable(name);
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
