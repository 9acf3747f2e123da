// An optimiser's account of the arguments at a function's first instruction has gaps, and gcc may swap the halves of
// one. The ABI knows better, as far as every caller is sure to keep to it.

import { once } from "../../model/memo.js";
import { GENERAL_REGISTERS } from "../../model/registers.js";
import type { Term } from "../../model/term.js";
import type { Place } from "../../model/value.js";
import { liveRegisters, REGISTER } from "../../x86/index.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { withoutCopySuffix } from "../names/demangle.js";
import type { ObjectFile } from "../object-file.js";
import { inPieces } from "./places.js";

type Piece = Extract<Place, { kind: "pieces" }>["pieces"][number];

export function registerOf(place: Place | undefined): Term | undefined {
  const isRegister = place?.kind === "word" && (place.term.op === "register" || place.term.op === "vector");
  return isRegister ? place.term : undefined;
}

export function registersOf(place: Place): Term[] {
  return place.kind === "pieces"
    ? place.pieces.flatMap((it) => registersOf(it.place))
    : [registerOf(place) ?? []].flat();
}

export function hasGap(place: Place): boolean {
  return place.kind === "missing" || (place.kind === "pieces" && place.pieces.some((it) => hasGap(it.place)));
}

/** Whether `described` has the registers that the argument came in, but in another order. */
export function isSwapped(described: Place, passed: Place): boolean {
  const [some, all] = [registersOf(described), registersOf(passed)];
  return (
    all.length > 1 && some.length === all.length && some.every((it, index) => it !== all[index] && all.includes(it))
  );
}

function numberOf(register: Term | undefined): number | undefined {
  if (register?.op === "vector") return REGISTER.xmm0 + register.index;
  return register?.op === "register" ? GENERAL_REGISTERS.findIndex((it) => it === register.register) : undefined;
}

/** The pieces of `place` from byte `start` up to `end`. Undefined where one straddles a bound. */
function piecesWithin(place: Place, size: number, start: number, end: number): Piece[] | undefined {
  const found: Piece[] = [];
  let offset = 0;
  for (const piece of place.kind === "pieces" ? place.pieces : [{ size, place }]) {
    const overlap = Math.min(end, offset + piece.size) - Math.max(start, offset);
    offset += piece.size;
    if (overlap <= 0) continue;
    if (overlap < piece.size && piece.place.kind !== "missing") return undefined;
    found.push({ size: overlap, place: piece.place });
  }
  return found;
}

/** What the callers of one function are sure to pass. */
export class Callers {
  /** Others than the compiler can call it, so it has its parameters as the source has them. */
  readonly #isPublic: boolean;
  /** gcc gives a new name to any function whose parameters it changes. LLVM does not. */
  readonly #isUnchanged: boolean;
  /** Within a unit LLVM leaves out what a function does not use, unless the linker may replace that function. */
  readonly #passAll: boolean;

  constructor(
    private readonly module: ObjectFile,
    private readonly copy: FunctionCopy,
    private readonly entry: number,
  ) {
    const symbols = module
      .symbols()
      .startingAt(entry)
      .filter((it) => withoutCopySuffix(it.name) === it.name);
    const isC = copy.unit.language() === "c" || copy.unit.language() === "c++";
    this.#isPublic = isC && symbols.some((it) => !it.local);
    this.#isUnchanged = this.#isPublic || (isC && copy.unit.isByGcc() && symbols.length > 0);
    this.#passAll = this.#isPublic && (copy.unit.isByGcc() || symbols.every((it) => it.weak));
  }

  get keepConvention(): boolean {
    return this.#isUnchanged;
  }

  /** A function that reads a register before writing it can rely on every caller to have set it. */
  readonly #incoming = once(() => liveRegisters(this.module.file, this.copy, this.entry));

  /** Fills the gaps in `described`, a value of `size` bytes, from the registers of `passed` that are sure to be set. */
  completed(described: Place, passed: Place, size: number): Place {
    if (this.#passAll) return passed;
    const pieces: Piece[] = [];
    let start = 0;
    for (const word of passed.kind === "pieces" ? passed.pieces : [{ size, place: passed }]) {
      const register = numberOf(registerOf(word.place));
      const isSet = register !== undefined && this.#incoming().has(register);
      const parts = isSet ? [word] : piecesWithin(described, size, start, start + word.size);
      if (!parts) return described;
      pieces.push(...parts);
      start += word.size;
    }
    return inPieces(pieces);
  }
}
