import { Misuse } from "../../compile/expression/errors.js";
import { converted } from "../../compile/expression/operators.js";
import { computed, wordAt } from "../../compile/expression/places.js";
import { integerOf } from "../../compile/expression/scalars.js";
import { expandedSize } from "../../compile/expression/terms.js";
import { isScalar, isWide, LONG } from "../../compile/expression/types.js";
import { THREAD_MEMORY } from "../../generated/layout.js";
import { binary } from "../../model/arithmetic.js";
import { WORD } from "../../model/record-layout.js";
import { sizeOfText } from "../../model/statement.js";
import { load, missing, register, type Term } from "../../model/term.js";
import type { Aggregation } from "./aggregations.js";
import { inProgram, type Probe } from "./descriptions.js";
import { errors, Fault, ScriptError } from "./errors.js";
import type { DHit } from "./hit.js";
import {
  type Call,
  type Instruction,
  isLocal,
  type Local,
  type Operand,
  type Operation,
  termOf,
  termsOfValue,
  type WordOperand,
} from "./instructions.js";
import type { Macros } from "./macros.js";
import type { ScriptOptions } from "./options.js";
import type { Output } from "./output.js";
import type { StackTexts } from "./processes.js";
import type { ScriptScope } from "./scope.js";
import type { Speculations } from "./speculation.js";
import type { DNode, Inline, Position, Translator } from "./syntax.js";
import { requireNumber, type Typed, wordOf } from "./typed.js";
import { type Types, UNKNOWN } from "./types.js";
import type { Allowance, DValue } from "./values.js";
import type { VariableStore } from "./variable-store.js";
import type { DVariable, Variables } from "./variables.js";

const MAX_OPERATIONS = 100_000;
/** Inlines nest deeper than the text does. */
const MAX_DEPTH = 400;
/** A conversion repeats its operand's term, so terms are kept from growing past this. */
const LARGEST_TERM = 64;

/** What all the clauses of a script share. */
export interface Shared {
  readonly options: ScriptOptions;
  readonly macros: Macros;
  readonly types: Types;
  readonly variables: Variables;
  readonly store: VariableStore;
  readonly inlines: Map<string, Inline>;
  readonly translators: Translator[];
  readonly speculations: Speculations;
  readonly aggregations: Map<string, Aggregation>;
  readonly aggregationAllowance: Allowance;
  readonly output: Output;
  readonly stacks: StackTexts;
  readonly hasTarget: boolean;
  /** The processes to attach to: those of the command line, then those that providers name. */
  readonly pids: readonly number[];
  /** The first process, once it is known. */
  target: number | undefined;
  /** Set where every hit is in that process. */
  execname?: string | undefined;
  /** The most bytes that a text of the program's statements can have. */
  textLimit: number;
  /** Whether addresses must be given names. */
  namesCode: boolean;
  /** The assignments whose values are of unknown type without a site. */
  readonly fromProgram: Set<Position>;
  /** The strings and keys that only the host can make, as a site has shown: an enum's name, or a struct's bytes. */
  readonly madeByHost: Set<Position>;
  /** Whether something that was known of a variable has changed. */
  hasLearnt: boolean;
  operations: number;
  /** Set by `exit`. */
  status?: number;
}

/** What is known of where the clauses run. With no `scope`, they are in the host, or being checked before any site is known. */
export interface Setting {
  readonly probe: Probe;
  readonly scope?: ScriptScope | undefined;
  /** What is compiled will run, so a variable's type is no longer waited for. */
  readonly isFinal?: boolean | undefined;
  /** A variable that still waits for a type is taken to have the one that it has so far. `isFinal` implies this. */
  readonly assumesTypes?: boolean | undefined;
  /** The probe has no site so far, so a value of the program may turn out to have any type. */
  readonly awaitsSites?: boolean | undefined;
  /** Given each mistake and its statement, where compiling is to go on past it. That statement then faults. */
  readonly survive?: ((mistake: ScriptError, statement: Position) => void) | undefined;
}

/** Constants are folded by calls that never look at their hit. */
const NO_HIT = undefined as unknown as DHit;

/** The clauses of one probe, while they are being compiled. */
export class Context {
  readonly probe: Probe;
  readonly scope: ScriptScope | undefined;
  readonly isFinal: boolean;
  /** Where the next local goes. */
  memoryUsed: number = THREAD_MEMORY.size;
  unknownCount = 0;
  /** Whether a variable is assigned a value of the program. */
  awaitsTypes = false;
  /** Whether a value of the program is used as a string or as an array's key. */
  mayNeedHost = false;
  /** Of the inline or the translator whose expression is being compiled. */
  parameters: ReadonlyMap<string, Typed> = new Map();
  /** The offsets of the locals that hold the addresses of variables in memory. */
  readonly variableAddresses = new Set<number>();
  #block: Instruction[] = [];
  #statement: Position | undefined;
  #depth = 0;

  constructor(
    readonly shared: Shared,
    private readonly setting: Setting,
    private readonly meaningOf: (node: DNode, context: Context) => Typed,
  ) {
    this.probe = setting.probe;
    this.scope = setting.scope;
    this.isFinal = setting.isFinal ?? false;
  }

  get isInProgram(): boolean {
    return inProgram(this.probe);
  }

  get isSampled(): boolean {
    return this.probe.family === "profile";
  }

  /** Whether its value passes for anything here. */
  waitsFor({ isTypeOpen }: DVariable): boolean {
    return isTypeOpen && !this.isFinal && !this.setting.assumesTypes;
  }

  /** Whether that is the address of a variable in memory, or of a part of one. */
  isInVariable(address: Term): boolean {
    if (address.op === "local") return this.variableAddresses.has(address.offset);
    const isSum = address.op === "binary" && address.operator === "add";
    return isSum && (this.isInVariable(address.left) || this.isInVariable(address.right));
  }

  /** For a value of unknown type that is used as a string or as an array's key. */
  isMadeByHost(at: Position): boolean {
    this.mayNeedHost = true;
    return this.setting.awaitsSites === true || this.shared.madeByHost.has(at);
  }

  check(node: DNode, meaningOf = this.meaningOf): Typed {
    if (++this.shared.operations > MAX_OPERATIONS) throw errors.tooComplex(node.at, MAX_OPERATIONS);
    try {
      if (++this.#depth > MAX_DEPTH) throw errors.tooDeep(node.at, MAX_DEPTH);
      const typed = this.#surviving(node.at, () => meaningOf(node, this)) ?? this.unknown(node.at);
      const isLarge = typed.place.kind === "word" && expandedSize(typed.place.term) > LARGEST_TERM;
      return isLarge ? this.settled(typed) : typed;
    } finally {
      this.#depth--;
    }
  }

  /** Faults in what `compile` emits are reported at that place. */
  statement<T>(at: Position, compile: () => T): T | undefined {
    const outer = this.#statement;
    this.#statement = at;
    try {
      return this.#surviving(at, compile);
    } finally {
      this.#statement = outer;
    }
  }

  #surviving<T>(at: Position, compile: () => T): T | undefined {
    try {
      return compile();
    } catch (error) {
      const mistake = error instanceof Misuse ? errors.misuse(at, error) : error;
      if (!(mistake instanceof ScriptError) || !this.setting.survive || mistake.isOfLimit) throw mistake;
      this.setting.survive(mistake, this.#statement ?? at);
      return void this.word(missing(mistake.reason));
    }
  }

  withParameters<T>(parameters: ReadonlyMap<string, Typed>, compile: () => T): T {
    const outer = this.parameters;
    this.parameters = parameters;
    try {
      return compile();
    } finally {
      this.parameters = outer;
    }
  }

  /** Gives what `compile` emits, in place of emitting it. */
  block<T>(compile: () => T, instructions: Instruction[] = []): [Instruction[], T] {
    const outer = this.#block;
    this.#block = instructions;
    try {
      return [instructions, compile()];
    } finally {
      this.#block = outer;
    }
  }

  emit(operation: Operation): void {
    this.#block.push({ ...operation, at: this.#statement! });
  }

  /** A condition that is constant leaves one branch. */
  emitIf(condition: WordOperand, then: readonly Instruction[], otherwise: readonly Instruction[]): void {
    if (isLocal(condition)) this.emit({ kind: "if", condition, then, otherwise });
    else for (const instruction of condition === 0n ? otherwise : then) this.#block.push(instruction);
  }

  local(isText = false): Local {
    const offset = this.memoryUsed;
    this.memoryUsed += isText ? sizeOfText(this.shared.textLimit) : WORD;
    return { offset, isText };
  }

  /** Works the term out now. */
  word(term: Term, label?: string): WordOperand {
    if (term.op === "constant") return term.value;
    if (term.op === "local") return { offset: term.offset, isText: false };
    const to = this.local();
    this.emit({ kind: "let", to, term, label });
    return to;
  }

  /** Of a number or a pointer, as a long. */
  long(typed: Typed): WordOperand {
    return this.word(integerOf(converted(requireNumber(typed), LONG)));
  }

  /** The word that holds a number or a pointer, whatever its type. */
  bits(typed: Typed, label?: string): WordOperand {
    return this.word(typed.type.kind === "float" ? wordAt(typed.place, typed.type.size) : integerOf(typed), label);
  }

  /** A number or a pointer is read now, whatever happens later. Anything else stays where it is. */
  settled(typed: Typed, label?: string): Typed {
    if (!isScalar(typed.type) || isWide(typed.type)) return typed;
    return { ...typed, ...computed(typed.type, termOf(this.bits(typed, label))) };
  }

  /** What a site will give, from these operands. The program can work it out if it knows them, and may fault. */
  unknown(at: Position, ...operands: readonly Typed[]): Typed {
    this.unknownCount++;
    const words = operands.flatMap(termsOfValue).reduce((all, term) => binary("or", all, term), register("rax"));
    return wordOf(at, UNKNOWN, this.word(load(words)));
  }

  call(call: Call, givesText = false): Local {
    const to = this.local(givesText);
    this.emit({ kind: "call", to, ...call });
    return to;
  }

  act(operands: readonly Operand[], run: Call["run"], mayFault = false): void {
    this.call({ operands, run, nature: "acting", mayFault });
  }

  /** What depends on its operands alone. It is worked out now if they are constants, unless that is a fault. */
  compute(
    operands: readonly Operand[],
    apply: (...values: never[]) => DValue,
    { givesText = false, mayFault = false } = {},
  ): Operand {
    const run: Call["run"] = (_, ...values) => apply(...values);
    try {
      if (!operands.some(isLocal)) return run(NO_HIT, ...(operands as never[]))!;
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
    }
    return this.call({ operands, run, nature: "pure", mayFault }, givesText);
  }
}
