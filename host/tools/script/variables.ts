import { isScalar, isWide, LONG, WORD_BYTES } from "../../compile/expression/types.js";
import { cached } from "../../model/memo.js";
import type { Type } from "../../model/type.js";
import type { VariableScope } from "./syntax.js";
import { isCompound, isTextPointer, STACK, STRING, SYMBOL, UNKNOWN } from "./types.js";
import type { DValue } from "./values.js";

/** Where two assignments disagree, the type that fits later in this list is the variable's. */
const RANKS: readonly ((type: Type) => boolean)[] = [
  ({ kind }) => kind === "integer" || kind === "enum",
  ({ kind }) => kind === "float",
  ({ kind }) => kind === "pointer",
  isTextPointer,
  isCompound,
  ...[STRING, SYMBOL, STACK].map((text) => (type: Type) => type === text),
];

const rankOf = (type: Type): number => RANKS.findLastIndex((fits) => fits(type));

/** A scalar, an associative array, or one member or element of a struct or array in either. */
export class DVariable {
  /** Undefined until a use or a declaration shows them. A scalar has none. */
  keyTypes: readonly Type[] | undefined;
  hasDeclaredKeys = false;
  /** The places among its keys at which some use gives a string. */
  readonly textKeys = new Set<number>();
  /** The program keeps a `mirrored` variable too, as best it can, in order to copy the memory that it points to. */
  residence: "program" | "mirrored" | "host" = "host";
  /** In the thread's memory, for a scalar that the program keeps. */
  offset: number | undefined;
  /** Its value at every hit, where BEGIN alone assigns it. */
  constant: DValue | undefined;
  /** It is used whole, or by its address. Otherwise each of its members is a variable by itself. */
  isInMemory = false;
  /** It has been assigned a value of the program, whose type no site has given yet. */
  awaitsType = false;
  /** The program has code that relies on its type. */
  isSettled = false;
  #type: Type | undefined;
  #hasHadSite = false;

  /** `number` is unique among the script's variables. */
  constructor(
    readonly scope: VariableScope,
    readonly name: string,
    readonly number: number,
    private readonly declared?: Type,
    readonly whole?: DVariable,
  ) {}

  get root(): DVariable {
    return this.whole?.root ?? this;
  }

  /** As far as it is known. */
  get type(): Type {
    return this.declared ?? this.#type ?? LONG;
  }

  get isTypeOpen(): boolean {
    return this.awaitsType && !this.declared && !this.isSettled && rankOf(this.type) <= 0;
  }

  /** Whether it is one value, which all threads see. */
  get isShared(): boolean {
    return this.scope === "global" && this.keyTypes?.length === 0;
  }

  /** An array in `this->` is kept as one in `self->` is. */
  get isByThread(): boolean {
    return this.scope === "self" || (this.scope === "this" && this.keyTypes?.length !== 0);
  }

  /** The state variable in which the program mirrors it, if it is shared. */
  get mirror(): string {
    return `d${this.number}`;
  }

  /** Widens an undeclared variable to hold what is assigned to it, and says whether that changed it. `isOfProgram` says that the type was unknown without a site. */
  learn(given: Type, isAtSite: boolean, isOfProgram: boolean): boolean {
    if (this.declared || this.isSettled || rankOf(given) < 0) return false;
    const { awaitsType } = this;
    if (given === UNKNOWN) return !isAtSite && !this.#hasHadSite && (this.awaitsType = true) !== awaitsType;
    const type =
      isScalar(given) && isWide(given)
        ? { ...given, size: WORD_BYTES, ...(given.kind === "float" && { format: "f64" as const }) }
        : given;
    const known = this.#type;
    const isFirstOfProgram = isAtSite && awaitsType && isOfProgram;
    const rise = known ? rankOf(type) - rankOf(known) || (isCompound(type) ? 0 : type.size - known.size) : 1;
    if (rise > 0 || (rise === 0 && isFirstOfProgram)) this.#type = type;
    if (isFirstOfProgram) [this.awaitsType, this.#hasHadSite] = [false, true];
    return this.#type !== known || isFirstOfProgram;
  }
}

export class Variables {
  readonly #all = new Map<string, DVariable>();

  get all(): DVariable[] {
    return [...this.#all.values()];
  }

  static spell(scope: VariableScope, name: string): string {
    return scope === "global" ? name : `${scope}->${name}`;
  }

  find(scope: VariableScope, name: string): DVariable | undefined {
    return this.#all.get(Variables.spell(scope, name));
  }

  add(scope: VariableScope, name: string, declared?: Type): DVariable {
    const spelt = Variables.spell(scope, name);
    return cached(this.#all, spelt, () => new DVariable(scope, spelt, this.#all.size, declared));
  }

  /** `suffix` is as in `.member` or `[]`. An element has its index as one more key. */
  partOf(whole: DVariable, suffix: string, type: Type): DVariable {
    const name = whole.name + suffix;
    const part = cached(this.#all, name, () => new DVariable(whole.scope, name, this.#all.size, type, whole));
    part.keyTypes = whole.keyTypes && [...whole.keyTypes, ...(suffix === "[]" ? [LONG] : [])];
    return part;
  }
}
