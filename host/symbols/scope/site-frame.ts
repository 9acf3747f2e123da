import { cached } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { missing, splitOffset, type Term, ZERO } from "../../model/term.js";
import { absent, OPTIMIZED_OUT } from "../../model/value.js";
import { REGISTER } from "../../x86/index.js";
import { AT, OP } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { CodeView } from "../dwarf/line-table.js";
import { Locations } from "../dwarf/locations.js";
import type { DwarfExpression, Operation } from "../dwarf/operations.js";
import { WHY } from "../errors.js";
import { prologueOf } from "../go/stack-check.js";
import type { ObjectFile } from "../object-file.js";
import { covers } from "../span.js";
import { carriesArguments } from "./calling-convention.js";
import { offsetBy, registerWord } from "./places.js";
import { compute, type DwarfContext } from "./stack-machine.js";

const prologueEnds = new WeakMap<FunctionCopy, number>();

export function prologueEnd(copy: FunctionCopy): number {
  return cached(prologueEnds, copy, () => {
    const start = copy.entry?.address ?? 0;
    const end = copy.ranges.find((it) => covers(it, start))?.end ?? start;
    return copy.unit.lines()?.prologueEnd({ start, end }) ?? end;
  });
}

const lost = (): Term => missing(OPTIMIZED_OUT);
const placeOf: DwarfContext["placeOf"] = () => absent(OPTIMIZED_OUT);

/** Unwind rules and frame bases speak of registers only. */
function registersOnly(pc: Term, frameAddress = (): Term => missing(WHY.noUnwindData)): DwarfContext {
  return { pc, bias: ZERO, isEntry: false, frameAddress, frameBase: lost, threadLocal: lost, valueOf: lost, placeOf };
}

/** The stack frame at one site, and how far the debug information's account of it can be believed there. */
export class SiteFrame {
  /** The site is the function's entry: registers and stack are as the caller left them. */
  readonly isEntry: boolean;
  #address: Term | undefined;
  #base: DwarfExpression | null | undefined;

  /** `owner` is the out-of-line function, where DWARF describes one. `entry` is its first instruction. */
  constructor(
    private readonly module: ObjectFile,
    private readonly point: CodeView,
    private readonly owner: FunctionCopy | undefined,
    private readonly entry: number | undefined,
  ) {
    const go = module.goFunctions().at(point.address);
    this.isEntry = go ? point.address <= prologueOf(module, go).checked : point.address === entry;
  }

  address(): Term {
    return (this.#address ??=
      this.#addressAt(this.point.address) ??
      (this.isEntry ? offsetBy(registerWord(REGISTER.rsp), WORD) : missing(WHY.noUnwindData)));
  }

  #baseExpression(): DwarfExpression | undefined {
    if (this.#base === undefined)
      this.#base = (this.owner && Locations.of(this.owner.die, AT.frameBase)?.at(this.point)) ?? null;
    return this.#base ?? undefined;
  }

  /** LLVM's frame base is rsp or rbp as they are in the function's body. gcc's is the frame address, good anywhere. */
  get #baseRegister(): number | undefined {
    const first = this.#baseExpression()?.operations[0];
    return first?.code === OP.regx ? first.number : undefined;
  }

  base(): Term {
    const expression = this.#baseExpression();
    if (this.#baseRegister !== undefined) return registerWord(this.#baseRegister);
    if (!expression) return missing(OPTIMIZED_OUT);
    return compute(
      expression,
      registersOnly(this.module.addressTerm(this.point.address), () => this.address()),
    ).term;
  }

  inPrologue(): boolean {
    if (this.isEntry || !this.owner || this.entry === undefined) return this.isEntry;
    return covers({ start: this.entry, end: prologueEnd(this.owner) }, this.point.address);
  }

  /** Why a location does not hold here, though it is said to. `forWholeScope` is true unless it comes from a list. */
  whyInvalid({ operations }: DwarfExpression, forWholeScope: boolean): string | undefined {
    if (!operations.some((it) => this.#isOwnSlot(it))) return undefined;
    if (this.#baseRegister === undefined) {
      return this.isEntry || (forWholeScope && this.inPrologue()) ? WHY.notYetLive : undefined;
    }
    if (this.inPrologue()) return WHY.notYetLive;
    return this.#baseIsInPlace() ? undefined : WHY.frameGone;
  }

  /** A `register` variable of unoptimised code is said to be in its register from the start. */
  isUnfilledRegister({ operations: [first] }: DwarfExpression): boolean {
    return first?.code === OP.regx && !carriesArguments(first.number) && this.inPrologue();
  }

  #isOwnSlot({ code, number, value }: Operation): boolean {
    // What lies above the frame address is the caller's, and holds the stack arguments.
    if (code === OP.fbreg) return this.#baseRegister !== undefined || value < 0n;
    if (code !== OP.bregx) return false;
    return number === REGISTER.rsp || (number === REGISTER.rbp && this.#baseRegister !== REGISTER.rsp);
  }

  /** False in an epilogue, on a path that needs no frame, and while arguments are being pushed. */
  #baseIsInPlace(): boolean {
    const depth = this.#depthAt(this.point.address);
    if (depth === undefined || !this.owner) return true;
    if (this.#baseRegister === REGISTER.rbp) return false;
    const bodyDepth = this.#depthAt(prologueEnd(this.owner));
    return bodyDepth === WORD || bodyDepth === depth;
  }

  #addressAt(address: number): Term | undefined {
    const row = this.module.frames.rowAt(address);
    if (row) return compute(row.cfa, registersOnly(this.module.addressTerm(address))).term;
    const depth = this.module.goFunctions().at(address)?.depthAt(address);
    return depth === undefined ? undefined : offsetBy(registerWord(REGISTER.rsp), depth + WORD);
  }

  /** How far rsp is under the frame address, where the unwind rule is in those terms. */
  #depthAt(address: number): number | undefined {
    const { base, offset } = splitOffset(this.#addressAt(address) ?? missing(WHY.noUnwindData));
    return base === registerWord(REGISTER.rsp) ? Number(offset) : undefined;
  }
}
