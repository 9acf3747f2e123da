// Turns placed instructions into a probe: the statements that the program runs, and the fields that the host needs.

import { both, provided } from "../../compile/expression/terms.js";
import { WORD_BITS } from "../../compile/expression/types.js";
import { FieldList } from "../../compile/probe/fields.js";
import { follow } from "../../compile/probe/follow.js";
import { THREAD_MEMORY } from "../../generated/layout.js";
import { binary, select } from "../../model/arithmetic.js";
import type { CollectionLimits } from "../../model/collection.js";
import { type Field, termsOf } from "../../model/probe.js";
import { WORD } from "../../model/record-layout.js";
import { type Key, type KeyPart, sizeOfText, type Statement, type TextValue } from "../../model/statement.js";
import { constant, local, ONE, operands, plus, type Term, ZERO } from "../../model/term.js";
import type { ProbeName } from "./hit.js";
import {
  type BoundClause,
  hasEffect,
  type Instruction,
  type InstructionOf,
  instructionsIn,
  isLocal,
  type Local,
  localsIn,
  mayFault,
  type Operand,
  operandsOf,
  termOf,
  type TextOperand,
  type WordOperand,
} from "./instructions.js";
import { GUESSED, KNOWN, type Placement } from "./placement.js";
import type { DVariable } from "./variables.js";

/** For each value that is shown, with what it points to. */
const MOST_BYTES_A_VALUE = 32 * 1024;
const NOT_REACHED = "not reached at this hit";

export interface LoweringSetting {
  readonly limits: CollectionLimits;
  readonly textLimit: number;
  /** The offset of a word and then a text, which no local has. */
  readonly spare: number;
  /** Whether the host keeps any variable by thread. */
  readonly needsThread: boolean;
  nameOf(field: keyof ProbeName): string;
}

const set = (to: number, term: Term): Statement => ({ kind: "set", to, term });
const isTextOperand = (operand: Operand): boolean => (isLocal(operand) ? operand.isText : typeof operand === "string");

export class Lowering {
  readonly statements: readonly Statement[];
  readonly condition: Term;
  /** The variables of the host whose values the program must guess. */
  readonly guessed = new Set<DVariable>();
  /** The most bytes that one of its keys takes. */
  keySize = 0;
  readonly #list = new FieldList();
  /** The offsets of the locals that later statements, or the fields, read. */
  readonly #live = new Set<number>();
  readonly #siteNames = new Map<number, keyof ProbeName>();
  readonly #rowNumbers: Map<Instruction, number>;
  /** Set once the hit is to be recorded. */
  readonly #isWanted: number;

  constructor(
    private readonly placement: Placement,
    private readonly setting: LoweringSetting,
  ) {
    const { clauses, rows, faults, needsHost } = placement;
    const all = clauses.flatMap(({ instructions }) => [...instructionsIn(instructions)]);
    this.#isWanted = setting.spare;
    this.#rowNumbers = new Map(Array.from(rows.keys(), (instruction, number) => [instruction, number]));
    for (const it of all) if (it.kind === "siteName") this.#siteNames.set(it.to.offset, it.field);

    const mayRecord = needsHost || faults.size > 0;
    if (needsHost && setting.needsThread) this.#list.hold(local(THREAD_MEMORY.serial));
    for (const clause of mayRecord ? clauses : []) this.#collect(clause, clause.instructions, ONE);
    this.#use(localsIn(this.fields.flatMap(termsOf)));

    const firing = new Set(
      all.flatMap((it) =>
        "variable" in it && it.variable.scope === "this" && it.keys.length === 0 ? [it.variable] : [],
      ),
    );
    const cleared = [...firing].flatMap(({ residence, offset }) => (residence === "program" ? [offset!] : []));
    const starts = [...cleared, ...(mayRecord ? [this.#isWanted] : [])].map((offset) => set(offset, ZERO));
    this.statements = [...starts, ...clauses.flatMap((clause) => this.#clause(clause))];
    this.condition = mayRecord ? local(this.#isWanted) : ZERO;
  }

  get fields(): readonly Field[] {
    return this.#list.fields;
  }

  /** Where every clause is one `if` on a term that needs no local: whether any of those holds. */
  get precondition(): Term | undefined {
    const tests = this.placement.clauses.map(({ instructions: [test, branch, ...rest] }) => {
      if (!test) return ZERO;
      const isGuard = test.kind === "let" && branch?.kind === "if" && branch.condition.offset === test.to.offset;
      return isGuard && branch.otherwise.length + rest.length === 0 && operandsOf(test).length === 0
        ? test.term
        : undefined;
    });
    return tests.reduce((any, test) => any && test && binary("or", any, test));
  }

  // ---- The fields. `guard` holds where the host may come to the instructions.

  #collect(clause: BoundClause, instructions: readonly Instruction[], guard: Term): void {
    const { placement } = this;
    for (const instruction of instructions) {
      const fault = placement.faults.get(instruction);
      if (fault !== undefined) this.#list.hold(termOf(clause.fault));
      if (fault !== undefined && instruction.kind === "let")
        this.#need(instruction.term, binary("equal", termOf(clause.fault), constant(fault)));
      if (instruction.kind === "if") {
        const { condition, then, otherwise, result } = instruction;
        const isDecided = placement.levelOf(condition) === KNOWN;
        this.#collect(clause, then, isDecided ? both(guard, termOf(condition)) : guard);
        this.#collect(clause, otherwise, isDecided ? both(guard, binary("equal", termOf(condition), ZERO)) : guard);
        if (result) this.#record(result.to, guard);
      } else {
        if (placement.onHost.has(instruction)) this.#collectFor(instruction, guard);
        if ("to" in instruction) this.#record(instruction.to, guard);
      }
    }
  }

  #record({ offset, isText }: Local, guard: Term): void {
    if (!this.placement.recorded.has(offset)) return;
    this.#list.hold(local(offset));
    const address = provided(guard, plus({ op: "threadMemory" }, offset + WORD), NOT_REACHED);
    if (isText) this.#list.add({ kind: "span", address, length: local(offset), limit: this.setting.textLimit });
  }

  #canGuess(...given: readonly Operand[]): boolean {
    return this.placement.levelOf(...given) >= GUESSED;
  }

  /** The host has its own locals. Memory is copied from where the program guesses that the host will look. */
  #need(term: Term, guard: Term): void {
    if (term.op === "local") return;
    if (term.op === "load" && this.#canGuess(...localsIn([term]))) return this.#list.need(term, guard);
    if (["load", "unary", "binary", "select"].includes(term.op))
      for (const operand of operands(term)) this.#need(operand, guard);
    else this.#list.need(term, guard);
  }

  #collectFor(instruction: Instruction, guard: Term): void {
    const list = this.#list;
    const { limits } = this.setting;
    if (instruction.kind === "let") this.#need(instruction.term, guard);
    if (instruction.kind === "readText" && this.#canGuess(instruction.address))
      list.read({ kind: "text", address: termOf(instruction.address), limit: limits.stringSize }, guard);
    if (instruction.kind === "show" && this.#canGuess(...operandsOf(instruction)))
      follow(list, instruction.value, limits, MOST_BYTES_A_VALUE);
    if (instruction.kind !== "call") return;
    const { reads, stackDepth } = instruction;
    if (stackDepth !== undefined) list.add({ kind: "stack", limit: limits.stackDepth });
    if (!reads || !this.#canGuess(reads.address)) return;
    const [address, { size }] = [termOf(reads.address), reads];
    list.startValue();
    if (!isLocal(size)) list.read({ kind: "block", address, size: Number(BigInt.asIntN(WORD_BITS, size)) }, guard);
    else if (this.#canGuess(size))
      list.read({ kind: "span", address, length: termOf(size), limit: limits.stringSize }, guard);
    else list.read({ kind: "block", address, size: limits.stringSize }, guard);
    list.startValue();
  }

  // ---- The statements, from the last to the first, so that it is known whether a result is needed.

  #use(given: readonly Operand[]): void {
    for (const operand of given) if (isLocal(operand)) this.#live.add(operand.offset);
  }

  #clause(clause: BoundClause): Statement[] {
    const body = this.#block(clause, clause.instructions);
    if (![...instructionsIn(clause.instructions)].some((it) => this.placement.faults.has(it))) return body;
    return [{ kind: "attempt", body: [...body, set(clause.fault.offset, ZERO)], recovery: [set(this.#isWanted, ONE)] }];
  }

  #block(clause: BoundClause, instructions: readonly Instruction[]): Statement[] {
    const { onHost, faults } = this.placement;
    const firstForHost = instructions.find((it) => onHost.has(it) && (hasEffect(it) || mayFault(it)));
    const lowered = instructions.toReversed().map((instruction) => {
      const fault = faults.get(instruction);
      return [
        ...(instruction === firstForHost ? [set(this.#isWanted, ONE)] : []),
        ...(fault === undefined ? [] : [set(clause.fault.offset, constant(fault))]),
        ...(instruction.kind === "if" ? this.#branches(clause, instruction) : this.#instruction(instruction)),
      ];
    });
    return lowered.reverse().flat();
  }

  /** Where the program cannot decide, it runs both branches. A zero would only spoil the other's guess. */
  #branches(clause: BoundClause, { condition, then, otherwise, result }: InstructionOf<"if">): Statement[] {
    const isDecided = this.placement.levelOf(condition) === KNOWN;
    const lower = (branch: readonly Instruction[], value: Operand | undefined): Statement[] => {
      const isMoved =
        result &&
        value !== undefined &&
        this.#live.has(result.to.offset) &&
        this.#canGuess(value) &&
        (isDecided || value !== 0n);
      const move = isMoved ? [this.#move(result.to.offset, value)] : [];
      return [...this.#block(clause, branch), ...move];
    };
    const [taken, other] = [lower(then, result?.then), lower(otherwise, result?.otherwise)];
    if (!isDecided || taken.length + other.length === 0) return [...taken, ...other];
    this.#use([condition]);
    return [{ kind: "if", condition: termOf(condition), then: taken, otherwise: other }];
  }

  #instruction(instruction: Exclude<Instruction, { kind: "if" }>): Statement[] {
    const isExact = this.placement.inProgram.has(instruction);
    if (instruction.kind === "aggregate") return isExact ? [this.#aggregate(instruction)] : [];
    if (instruction.kind === "set") return isExact || this.#isMirrored(instruction) ? this.#store(instruction) : [];
    const to = instruction.to.offset;
    if (!this.placement.faults.has(instruction) && !(this.#live.has(to) && this.#canGuess(instruction.to))) return [];
    switch (instruction.kind) {
      case "let": {
        this.#use(operandsOf(instruction));
        const body = [set(to, instruction.term)];
        return isExact || !mayFault(instruction) ? body : [{ kind: "attempt", body, recovery: [set(to, ZERO)] }];
      }
      case "readText": {
        const [address, limit] = [this.#word(instruction.address), this.#word(instruction.limit)];
        const most = constant(this.setting.limits.stringSize);
        const cut = select(binary("lessUnsigned", limit, most), limit, most);
        return [{ kind: "readText", to, address, limit: cut, isLenient: instruction.isLenient || !isExact }];
      }
      case "compare":
        return [{ kind: "compareTexts", to, left: this.#text(instruction.left), right: this.#text(instruction.right) }];
      case "length": {
        const text = this.#text(instruction.text);
        return [set(to, typeof text === "string" ? constant(text.length) : local(text))];
      }
      case "get":
        return this.#load(instruction);
      case "call":
        return [set(to, this.#word(instruction.original!))];
      case "siteName":
      case "show":
        return [];
    }
  }

  #word(operand: WordOperand): Term {
    this.#use([operand]);
    return termOf(operand);
  }

  #text(operand: TextOperand): TextValue {
    if (!isLocal(operand)) return operand;
    const field = this.#siteNames.get(operand.offset);
    this.#use([operand]);
    return field ? this.setting.nameOf(field) : operand.offset;
  }

  #move(to: number, from: Operand): Statement {
    if (!isTextOperand(from)) return set(to, this.#word(from as WordOperand));
    return from === "" ? set(to, ZERO) : { kind: "copyText", to, from: this.#text(from as TextOperand) };
  }

  #key(number: number, given: readonly Operand[], stackDepth?: number): Key {
    const parts = given.map((it): KeyPart =>
      isTextOperand(it)
        ? { kind: "text", text: this.#text(it as TextOperand) }
        : { kind: "word", term: this.#word(it as WordOperand) },
    );
    if (stackDepth !== undefined) parts.push({ kind: "stack", limit: stackDepth });
    const sizeOf = (part: KeyPart): number =>
      part.kind === "text" ? sizeOfText(this.setting.textLimit) : WORD * (part.kind === "word" ? 1 : 1 + part.limit);
    this.keySize = Math.max(
      this.keySize,
      parts.reduce((sum, part) => sum + sizeOf(part), WORD),
    );
    return { number, parts };
  }

  #aggregate(instruction: InstructionOf<"aggregate">): Statement {
    const { inputs, stackDepth } = this.placement.rows.get(instruction)!;
    const key = this.#key(this.#rowNumbers.get(instruction)!, inputs, stackDepth);
    return { kind: "aggregate", key, aggregator: instruction.aggregator, value: this.#word(instruction.value) };
  }

  /** A zero that the host may not store must not spoil the mirror. Nothing is read through zero in any case. */
  #isMirrored(instruction: InstructionOf<"set">): boolean {
    const { variable, from } = instruction;
    const isDoubtfulZero = (from === 0n || from === "") && this.placement.uncertain.has(instruction);
    return variable.residence === "mirrored" && !isDoubtfulZero && this.#canGuess(...operandsOf(instruction));
  }

  #load({ to, variable, keys }: InstructionOf<"get">): Statement[] {
    if (variable.residence !== "program") this.guessed.add(variable);
    if (variable.residence === "host") return [set(to.offset, ZERO)];
    if (variable.isShared) return [set(to.offset, { op: "state", name: variable.mirror, occurrence: to.offset })];
    if (keys.length > 0)
      return [{ kind: "lookUp", to: to.offset, key: this.#key(variable.number, keys), isText: to.isText }];
    return [
      to.isText ? { kind: "copyText", to: to.offset, from: variable.offset! } : set(to.offset, local(variable.offset!)),
    ];
  }

  #store({ from, variable, keys }: InstructionOf<"set">): Statement[] {
    const spare = this.setting.spare + WORD;
    if (variable.isShared) {
      const update = { kind: "set", operand: this.#word(from as WordOperand) } as const;
      return [set(spare, { op: "state", name: variable.mirror, occurrence: 0, update })];
    }
    if (keys.length === 0) return [this.#move(variable.offset!, from)];
    const key = this.#key(variable.number, keys);
    return [this.#move(spare, from), { kind: "update", from: spare, key, isText: isTextOperand(from) }];
  }
}
