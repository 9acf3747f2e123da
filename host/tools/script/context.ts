import type { Aggregation } from "./aggregations.js";
import type { HitCollector } from "./collector.js";
import type { Macros, Probe } from "./descriptions.js";
import { errors } from "./errors.js";
import type { ScriptOptions } from "./options.js";
import type { Output } from "./output.js";
import type { StackTexts } from "./processes.js";
import type { Item, DNode, Position } from "./syntax.js";
import { isExact, joinRemotes, type Remote, type Typed } from "./typed.js";
import type { Types } from "./types.js";
import type { Allowance } from "./values.js";
import type { DVariable, Variables } from "./variables.js";

const MAX_OPERATIONS = 100_000;
/** Inlines nest deeper than the text does. */
const MAX_DEPTH = 400;

/** What all the clauses of a script share. */
export interface Shared {
  readonly options: ScriptOptions;
  readonly macros: Macros;
  readonly types: Types;
  readonly variables: Variables;
  readonly inlines: Map<string, Extract<Item, { kind: "inline" }>>;
  readonly aggregations: Map<string, Aggregation>;
  readonly aggregationAllowance: Allowance;
  readonly output: Output;
  readonly stacks: StackTexts;
  readonly hasTarget: boolean;
  /** Whether addresses must be given names. */
  namesCode: boolean;
  /** Whether the type of a variable has changed. */
  hasLearnt: boolean;
  operations: number;
  /** Set by `exit`. */
  status?: number;
}

/** What the program can tell of whether a statement runs: it does not where either test is false. */
export interface Guard {
  /** The parts that cannot fail. A failure must reach the host, to be reported. */
  readonly sure?: Remote | undefined;
  /** The parts of `sure`, and also the parts that can fail. */
  readonly close?: Remote | undefined;
  /** The statement runs wherever `sure` holds. */
  readonly isWhole: boolean;
}

function both(first: Remote | undefined, second: Remote): Remote | undefined {
  return first ? joinRemotes([first, second], (a, b) => `${a} && ${b}`) : second;
}

export function narrowed(guard: Guard, test: Remote | undefined): Guard {
  if (!isExact(test)) return { ...guard, isWhole: false };
  const sure = test.mayFail ? undefined : both(guard.sure, test);
  return { sure: sure ?? guard.sure, close: both(guard.close, test) ?? guard.close, isWhole: guard.isWhole && !!sure };
}

/** One clause at one probe, while it is being compiled. */
export class Context {
  guard: Guard = { isWhole: true };
  /** How the program can work out what this clause has assigned so far. */
  readonly assigned = new Map<DVariable, Remote>();
  #branches = 0;
  #depth = 0;

  /** A probe that fires in tracepin itself has no collector. */
  constructor(
    readonly shared: Shared,
    readonly probe: Probe,
    readonly collector: HitCollector | undefined,
    private readonly meaningOf: (node: DNode, context: Context) => Typed,
  ) {}

  get isInBranch(): boolean {
    return this.#branches > 0;
  }

  check(node: DNode): Typed {
    if (++this.shared.operations > MAX_OPERATIONS) throw errors.tooComplex(node.at, MAX_OPERATIONS);
    try {
      if (++this.#depth > MAX_DEPTH) throw errors.tooDeep(node.at, MAX_DEPTH);
      return this.meaningOf(node, this);
    } finally {
      this.#depth--;
    }
  }

  /** Compiles code that runs only where `test` holds. */
  branch<T>(test: Remote | undefined, compile: () => T): T {
    const outer = this.guard;
    this.guard = narrowed(outer, test);
    this.#branches++;
    try {
      return compile();
    } finally {
      this.#branches--;
      this.guard = outer;
    }
  }

  mention(name: string, at: Position): void {
    if (!this.collector?.mentions.has(name)) this.collector?.mentions.set(name, at);
  }
}
