// `$argN` reads a register or a stack slot by the ABI, which an optimiser need not keep to where it sees every call.

import { WORD } from "../../model/record-layout.js";
import { ARGUMENT_REGISTERS } from "../../model/registers.js";
import { missing, splitOffset, type Term } from "../../model/term.js";
import { absent, inWord, OPTIMIZED_OUT, type Place, type Value } from "../../model/value.js";
import { REGISTER } from "../../x86/index.js";
import { WHY } from "../errors.js";
import { hasOwnConvention } from "../names/source-name.js";
import { type Call, LONG, passedPlaces, piecesWithin } from "./parameters.js";
import { bytesOf, registerWord } from "./places.js";
import { isOptimized } from "./result.js";

/** The number of the `$argN` that reads this word at a function's first instruction. */
function argumentNumber(word: Term): number | undefined {
  if (word.op === "register") return ARGUMENT_REGISTERS.findIndex((it) => it === word.register);
  const { base, offset } = splitOffset(word.op === "load" ? word.address : word);
  // The return address comes first.
  return base === registerWord(REGISTER.rsp) ? ARGUMENT_REGISTERS.length + Number(offset) / WORD - 1 : undefined;
}

/** At a function's entry: each `$argN` that is elsewhere than the ABI says, or nowhere. `values` are the parameters. */
export function movedArguments(call: Call, values: readonly Value[]): Map<string, Value> | undefined {
  const { module, copy, frame, point } = call;
  if (copy.unit.language() === "rust") return undefined;
  const isClone = module
    .symbols()
    .startingAt(point.address)
    .some((it) => hasOwnConvention(it.name));
  if (!isClone && (copy.unit.isByGcc() || !isOptimized(module, copy.unit))) return undefined;
  const moved = new Map<string, Value>();
  const types = values.map((it) => it.type);
  passedPlaces(call, types, frame.address(), true).forEach((passed, index) => {
    const { type, place } = values[index]!;
    const isAddress = passed.kind === "memory" && passed.address.op === "register";
    if (passed.kind === "memory" && place.kind === "memory" && !isClone) return;
    for (let offset = 0; offset < (isAddress ? WORD : Math.min(type.size, LARGEST_RENUMBERED)); offset += WORD) {
      const wordOf = (it: Place): Term => {
        if (isAddress) return it.kind === "memory" ? it.address : missing(OPTIMIZED_OUT);
        return wordAt(it, offset, Math.min(WORD, type.size - offset));
      };
      const [number, word] = [argumentNumber(wordOf(passed)), wordOf(place)];
      if (number === undefined || word === wordOf(passed)) continue;
      moved.set(`arg${number}`, {
        type: LONG,
        place: word.op === "missing" ? absent(WHY.argumentRemoved) : inWord(word),
      });
    }
  });
  return moved.size > 0 ? moved : undefined;
}

/** In bytes: no `$argN` reaches further into one argument. */
const LARGEST_RENUMBERED = 64 * WORD;

/** As `bytesOf`, but a register is given whole. */
function wordAt(place: Place, offset: number, size: number): Term {
  if (place.kind === "word" && offset === 0) return place.term;
  const [piece] = place.kind === "pieces" ? (piecesWithin(place, 0, offset, offset + size) ?? []) : [];
  return piece?.size === size && piece.place.kind === "word" ? piece.place.term : bytesOf(place, offset, size);
}
