import { cached } from "../../model/memo.js";
import type { ProgramProbe } from "./descriptions.js";
import type { DHit } from "./hit.js";
import type { Position, VariableScope } from "./syntax.js";
import type { Remote } from "./typed.js";
import { isText, LONG, type DType, wordType } from "./types.js";
import { type Allowance, entryBytes, isTrue, type Plain, type DValue } from "./values.js";

/** Where two assignments disagree, the kind that is later in this list is the variable's type. */
const RANKS: readonly DType["kind"][] = ["integer", "pointer", "source", "string", "symbol", "stack"];

export interface Cell {
  get(hit: DHit, key: Plain): DValue | undefined;
  set(hit: DHit, key: Plain, value: DValue): void;
}

/** A scalar, an associative array, or one member of a struct in either. */
export class DVariable {
  /** Undefined until a use or a declaration shows them. A scalar has none. */
  keyTypes: readonly DType[] | undefined;
  hasDeclaredKeys = false;
  /** What entry probes assign to the variable, by the probe and then by the place of the assignment. */
  readonly atEntry = new Map<ProgramProbe, Map<Position, Remote>>();
  #type: DType | undefined;
  #cell: Cell | undefined;

  /** `number` is unique among the script's variables. */
  constructor(
    readonly scope: VariableScope,
    readonly name: string,
    readonly number: number,
    private readonly allowance: Allowance,
    private readonly declared?: DType,
  ) {}

  get type(): DType {
    return this.declared ?? this.#type ?? LONG;
  }

  get zero(): DValue {
    return isText(this.type) ? "" : 0n;
  }

  /** The state variable in which the program keeps its copy. For an array, the copy is what the thread stored last. */
  get mirror(): string {
    return this.isShared ? `$d${this.number}` : `$self->d${this.number}`;
  }

  /** Whether it is one value, which all threads see. */
  get isShared(): boolean {
    return this.scope === "global" && this.keyTypes?.length === 0;
  }

  /** Widens an undeclared variable to hold what is assigned to it, and says whether that changed it. */
  learn(type: DType): boolean {
    if (this.declared || !RANKS.includes(type.kind)) return false;
    const known = this.#type;
    const rise =
      known && (RANKS.indexOf(type.kind) - RANKS.indexOf(known.kind) || wordType(type).size - wordType(known).size);
    if (rise !== undefined && rise <= 0) return false;
    this.#type = type;
    return true;
  }

  /** A `self->` variable has the thread's id in its key. */
  get cell(): Cell {
    return (this.#cell ??= this.#makeCell());
  }

  #makeCell(): Cell {
    const { scope, number } = this;
    if (scope === "self" || this.keyTypes!.length > 0) return dynamicCell(this.allowance);
    if (scope === "this") {
      return { get: (hit) => hit.locals.values[number], set: (hit, _, value) => (hit.locals.values[number] = value) };
    }
    let held: DValue | undefined;
    return { get: () => held, set: (_hit, _key, value) => (held = value) };
  }
}

/** Zero frees an entry. */
function dynamicCell(allowance: Allowance): Cell {
  const entries = new Map<Plain, DValue>();
  return {
    get: (_, key) => entries.get(key),
    set(_, key, value) {
      const old = entries.get(key);
      if (old !== undefined) allowance.release(entryBytes(key, old));
      if (isTrue(value) && allowance.take(entryBytes(key, value))) entries.set(key, value);
      else entries.delete(key);
    },
  };
}

export class Variables {
  readonly #all = new Map<string, DVariable>();

  constructor(readonly allowance: Allowance) {}

  get all(): DVariable[] {
    return [...this.#all.values()];
  }

  static spell(scope: VariableScope, name: string): string {
    return scope === "global" ? name : `${scope}->${name}`;
  }

  find(scope: VariableScope, name: string): DVariable | undefined {
    return this.#all.get(Variables.spell(scope, name));
  }

  add(scope: VariableScope, name: string, declared?: DType): DVariable {
    const spelt = Variables.spell(scope, name);
    return cached(this.#all, spelt, () => new DVariable(scope, spelt, this.#all.size, this.allowance, declared));
  }
}
