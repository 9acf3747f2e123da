import { cached } from "../../model/memo.js";
import { atEntry, register, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import type { Place, SourceLanguage, Value } from "../../model/value.js";
import { ABI, liveRegisters, REGISTER } from "../../x86/index.js";
import { AT, CC } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { WHY } from "../errors.js";
import { isMangled } from "../names/demangle.js";
import type { ObjectFile } from "../object-file.js";
import { resultPlace } from "./calling-convention.js";
import { isOptimized } from "./optimization.js";
import { absent } from "./places.js";
import { scalarResult } from "./rust-results.js";

const CALL = { opcode: 0xe8, size: 5, displacement: 1 };
const MOST_CALLERS_ASKED = 16;

const returnAddresses = new WeakMap<ObjectFile, Map<number, number[]>>();

/** By callee. Bytes that only look like a call seldom name a function's start. */
function findReturnAddresses(module: ObjectFile): Map<number, number[]> {
  const found = new Map(module.code().functions.map(({ start }): [number, number[]] => [Number(start), []]));
  for (const segment of module.code().segments.filter((it) => it.executable)) {
    const bytes = Buffer.from(segment.bytes.buffer, segment.bytes.byteOffset, segment.bytes.length);
    for (let at = -1; (at = bytes.indexOf(CALL.opcode, at + 1)) >= 0 && at + CALL.size <= bytes.length;) {
      const after = Number(segment.address) + at + CALL.size;
      found.get(after + bytes.readInt32LE(at + CALL.displacement))?.push(after);
    }
  }
  return found;
}

/** For each of some callers, the registers that it is seen to read after the call. */
function usesOfResult(module: ObjectFile, entry: number): Set<number>[] {
  const callers = cached(returnAddresses, module, () => findReturnAddresses(module)).get(entry) ?? [];
  return callers.slice(0, MOST_CALLERS_ASKED).flatMap((after) => {
    const caller = module.debugInfo()?.functionAt(after);
    return caller ? [liveRegisters(module.file, caller, after)] : [];
  });
}

/** An optimiser may drop a result that no caller uses, and still describe it. */
function mayBeDropped(module: ObjectFile, copy: FunctionCopy, entry: number): boolean {
  const isReshaped = module
    .symbols()
    .startingAt(entry)
    .some(({ name }) => /\.isra\b/.test(name));
  if (!isReshaped && copy.die.number(AT.callingConvention) !== CC.nocall) return false;
  return !usesOfResult(module, entry).some((used) =>
    [...ABI.results.integers, REGISTER.xmm0].some((it) => used.has(it)),
  );
}

/** Of a private function, the optimiser may drop one scalar and move the other, unless some caller uses both. */
function rustResultPlace(module: ObjectFile, copy: FunctionCopy, type: Type): Place | undefined {
  const entry = copy.entry?.address ?? 0;
  const symbols = module.symbols().startingAt(entry);
  // One that keeps its own name is meant to be called from C.
  const found = symbols.every(({ name }) => isMangled(name)) ? scalarResult(type) : undefined;
  if (!found || symbols.some(({ local }) => !local) || !isOptimized(module, copy.unit)) return found?.place;
  return usesOfResult(module, entry).some((used) => found.registers.every((it) => used.has(it)))
    ? found.place
    : undefined;
}

/** The callee hands back the pointer that it was given, unless LLVM sees every caller and leaves that out. */
function resultPointer(module: ObjectFile, copy: FunctionCopy, isEntry: boolean): Term {
  const symbols = module.symbols().startingAt(copy.entry?.address ?? 0);
  if (copy.unit.isByGcc() || symbols.some(({ local }) => !local)) return register("rax");
  return atEntry(isEntry ? register("rdi") : atEntry(register("rdi")));
}

/** Of an out-of-line function, as it is at a `ret`. `isEntry` says that calls open at its first instruction. */
export function resultOf(module: ObjectFile, copy: FunctionCopy, language: SourceLanguage, isEntry: boolean): Value {
  const type = module.types().typeOf(copy.die.type);
  if (type.kind === "void") return { type, place: absent(WHY.noResult) };
  if (mayBeDropped(module, copy, copy.entry?.address ?? 0)) return { type, place: absent(WHY.resultRemoved) };
  const place =
    resultPlace(type, language, resultPointer(module, copy, isEntry)) ??
    (language === "rust" ? rustResultPlace(module, copy, type) : undefined);
  return { type, place: place ?? absent(WHY.unknownResultPlace) };
}
