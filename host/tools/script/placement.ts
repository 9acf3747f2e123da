// Decides which instructions of one probe's clauses the program runs. It runs one wherever the result is the same as the
// host's would be: it must know the operands, and know that the host would have come to the instruction.

import { subterms } from "../../model/term.js";
import {
  type BoundClause,
  hasEffect,
  type Instruction,
  type InstructionOf,
  isLocal,
  type Local,
  mayFault,
  type Operand,
  operandsOf,
} from "./instructions.js";
import type { DVariable } from "./variables.js";

/** How well the program knows a local. A guess serves only to copy the memory that the host will probably ask for. */
export const UNKNOWABLE = 0;
export const GUESSED = 1;
export const KNOWN = 2;

/** What the key of a row holds, and the pure instructions by which the host makes an aggregation's keys of that. */
export interface RowShape {
  readonly inputs: readonly Local[];
  readonly stackDepth: number | undefined;
  readonly instructions: readonly Instruction[];
}

/** The host works a term out for a row without a snapshot. */
const isOverLocals = ({ term }: InstructionOf<"let">): boolean =>
  [...subterms([term])].every(({ op }) => ["constant", "local", "unary", "binary", "select"].includes(op));

export class Placement {
  readonly inProgram = new Set<Instruction>();
  /** With each `if` that leads to one of them, or to one of `faults`. */
  readonly onHost = new Set<Instruction>();
  /** The program cannot tell whether the host comes to these. */
  readonly uncertain = new Set<Instruction>();
  /** Those of the program that may fault, numbered from 1. The host finds out why. */
  readonly faults = new Map<Instruction, bigint>();
  readonly rows = new Map<Instruction, RowShape>();
  /** By their offsets: the locals that the host takes from the record. */
  readonly recorded = new Set<number>();
  /** Variables that are meant for the program, and that it cannot keep. */
  readonly misplaced = new Set<DVariable>();
  /** Whether a hit that has no fault may need the host. */
  needsHost = false;
  readonly #levels = new Map<number, number>();
  /** By the offsets of their results: the instructions that can wait until a row is taken. */
  readonly #deferrable = new Map<number, Instruction>();
  readonly #wantedByHost = new Set<number>();

  /** With a `best` level below `KNOWN`, the host runs everything. `UNKNOWABLE` is for a probe that fires in the host. */
  constructor(
    readonly clauses: readonly BoundClause[],
    private readonly best: number,
    private readonly makesRows = true,
  ) {
    for (const { instructions, processor } of clauses) {
      this.#place(instructions, true);
      this.#wantOnHost([processor ?? 0n]);
      this.#keepForHost(instructions);
    }
  }

  levelOf(...operands: readonly Operand[]): number {
    return Math.min(
      this.best,
      ...operands.map((it) => (isLocal(it) ? (this.#levels.get(it.offset) ?? UNKNOWABLE) : KNOWN)),
    );
  }

  /** Says whether the host may fault in them, after which the program cannot tell what else the host runs. */
  #place(instructions: readonly Instruction[], isCertain: boolean): boolean {
    let mayStop = false;
    for (const instruction of instructions) {
      const isReached: boolean = isCertain && !mayStop;
      if (!isReached) this.uncertain.add(instruction);
      if (instruction.kind === "if") mayStop = this.#placeBranches(instruction, isReached) || mayStop;
      else if (this.#suitsProgram(instruction, isReached)) this.#giveToProgram(instruction);
      else mayStop = this.#giveToHost(instruction) || mayStop;
    }
    return mayStop;
  }

  #placeBranches({ condition, then, otherwise, result }: InstructionOf<"if">, isCertain: boolean): boolean {
    const isDecided = this.levelOf(condition) === KNOWN;
    const mayStop = [then, otherwise].map((branch) => this.#place(branch, isCertain && isDecided)).includes(true);
    if (result) {
      const levels = [result.then, result.otherwise].map((it) => this.levelOf(it));
      const isKnown = isDecided && levels.every((level) => level === KNOWN);
      this.#levels.set(result.to.offset, isKnown ? KNOWN : Math.min(GUESSED, Math.max(...levels)));
    }
    return mayStop;
  }

  #suitsProgram(instruction: Exclude<Instruction, { kind: "if" }>, isCertain: boolean): boolean {
    const isKnown = this.levelOf(...operandsOf(instruction)) === KNOWN;
    switch (instruction.kind) {
      case "call":
      case "show":
        return false;
      case "get":
      case "set": {
        if (instruction.variable.residence !== "program" || this.best === UNKNOWABLE) return false;
        if (!isKnown || (instruction.kind === "set" && !isCertain)) this.misplaced.add(instruction.variable);
        return true;
      }
      case "aggregate":
        return this.makesRows && isCertain && instruction.aggregation.isInProgram && this.#shapeRow(instruction);
      default:
        return isKnown && (isCertain || !mayFault(instruction));
    }
  }

  #giveToProgram(instruction: Instruction): void {
    this.inProgram.add(instruction);
    if ("to" in instruction) this.#levels.set(instruction.to.offset, KNOWN);
    if (mayFault(instruction)) this.faults.set(instruction, BigInt(this.faults.size + 1));
    if (instruction.kind === "siteName") this.#deferrable.set(instruction.to.offset, instruction);
  }

  #giveToHost(instruction: Exclude<Instruction, { kind: "if" }>): boolean {
    const isFallible = mayFault(instruction);
    this.needsHost ||= isFallible || hasEffect(instruction);
    if (!("to" in instruction)) return false;
    const { kind, to } = instruction;
    const isPure =
      kind === "call"
        ? instruction.nature === "pure"
        : kind === "let"
          ? isOverLocals(instruction)
          : kind === "length" || kind === "compare";
    if (isPure && !isFallible) this.#deferrable.set(to.offset, instruction);
    this.#levels.set(to.offset, Math.min(GUESSED, this.#guessFor(instruction)));
    return isFallible;
  }

  #guessFor(instruction: Instruction): number {
    if (instruction.kind === "show") return UNKNOWABLE;
    if (instruction.kind === "call")
      return instruction.original === undefined ? UNKNOWABLE : this.levelOf(instruction.original);
    const isSharedText = instruction.kind === "get" && instruction.variable.isShared && instruction.to.isText;
    return isSharedText ? UNKNOWABLE : this.levelOf(...operandsOf(instruction));
  }

  /** Says whether the program knows all that the keys are made from. */
  #shapeRow(aggregate: InstructionOf<"aggregate">): boolean {
    const inputs = new Map<number, Local>();
    const instructions = new Set<Instruction>();
    const isMade = (operand: Operand): boolean => {
      if (!isLocal(operand)) return true;
      const maker = this.#deferrable.get(operand.offset);
      if (maker) return operandsOf(maker).every(isMade) && !!instructions.add(maker);
      return this.levelOf(operand) === KNOWN && !!inputs.set(operand.offset, operand);
    };
    if (this.levelOf(aggregate.value) !== KNOWN || ![...aggregate.keys, aggregate.bucket].every(isMade)) return false;
    const depths = [...instructions].flatMap((it) =>
      it.kind === "call" && it.stackDepth !== undefined ? [it.stackDepth] : [],
    );
    const stackDepth = depths.length > 0 ? Math.max(...depths) : undefined;
    this.rows.set(aggregate, { inputs: [...inputs.values()], stackDepth, instructions: [...instructions] });
    return true;
  }

  #wantOnHost(operands: readonly Operand[]): void {
    for (const operand of operands) if (isLocal(operand)) this.#wantedByHost.add(operand.offset);
  }

  /** Backwards, so that it is known whether the host needs a result. Says whether the host needs any of them. */
  #keepForHost(instructions: readonly Instruction[]): boolean {
    return instructions.toReversed().filter((instruction) => this.#keep(instruction)).length > 0;
  }

  #keep(instruction: Instruction): boolean {
    const result =
      instruction.kind === "if" ? instruction.result?.to : "to" in instruction ? instruction.to : undefined;
    const isWanted = result !== undefined && this.#wantedByHost.has(result.offset);
    // The host knows a site's names itself.
    const isRecorded = isWanted && this.levelOf(result) === KNOWN && instruction.kind !== "siteName";
    if (isRecorded) this.recorded.add(result.offset);
    let isRun = isWanted && !isRecorded;
    if (instruction.kind === "if") {
      if (isRun) this.#wantOnHost([instruction.result!.then, instruction.result!.otherwise]);
      isRun =
        [instruction.then, instruction.otherwise].map((branch) => this.#keepForHost(branch)).includes(true) || isRun;
    } else if (!this.inProgram.has(instruction)) {
      isRun ||= hasEffect(instruction) || mayFault(instruction);
    }
    if (isRun) this.onHost.add(instruction);
    const isNeeded = isRun || this.faults.has(instruction);
    if (isNeeded) this.#wantOnHost(operandsOf(instruction));
    return isNeeded;
  }
}
