// A condition that one snapshot may know only in part, as where it names both an argument and a call's duration. Each
// snapshot gives its findings, and the findings of several decide the condition together.

import { decayed } from "../../compile/expression/access.js";
import type { Logic } from "../../compile/expression/bind.js";
import { referent } from "../../compile/expression/layout.js";
import { computed } from "../../compile/expression/places.js";
import { f64Of, fromF64, integerOf } from "../../compile/expression/scalars.js";
import { isScalar, isWide } from "../../compile/expression/types.js";
import { orNothing } from "../../compile/language/errors.js";
import { type Expression, nodesOf, type Syntax } from "../../compile/language/syntax.js";
import type { Collection } from "../../model/collection.js";
import { bigintOf } from "../../model/halves.js";
import type { SourcePosition } from "../../model/location.js";
import { cached, onceEach, onceEachInRuns } from "../../model/memo.js";
import type { Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import { type HitPlace, Machine, NO_COLLECTION } from "./machine.js";
// prettier-ignore
import {
  compileLogic, compileTest, type Decider, recordedLogic, type recordedScope, recordedValue, scopeOfFilter, type Test, testsOf,
  type Verdict, withNames,
} from "./recorded-scope.js";
import { compilerOf, type WordCode } from "./term-compiler.js";

const LITERALS = new Set<Syntax["kind"]>(["integer", "float", "character", "string"]);
const nameOfOperand = (index: number): string => `operand${index}`;

/** The tree with a `$name` for each value that its operators work on. Those values are added to `operands`. */
function withoutOperands(node: Syntax, operands: Syntax[]): Syntax {
  const inner = (part: Syntax): Syntax => withoutOperands(part, operands);
  if (LITERALS.has(node.kind)) return node;
  if (node.kind === "binary" && node.operator !== "@")
    return { ...node, left: inner(node.left), right: inner(node.right) };
  if (node.kind === "cast" || (node.kind === "unary" && !["*", "&"].includes(node.operator)))
    return { ...node, operand: inner(node.operand) };
  return { kind: "dollar", at: node.at, name: nameOfOperand(operands.push(node) - 1) };
}

/** A scalar that a snapshot has. A float's word is that of a double. */
interface Operand {
  readonly type: Type;
  readonly word: bigint;
}

type Operands = readonly (Operand | undefined)[];

/** Of one test: its verdict, or else what the snapshot has of its operands, if any. */
type Finding = Verdict | Operands;

const verdictOf = (finding: Finding): Verdict => (typeof finding === "boolean" ? finding : undefined);

function variableOf({ type }: Operand, index: number): Value {
  const term: Term = { op: "variable", index };
  return type.kind === "float" ? fromF64(type, term) : computed(type, term);
}

/** The operands of the test that is being joined, and a machine that has nothing else. */
const words: bigint[] = [];
const OVER_WORDS = new Machine(undefined).forSearch(words);

/** Whether it names only what all the snapshots of a call have alike. A task may change threads. */
function isCommonToCall(node: Syntax, { metadata }: Collection): boolean {
  const common = metadata?.goroutine === undefined ? ["pid", "task", "tid"] : ["pid", "task"];
  return nodesOf(node).every((part) => (part.kind === "dollar" ? common.includes(part.name) : part.kind !== "name"));
}

/** One test at one place. */
class PartialTest {
  readonly #isCommon: boolean;
  readonly #decide: Decider<Machine>;
  readonly #operands: readonly ({ readonly type: Type; readonly code: WordCode } | undefined)[];
  readonly #operators: Syntax;
  /** For each way in which the operands have been typed. */
  readonly #joined: { readonly types: readonly Type[]; readonly decide: Decider<Machine> }[] = [];

  constructor(
    private readonly expression: Expression,
    { node, test }: Test,
    private readonly collection: Collection,
    private readonly scope: ReturnType<typeof recordedScope>,
  ) {
    const operands: Syntax[] = [];
    this.#isCommon = isCommonToCall(node, collection);
    this.#decide = compileTest(test, compilerOf(collection));
    this.#operators = withoutOperands(node, operands);
    this.#operands = operands.length > 1 ? operands.map((operand) => orNothing(() => this.#scalarOf(operand))) : [];
  }

  findIn(machine: Machine): Finding {
    const verdict = this.#decide(machine);
    if (verdict !== undefined || this.#operands.length === 0) return verdict;
    let found: (Operand | undefined)[] | undefined;
    for (let index = 0; index < this.#operands.length; index++) {
      const operand = this.#operands[index];
      if (operand && !operand.code(machine))
        (found ??= [])[index] = { type: operand.type, word: bigintOf(machine.low, machine.high) };
    }
    return found;
  }

  /** Whether the finding is something that another snapshot of the call may lack. */
  isPart(finding: Finding): boolean {
    return finding !== undefined && !this.#isCommon;
  }

  /** Each operand comes from the first snapshot that has it. */
  join(findings: readonly Finding[]): Verdict {
    const verdict = findings.find((finding) => typeof finding === "boolean");
    if (verdict !== undefined || this.#operands.length === 0) return verdict;
    const found = findings as readonly (Operands | undefined)[];
    const operands = this.#operands.map((_, index) => found.find((some) => some?.[index])?.[index]);
    if (!operands.every((operand) => operand !== undefined)) return undefined;
    let joined = this.#joined.find(({ types }) => types.every((type, index) => type === operands[index]!.type));
    if (!joined)
      this.#joined.push((joined = { types: operands.map(({ type }) => type), decide: this.#compile(operands) }));
    operands.forEach(({ word }, index) => (words[index] = word));
    return joined.decide(OVER_WORDS);
  }

  #partOf(tree: Syntax): Expression {
    return { ...this.expression, tree, doubtfulNames: [] };
  }

  #scalarOf(tree: Syntax): { type: Type; code: WordCode } | undefined {
    const value = decayed(referent(recordedValue(this.#partOf(tree), this.collection, this.scope)));
    const { type } = value;
    if (!isScalar(type) || isWide(type)) return undefined;
    return { type, code: compilerOf(this.collection).word(type.kind === "float" ? f64Of(value) : integerOf(value)) };
  }

  #compile(operands: readonly Operand[]): Decider<Machine> {
    const names = new Map(operands.map((operand, index) => [nameOfOperand(index), variableOf(operand, index)]));
    const logic = recordedLogic(this.#partOf(this.#operators), NO_COLLECTION, withNames(this.scope, names));
    return compileLogic(logic, ({ test }) => compileTest(test, compilerOf(NO_COLLECTION)));
  }
}

const shapeOf = (logic: Logic): string =>
  logic.kind === "test" ? "" : `${logic.kind}(${logic.parts.map(shapeOf).join()})`;

/** What one snapshot knows of a condition. */
export class Findings {
  readonly verdict: Verdict;
  /** It supplies no part of the condition. */
  readonly isEmpty: boolean;
  /** Findings without operands are shared among snapshots, so what two of them give together is worth keeping. */
  readonly #joined: Map<Findings, Verdict> | undefined;

  constructor(
    private readonly condition: PartialCondition,
    private readonly byTest: readonly Finding[],
    isShared: boolean,
  ) {
    this.verdict = condition.decide(byTest);
    this.isEmpty = !condition.tests.some((test, index) => test.isPart(byTest[index]));
    this.#joined = isShared ? new Map() : undefined;
  }

  /** The snapshot's own findings come first, and the others' supply what it lacks. `all` has its own too. */
  verdictAmong(all: readonly Findings[]): Verdict {
    if (this.verdict !== undefined) return this.verdict;
    const other = all.length === 2 ? all[Number(all[0] === this)]! : undefined;
    return this.#joined && other && other.#joined
      ? cached(this.#joined, other, () => this.#join(all))
      : this.#join(all);
  }

  #join(all: readonly Findings[]): Verdict {
    const { tests, shape, decide } = this.condition;
    const ordered = [this, ...all.filter((other) => other !== this && other.condition.shape === shape)];
    return decide(tests.map((test, index) => test.join(ordered.map(({ byTest }) => byTest[index]))));
  }
}

interface PartialCondition {
  /** A macro that only some places know may give the condition other tests there. */
  readonly shape: string;
  readonly tests: readonly PartialTest[];
  readonly decide: Decider<readonly Finding[]>;
  readonly verdictAlone: (machine: Machine) => Verdict | typeof IN_PART;
  /** By their verdicts, as the digits of a number. */
  readonly shared: Map<number, Findings>;
}

const DIGITS: readonly Verdict[] = [undefined, false, true];

function findingsOf(condition: PartialCondition, machine: Machine): Findings {
  const byTest = condition.tests.map((test) => test.findIn(machine));
  let code = 0;
  for (const finding of byTest)
    code = DIGITS.length * code + (typeof finding === "object" ? NaN : DIGITS.indexOf(finding));
  if (!Number.isSafeInteger(code)) return new Findings(condition, byTest, false);
  return cached(condition.shared, code, () => new Findings(condition, byTest, true));
}

/** Of a snapshot that has some of a condition's values, and too few to decide it. */
export const IN_PART = "in part";

/** It stops at the test that decides, and makes no findings. */
function verdictAloneOf(logic: Logic, partialOf: (test: Test) => PartialTest): PartialCondition["verdictAlone"] {
  let hasPart = false;
  const decide = compileLogic(logic, (test) => {
    const partial = partialOf(test);
    return (machine: Machine) => {
      const finding = partial.findIn(machine);
      hasPart ||= partial.isPart(finding);
      return verdictOf(finding);
    };
  });
  return (machine) => {
    hasPart = false;
    return decide(machine) ?? (hasPart ? IN_PART : undefined);
  };
}

function conditionAt(
  expression: Expression,
  collection: Collection,
  scope: ReturnType<typeof recordedScope>,
): PartialCondition {
  const logic = recordedLogic(expression, collection, scope);
  const tests = testsOf(logic);
  // The tests have their macros expanded already.
  const partials = tests.map((test) => new PartialTest(expression, test, collection, { ...scope, macro: undefined }));
  return {
    shape: shapeOf(logic),
    shared: new Map(),
    tests: partials,
    decide: compileLogic(logic, (test) => {
      const index = tests.indexOf(test);
      return (findings: readonly Finding[]) => verdictOf(findings[index]);
    }),
    verdictAlone: verdictAloneOf(logic, (test) => partials[tests.indexOf(test)]!),
  };
}

/** A condition at whatever places its snapshots have. */
export class PartialFilter {
  readonly #conditionOf: (place: HitPlace) => PartialCondition;

  /** `names` are further `$names`. */
  constructor(
    readonly expression: Expression,
    readonly names: ReadonlyMap<string, Value> = new Map(),
  ) {
    const conditions = onceEach((collection: Collection) =>
      onceEach((position: SourcePosition) =>
        conditionAt(expression, collection, scopeOfFilter(collection, position, names)),
      ),
    );
    this.#conditionOf = onceEachInRuns(({ probe, position }: HitPlace) => conditions(probe.collection)(position));
  }

  findingsIn(machine: Machine): Findings {
    return findingsOf(this.#conditionOf(machine.hitPlace), machine);
  }

  /** Undefined where the snapshot supplies no part of the condition. */
  verdictAlone(machine: Machine): Verdict | typeof IN_PART {
    return this.#conditionOf(machine.hitPlace).verdictAlone(machine);
  }
}
