// A region is a run of instructions that moves to a trampoline. This keeps a module's regions from colliding.

import { firstIndexWhere } from "../model/search.js";
import { endOf, type Instruction, leaves, SHORT_JUMP_SIZE } from "./decode.js";
import { type FunctionCode, type ModuleCode, SHORT_REACH } from "./module-code.js";

export const JUMP_SIZE = 5;
/** `int3` */
export const TRAP_BYTE = 0xcc;

/** How control gets from a region's first byte to its trampoline. */
export type Way =
  | { readonly kind: "jump" }
  /** A short jump leads to an island, which holds the jump. */
  | { readonly kind: "short"; readonly island: number; readonly islandIn: "padding" | "neighbour" }
  | { readonly kind: "trap" };

/** Instructions `first` to `last` of a function. */
export interface InstructionSpan {
  readonly code: FunctionCode;
  readonly first: number;
  readonly last: number;
}

export interface Region extends InstructionSpan {
  readonly way: Way;
  /** How many islands of other regions lie in its spare bytes, after its own jump. */
  islands: number;
}

export const startOf = ({ code, first }: InstructionSpan): number => code.instructions[first]!.address;
export const sizeOf = (span: InstructionSpan): number => endOf(span.code.instructions[span.last]!) - startOf(span);
export const instructionsOf = ({ code, first, last }: InstructionSpan): Instruction[] =>
  code.instructions.slice(first, last + 1);

export class Regions {
  readonly #module: ModuleCode;
  readonly #owners = new Map<Instruction, Region>();
  /** Bytes of filler that an island has taken. */
  readonly #islandBytes = new Set<number>();

  /** `isEntered` tells of branch targets that the code does not show. */
  constructor(
    module: ModuleCode,
    private readonly isEntered: (address: number) => boolean,
  ) {
    this.#module = module;
  }

  get all(): Region[] {
    return [...new Set(this.#owners.values())].sort((a, b) => startOf(a) - startOf(b));
  }

  holding(instruction: Instruction): Region | undefined {
    return this.#owners.get(instruction);
  }

  /**
   * The shortest span from `first` that reaches `through` and holds `size` bytes, if it can move. It grows to take in
   * any plain jump region that it meets.
   */
  fit(code: FunctionCode, first: number, through: number, size: number): InstructionSpan | undefined {
    const span = { code, first: this.holding(code.instructions[first]!)?.first ?? first, last: 0 };
    for (span.last = span.first; span.last < code.instructions.length; span.last++) {
      if (!this.#canJoin(span)) return undefined;
      through = Math.max(through, this.holding(code.instructions[span.last]!)?.last ?? 0);
      if (span.last >= through && sizeOf(span) >= size) return span;
    }
    return undefined;
  }

  /** Whether no region holds any of it. */
  isFree(span: InstructionSpan): boolean {
    return instructionsOf(span).every((instruction) => !this.holding(instruction));
  }

  add(span: InstructionSpan, way: Way): Region {
    const { code, first, last } = span;
    const region = { code, first, last, way, islands: this.holding(code.instructions[first]!)?.islands ?? 0 };
    for (const instruction of instructionsOf(span)) this.#owners.set(instruction, region);
    return region;
  }

  /** Takes room for a jump in filler that never runs, within reach of a short jump at the start of `span`. */
  takeIslandInPadding(span: InstructionSpan): number | undefined {
    const from = startOf(span) + SHORT_JUMP_SIZE;
    const reach = { start: from - SHORT_REACH, end: from + SHORT_REACH + JUMP_SIZE };
    for (const code of this.#functionsNear(span)) {
      // A symbol without a size may name data, so its bytes are left alone unless it is traced itself.
      if (code.isUnsized && code !== span.code) continue;
      let free = 0;
      const first = firstIndexWhere(code.instructions, (it) => endOf(it) > reach.start);
      const last = firstIndexWhere(code.instructions, (it) => it.address >= reach.end);
      for (let index = first; index < last; index++) {
        const instruction = code.instructions[index]!;
        const inSpan = code === span.code && index >= span.first && index <= span.last;
        const isSpare = instruction.role === "filler" && !inSpan && !this.holding(instruction);
        // The signature before an abort handler is often the operand of a `nop` that never runs.
        if (!isSpare || !this.#module.isDead(code, index) || this.#module.isRestartable(instruction)) {
          free = 0;
          continue;
        }
        for (let address = instruction.address; address < endOf(instruction); address++) {
          free = this.#islandBytes.has(address) ? 0 : free + 1;
          const island = address + 1 - JUMP_SIZE;
          if (free < JUMP_SIZE || !isInReach(span, island)) continue;
          for (let taken = island; taken <= address; taken++) this.#islandBytes.add(taken);
          return island;
        }
      }
    }
    return undefined;
  }

  /** Moves other instructions of the same function, or more of them, to make room for a jump within reach of `span`. */
  takeIslandInNeighbour(span: InstructionSpan): number | undefined {
    const { code } = span;
    const earliest = Math.max(0, span.first - SHORT_REACH);
    for (let first = earliest; first < Math.min(code.instructions.length, span.first + SHORT_REACH); first++) {
      const jumps = 1 + (this.holding(code.instructions[first]!)?.islands ?? 0);
      const neighbour = this.#module.isDead(code, first)
        ? undefined
        : this.fit(code, first, first, (jumps + 1) * JUMP_SIZE);
      if (!neighbour || (neighbour.first <= span.last && neighbour.last >= span.first)) continue;
      const island = startOf(neighbour) + jumps * JUMP_SIZE;
      if (!isInReach(span, island)) continue;
      this.add(neighbour, { kind: "jump" }).islands++;
      return island;
    }
    return undefined;
  }

  #functionsNear(span: InstructionSpan): FunctionCode[] {
    return this.#module.functionsWithin(Math.max(0, startOf(span) - 2 * SHORT_REACH), startOf(span) + SHORT_REACH);
  }

  /** Whether a span's last instruction can move with those before it. */
  #canJoin({ code, first, last }: InstructionSpan): boolean {
    const instruction = code.instructions[last]!;
    const owner = this.holding(instruction);
    if (owner && (owner.way.kind !== "jump" || (owner.islands > 0 && owner.first !== first))) return false;
    if (this.#module.isRestartable(instruction)) return false;
    if (last > first) {
      if (this.#module.isBranchTarget(code, last) || this.isEntered(instruction.address)) return false;
      if (this.#module.isDead(code, last - 1, leaves)) return !this.#holdsIsland(instruction);
    }
    // Threads sleep in system calls, and handlers look at where a signal was raised: both must see the true address.
    if (instruction.flow === "system-call" || instruction.flow === "signal") return false;
    return instruction.role !== "branch-mark" && !this.#module.isEnteredMidway(code, instruction);
  }

  #holdsIsland(instruction: Instruction): boolean {
    for (let address = instruction.address; address < endOf(instruction); address++) {
      if (this.#islandBytes.has(address)) return true;
    }
    return false;
  }
}

function isInReach(span: InstructionSpan, island: number): boolean {
  const displacement = island - (startOf(span) + SHORT_JUMP_SIZE);
  return displacement >= -SHORT_REACH && displacement < SHORT_REACH;
}
