import { binary } from "../../model/arithmetic.js";
import { WORD } from "../../model/record-layout.js";
import { constant, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { OPTIMIZED_OUT, type Place } from "../../model/value.js";
import { OP } from "../dwarf/constants.js";
import type { Expression } from "../dwarf/operations.js";
import { WHY } from "../errors.js";
import { placedLeaves } from "../go/calling-convention.js";
import { absent, bytesOf, inBytes, inMemory, inPieces, inRegister, inWord, lowBits, shifted } from "./places.js";
import { compute, type Surroundings } from "./stack-machine.js";

/** `size` bits of a value, from bit `start` on, which are found at bit `skip` of `place`. */
interface Piece {
  readonly start: number;
  readonly size: number;
  readonly skip: number;
  readonly place: Place;
}

function simplePlace({ operations, unit }: Expression, size: number, site: Surroundings): Place {
  const last = operations.at(-1);
  if (!last) return absent(OPTIMIZED_OUT);
  if (last.code === OP.gnuUninit) return simplePlace({ operations: operations.slice(0, -1), unit }, size, site);
  if (last.code === OP.regx && operations.length === 1) return inRegister(last.number, size);
  if (last.code === OP.implicitValue && last.bytes) return inBytes(last.bytes, size);
  if (last.code === OP.implicitPointer) {
    const die = unit?.findDie(last.number);
    const target = die ? site.placeOf(die) : absent(OPTIMIZED_OUT);
    return target.kind === "missing" ? target : { kind: "implicitPointer", target, offset: Number(last.value) };
  }
  if (last.code !== OP.stackValue) return inMemory(compute({ operations, unit }, site).term);
  const { term, wide } = compute({ operations: operations.slice(0, -1), unit }, site);
  if (wide) return wide;
  if (size <= WORD) return inWord(term);
  return inPieces([
    { size: WORD, place: inWord(term) },
    { size: size - WORD, place: absent(term.op === "missing" ? term.why : WHY.wideArithmetic) },
  ]);
}

function readPieces({ operations, unit }: Expression, site: Surroundings): Piece[] {
  const pieces: Piece[] = [];
  let [from, start] = [0, 0];
  operations.forEach(({ code, number, value }, index) => {
    if (code !== OP.piece && code !== OP.bitPiece) return;
    const [size, skip] = code === OP.piece ? [8 * number, 0] : [number, Number(value)];
    const place = simplePlace({ operations: operations.slice(from, index), unit }, Math.ceil((skip + size) / 8), site);
    pieces.push({ start, size, skip, place });
    [from, start] = [index + 1, start + size];
  });
  return pieces;
}

function holdsData(type: Type, from: number, to: number): boolean {
  if (type.kind !== "struct") return from < 8 * type.size && to > 0;
  return type.members.some(({ type: inner, offset, bits }) => {
    const start = 8 * offset + (bits?.shift ?? 0);
    return bits ? from < start + bits.size && to > start : holdsData(inner, from - start, to - start);
  });
}

/** The byte at bit `start`, from pieces that do not end on its bounds. Padding that nothing describes reads as zero. */
function assembleByte(pieces: readonly Piece[], start: number, type: Type): Term {
  let byte = constant(0);
  for (const piece of pieces) {
    const [from, to] = [Math.max(start, piece.start), Math.min(start + 8, piece.start + piece.size)];
    if (from >= to || (piece.place.kind === "missing" && !holdsData(type, from, to))) continue;
    const source = piece.skip + from - piece.start;
    const bytes = bytesOf(piece.place, Math.floor(source / 8), Math.ceil(((source % 8) + to - from) / 8));
    const bits = shifted(lowBits(shifted(bytes, -(source % 8)), to - from), from - start);
    byte = byte.op === "constant" && byte.value === 0n ? bits : binary("or", byte, bits);
  }
  return byte;
}

/** Bit pieces are for small things. A larger one is taken to be lost, and not spelled out byte by byte. */
const LONGEST_BIT_PIECE = 8 * 64;

function joinPieces(described: readonly Piece[], type: Type): Place {
  const end = described.reduce((sum, it) => sum + it.size, 0);
  const rest = { start: end, size: 8 * type.size - end, skip: 0, place: absent(OPTIMIZED_OUT) };
  const pieces = rest.size > 0 ? [...described, rest] : described;
  const parts: { size: number; place: Place }[] = [];
  let done = 0;
  const add = (size: number, place: Place): void => {
    parts.push({ size, place });
    done += 8 * size;
  };
  for (const { start, size, skip, place } of pieces) {
    const whole = Math.floor((start + size - done) / 8);
    if (whole > 0 && (place.kind === "missing" || (start === done && skip === 0))) add(whole, place);
    else if (size > LONGEST_BIT_PIECE) add(whole, absent(OPTIMIZED_OUT));
    else if (whole > 0 && start === done && skip % 8 === 0 && whole <= WORD) {
      add(whole, inWord(bytesOf(place, skip / 8, whole)));
    }
    while (done < start + size) add(1, inWord(assembleByte(pieces, done, type)));
  }
  return inPieces(parts);
}

/** Where a location description puts a value of `type`. */
export function describedPlace(expression: Expression, type: Type, site: Surroundings): Place {
  const pieces = readPieces(expression, site);
  const place = pieces.length === 0 ? simplePlace(expression, type.size, site) : joinPieces(pieces, type);
  const isWhole =
    (place.kind === "memory" && pieces.length === 0) || pieces.reduce((sum, it) => sum + it.size, 0) === 8 * type.size;
  if (isWhole || expression.unit?.language() !== "go") return place;
  return placedLeaves(type, pieces.length > 0 ? pieces.map((it) => it.place) : [place]);
}
