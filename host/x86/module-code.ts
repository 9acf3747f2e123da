import type { FileAddress, Range } from "../model/address.js";
import type { CodeImage } from "../model/code-image.js";
import { cached } from "../model/memo.js";
import { firstIndexWhere } from "../model/search.js";
import { isSigreturn } from "./abi.js";
import { BranchTargets, labelTargets } from "./branch-targets.js";
import { endOf, type Instruction, leaves, summarize, visitInstructions } from "./decode.js";
import { type FunctionRange, FunctionTable, SYSCALL_BYTES } from "./function-ranges.js";
import { RestartableCode, SIGNATURE_SIZE } from "./restartable.js";
import { throughRetpolines } from "./retpolines.js";

/** A short branch reaches this far from its end, either way. */
export const SHORT_REACH = 128;
const LONGEST_PADDING = 256;
const MANY_FUNCTIONS = 32;

/** One function, with the filler that follows it. */
export interface FunctionCode {
  readonly start: number;
  readonly end: number;
  readonly instructions: readonly Instruction[];
  /** Where its own branches, labels, exceptions and aborted restartable sequences lead. */
  readonly targets: ReadonlySet<number>;
  /** It jumps to addresses that it computes, or holds bytes that are not code: control may arrive anywhere. */
  readonly opaque: boolean;
  readonly isUnsized?: FunctionRange["isUnsized"];
  /** Where `instructions` stop short, at bytes that the decoder does not know. */
  readonly undecodedFrom?: number | undefined;
}

/** An executable segment. */
interface Text {
  readonly start: number;
  readonly bytes: Uint8Array;
}

/** A module's code, decoded a function at a time. */
export class ModuleCode {
  /** By their places in the table. */
  #decoded = new Map<number, FunctionCode>();
  #neighbours = new Map<FunctionCode, FunctionCode[]>();
  #branchTargets: BranchTargets | undefined;
  #restartable: RestartableCode | undefined;
  #table: FunctionTable | undefined;
  #texts: readonly Text[] | undefined;
  #systemCallBytes: readonly number[] | undefined;

  /** `isAllCode` says that what lies between known functions is compiled code too, and not data. */
  constructor(
    readonly image: CodeImage,
    readonly isAllCode = false,
  ) {}

  /** Does now what the first patch will need, wherever that is. */
  prepare(): void {
    this.#table ??= new FunctionTable(this);
    this.#restartable ??= new RestartableCode(this);
    this.#branchTargets ??= new BranchTargets(this.image);
  }

  /** A function that is decoded again has other objects for its instructions, so this must not be called while patches are planned. */
  forgetIfMany(): void {
    if (this.#decoded.size < MANY_FUNCTIONS) return;
    this.#decoded = new Map();
    this.#neighbours = new Map();
  }

  get #functions(): FunctionTable {
    return (this.#table ??= new FunctionTable(this));
  }

  get #sequences(): RestartableCode {
    return (this.#restartable ??= new RestartableCode(this));
  }

  get texts(): readonly Text[] {
    return (this.#texts ??= this.image.segments
      .filter(({ executable }) => executable)
      .map(({ address, bytes }) => ({ start: Number(address), bytes })));
  }

  /** Shorter than asked where the code ends. */
  bytes(start: number, end: number): Uint8Array {
    for (const text of this.texts) {
      const offset = start - text.start;
      const size = Math.max(0, Math.min(end - start, text.bytes.length - offset));
      if (offset >= 0 && size > 0) return new Uint8Array(text.bytes.buffer, text.bytes.byteOffset + offset, size);
    }
    return new Uint8Array(0);
  }

  /** The addresses at which the bytes of a `syscall` are, in order. Most are parts of other instructions. */
  get systemCallBytes(): readonly number[] {
    return (this.#systemCallBytes ??= this.image.indexed("system call bytes", () =>
      this.texts.flatMap(({ start, bytes }) => {
        const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
        const found: number[] = [];
        for (let at = 0; (at = text.indexOf(SYSCALL_BYTES, at)) >= 0; at++) found.push(start + at);
        return found;
      }),
    ));
  }

  rangeAt(address: number): Range<FileAddress> | undefined {
    const index = this.#functions.firstEndingAfter(address);
    return this.#functions.startOf(index) <= address ? this.#functions.at(index) : undefined;
  }

  functionAt(address: number): FunctionCode | undefined {
    const index = this.#functions.firstEndingAfter(address);
    return this.#functions.startOf(index) <= address ? this.#numbered(index) : undefined;
  }

  functionsWithin(start: number, end: number): FunctionCode[] {
    const functions = this.#functions;
    const found: FunctionCode[] = [];
    for (let index = functions.firstEndingAfter(start); functions.startOf(index) < end; index++)
      found.push(this.#numbered(index));
    return found;
  }

  /** Whether control may reach this instruction other than from the one before it. */
  isBranchTarget(code: FunctionCode, index: number): boolean {
    const instruction = code.instructions[index]!;
    const previous = code.instructions[index - 1];
    if (!previous || previous.flow === "call" || instruction.role === "branch-mark") return true;
    if (instruction.address < code.end && code.opaque) return true;
    if (instruction.role !== "filler" && this.isDead(code, index - 1, leaves)) return true;
    const { address } = instruction;
    return this.mayBeReachedFromAfar(address) || this.#neighboursOf(code).some(({ targets }) => targets.has(address));
  }

  /** By a near branch or a pointer. */
  mayBeReachedFromAfar(address: number): boolean {
    return (this.#branchTargets ??= new BranchTargets(this.image)).has(address);
  }

  /** Whether this is filler that never runs, or an instruction for which `orElse` holds. */
  isDead(code: FunctionCode, index: number, orElse: (instruction: Instruction) => boolean = () => false): boolean {
    const instruction = code.instructions[index]!;
    if (instruction.role !== "filler") return orElse(instruction);
    return !this.isBranchTarget(code, index) && this.isDead(code, index - 1, leaves);
  }

  /** Whether a restartable sequence needs the instruction to stay as it is, and where it is. */
  isRestartable({ address, length }: Pick<Instruction, "address" | "length">): boolean {
    return this.#sequences.includes(address, length);
  }

  /**
   * Like `visitInstructions`, but it starts afresh at each abort handler. The signature before one may be bare data,
   * which would swallow the handler's first bytes.
   */
  visit(start: number, end: number, visit: Parameters<typeof visitInstructions>[2]): void {
    const handlers = this.#sequences.abortHandlersIn({ start: start + 1, end });
    let goesOn = true;
    for (const [index, from] of [start, ...handlers].entries()) {
      const handler = handlers[index];
      const signature = (handler ?? Infinity) - SIGNATURE_SIZE;
      visitInstructions(this.bytes(from, handler ?? end), from, (decoded, address) => {
        if (handler !== undefined && decoded.isInvalid && address + decoded.length > signature) return false;
        return (goesOn = visit(decoded, address));
      });
      if (!goesOn) return;
    }
  }

  /** Hand-written code jumps over a `lock` prefix, into the middle of an instruction. */
  isEnteredMidway(code: FunctionCode, instruction: Instruction): boolean {
    for (let address = instruction.address + 1; address < endOf(instruction); address++) {
      if (code.targets.has(address)) return true;
    }
    return false;
  }

  /** With itself. No scan of bytes could tell their short branches from chance. */
  #neighboursOf(code: FunctionCode): readonly FunctionCode[] {
    const from = Math.max(0, code.start - SHORT_REACH);
    return cached(this.#neighbours, code, () => this.functionsWithin(from, code.end + SHORT_REACH));
  }

  #numbered(index: number): FunctionCode {
    const functions = this.#functions;
    return cached(this.#decoded, index, () => this.#decode(functions.at(index), functions.startOf(index + 1)));
  }

  #decode(range: FunctionRange, nextStart: number): FunctionCode {
    const start = Number(range.start);
    const end = Number(range.end);
    const limit = Math.min(nextStart, end + LONGEST_PADDING);
    const instructions: Instruction[] = [];
    if (isSigreturn(this.bytes(start, end))) return { start, end, instructions, targets: new Set(), opaque: true };
    let undecodedFrom: number | undefined;
    this.visit(start, limit, (decoded, address) => {
      const instruction = summarize(decoded, address);
      if (address < end && instruction.flow === "invalid") undecodedFrom = address;
      if (undecodedFrom !== undefined || (address >= end && instruction.role !== "filler")) return false;
      instructions.push(instruction);
      return true;
    });

    const seen = throughRetpolines((from, to) => this.bytes(from, to), instructions);
    const labels = labelTargets(this.image, seen);
    const aborts = this.#sequences.branchTargetsFrom({ start: start - SHORT_REACH, end: limit + SHORT_REACH });
    const targets = new Set([...(labels ?? []), ...aborts, ...this.image.landingPads(range).map(Number)]);
    for (const { target } of instructions) if (target !== undefined) targets.add(target);
    return {
      start,
      end,
      instructions: seen,
      targets,
      opaque: undecodedFrom !== undefined || !labels,
      undecodedFrom,
      isUnsized: range.isUnsized,
    };
  }
}

/** -1 where no instruction starts at `address`. */
export function indexOfInstruction(code: FunctionCode, address: number): number {
  const index = firstIndexWhere(code.instructions, (instruction) => instruction.address >= address);
  return code.instructions[index]?.address === address ? index : -1;
}

/** The addresses that direct flow reaches from the function's start. Hand-written code keeps data among the rest. */
export function reachedFromStart(code: FunctionCode): Set<number> {
  const reached = new Set([code.start]);
  for (const address of reached) {
    const instruction = code.instructions[indexOfInstruction(code, address)];
    if (!instruction) continue;
    if (!leaves(instruction)) reached.add(endOf(instruction));
    if (instruction.target !== undefined) reached.add(instruction.target);
  }
  return reached;
}
