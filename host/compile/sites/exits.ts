// Finds the instructions by which control leaves a function for good: its returns, and its jumps to other functions.

import { binary, select } from "../../model/arithmetic.js";
import { once } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { constant, splitOffset, type Term } from "../../model/term.js";
import { isColdPiece } from "../../symbols/names/source-name.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { entryAround, piecesOf } from "../../symbols/resolve/addresses.js";
import { SiteFrame } from "../../symbols/scope/site-frame.js";
import { conditionOf, destinationOf, endOf, type FunctionCode, type Instruction, leaves } from "../../x86/index.js";
import { codeOf } from "../../symbols/module-code.js";

/** Hand-written functions that share code lie next to each other. */
const NEIGHBOURHOOD = 512;

export interface Exit {
  readonly address: number;
  /** A jump's direct target, or the slot that holds it. Neither is known of a jump through a register. */
  readonly to: "caller" | { readonly target?: number; readonly slot?: number };
  readonly when?: Term | undefined;
  /** Calls of other functions end here too. */
  readonly isShared: boolean;
}

const isInside = (code: FunctionCode, address: number | undefined): boolean =>
  address !== undefined && address > code.start && address < code.end;

const isJump = ({ flow }: Instruction): boolean => flow === "jump" || flow === "branch";

class Body {
  /** The pieces of code that a call runs in its own frame. */
  readonly #pieces = new Set<FunctionCode>();
  readonly #main: FunctionCode;

  constructor(
    readonly module: ObjectFile,
    readonly entry: number,
    main: FunctionCode,
  ) {
    this.#main = main;
    this.#pieces.add(main);
    // No jump shows the way to a piece that only a `switch` or an exception leads to.
    for (const start of piecesOf(module, entry)) this.#pieces.add(codeOf(module).functionAt(start) ?? main);
    for (const piece of this.#pieces) this.#continuationsOf(piece).forEach((it) => this.#pieces.add(it));
  }

  get undecodedFrom(): number | undefined {
    return [...this.#pieces].find((it) => it.undecodedFrom !== undefined)?.undecodedFrom;
  }

  exits(): Exit[] {
    const isEnteredMidway = this.#isEnteredMidway();
    return [...this.#pieces].flatMap((piece) => {
      const isShared = isEnteredMidway || (piece !== this.#main && !this.#isOwn(piece.start));
      return piece.instructions.flatMap((instruction) => {
        const exit = this.#exitAt(instruction);
        return exit ? { address: instruction.address, isShared, ...exit } : [];
      });
    });
  }

  #continuationsOf(piece: FunctionCode): FunctionCode[] {
    const code = codeOf(this.module);
    const last = piece.instructions.findLast(({ role }) => role !== "filler");
    const runsOn = last?.flow === "next" || last?.flow === "branch";
    const next = runsOn ? code.functionAt(endOf(piece.instructions.at(-1)!)) : undefined;
    const jumpedTo = piece.instructions.flatMap((jump) => {
      const other = isJump(jump) ? code.functionAt(jump.target!) : undefined;
      return other && !this.#pieces.has(other) && this.#continues(jump, other) ? other : [];
    });
    return [...jumpedTo, ...(next ? [next] : [])];
  }

  /** Whether a jump to other code is within the call, and not a tail call. */
  #continues(jump: Instruction, other: FunctionCode): boolean {
    const target = jump.target!;
    if (this.module.file.isStub(target)) return false;
    if (target !== other.start || this.#isOwn(target) || this.#holdsFrameAt(jump.address)) return true;
    return other.instructions.some((it) => isJump(it) && isInside(this.#main, it.target));
  }

  readonly #hasRetpolineInLine = once(() => this.#main.instructions.some((it) => it.role === "retpoline-end"));

  #isOwn(address: number): boolean {
    const { module, entry } = this;
    const isCold = module
      .symbols()
      .startingAt(address)
      .some(({ name }) => isColdPiece(name));
    return isCold || entryAround(module, address, module.debugInfo()?.functionAt(address)) === entry;
  }

  /** There is more on the stack than the return address. */
  #holdsFrameAt(address: number): boolean {
    // gcc's unwind data is wrong from a retpoline on, where it has put one in line.
    if (this.#hasRetpolineInLine()) return false;
    const frameAddress = new SiteFrame(this.module, { address, view: 0 }, undefined, undefined).address();
    const { base, offset } = splitOffset(frameAddress);
    return (
      frameAddress.op !== "missing" && !(base?.op === "register" && base.register === "rsp" && offset === BigInt(WORD))
    );
  }

  #isEnteredMidway(): boolean {
    const main = this.#main;
    if (main.start !== this.entry) return true;
    const others = codeOf(this.module).functionsWithin(
      Math.max(0, main.start - NEIGHBOURHOOD),
      main.end + NEIGHBOURHOOD,
    );
    const leadsIn = (other: FunctionCode): boolean =>
      other.instructions.some((it) => isJump(it) && isInside(main, it.target));
    return others.some((other) => !this.#pieces.has(other) && leadsIn(other) && !this.#isOwn(other.start));
  }

  #exitAt(instruction: Instruction): Pick<Exit, "to" | "when"> | undefined {
    const { address, flow, target } = instruction;
    if (flow === "return") return instruction.role === "retpoline-end" ? undefined : { to: "caller" };
    if (!leaves(instruction) && flow !== "branch") return undefined;
    if (target !== undefined && [...this.#pieces].some(({ start, end }) => target >= start && target < end))
      return undefined;
    if (this.#holdsFrameAt(address)) return undefined;
    if (flow === "jump") return { to: { target } };
    if (flow === "branch") {
      const when = conditionOf(codeOf(this.module), instruction);
      return when && { to: { target }, when };
    }
    const { term, slot } = destinationOf(codeOf(this.module), instruction);
    return term ? { to: {}, when: this.#isOutside(term) } : { to: { slot } };
  }

  /** A `switch` in a function without a frame looks just like a tail call, until it jumps. */
  #isOutside(target: Term): Term {
    return [...this.#pieces].reduce<Term>((isOutside, { start, end }) => {
      const offset = binary("subtract", target, this.module.addressTerm(start));
      return select(binary("lessUnsigned", offset, constant(end - start)), constant(0), isOutside);
    }, constant(1));
  }
}

/** The first address in a function that cannot be decoded. Its exits from there on are unknown. */
export function undecodedIn(module: ObjectFile, entry: number): number | undefined {
  const main = codeOf(module).functionAt(entry);
  return main && new Body(module, entry, main).undecodedFrom;
}

/** Undefined where no function is known at `entry`. */
export function exitsOf(module: ObjectFile, entry: number): Exit[] | undefined {
  const main = codeOf(module).functionAt(entry);
  return main && new Body(module, entry, main).exits();
}
