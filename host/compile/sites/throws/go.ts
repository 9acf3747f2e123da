// Go's panics, those of the runtime among them. All pass through `runtime.gopanic`, whose argument is an `any`.

import { binary, select, unary } from "../../../model/arithmetic.js";
import { WORD } from "../../../model/record-layout.js";
import { constant, load, ONE, plus, register, type Term, type Text, ZERO } from "../../../model/term.js";
import { inMemory, type Value } from "../../../model/value.js";
import { DATA, readStaticSymbols } from "../../../symbols/elf/symbols.js";
import { moduleDataOf } from "../../../symbols/go/module-data.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import type { Program } from "../../../symbols/program.js";
import type { Site } from "../../../symbols/site.js";
import { both, isZero, provided, shiftedLeft, shiftedRight } from "../../expression/terms.js";
import { LONG } from "../../expression/types.js";
import { WHY } from "../errors.js";
import { textValue } from "../event-scope.js";
import { anyOf, countedText, isText, type Thrown, throwSite, TypePattern, unknownText } from "./site.js";

const [TYPE, VALUE] = [register("rax"), register("rbx")];

/** In `abi.Type`. The name of `T` is stored as `*T`, and `extraStar` is the flag that says so. */
const ABI_TYPE = { flags: 20, name: 40, extraStarBit: 1 } as const;
/** A name is a byte of flags, its length as a varint, and its bytes. */
const VARINT = { bits: 7, mask: 0x7f } as const;

/** Each of these leads to a string, or to a struct that begins with its message. */
// prettier-ignore
const WITH_MESSAGE = [
  "string", "*errors.errorString", "*fmt.wrapError", "*fmt.wrapErrors", "runtime.errorString", "runtime.plainError",
  "runtime.errorAddressString",
];

const BOUNDS_ERROR = { type: "runtime.boundsError", x: 0, y: WORD, code: 2 * WORD + 1, conversionCode: 8 } as const;

/** The address from which the offsets of names count. */
function typesStart(module: ObjectFile): number | undefined {
  const symbol = readStaticSymbols(module.file, DATA).find(({ name }) => name === "runtime.types");
  return symbol?.start ?? moduleDataOf(module).types;
}

/** A type that `reflect` has made, or a plugin's, counts its name from elsewhere, and is not the module's own. */
type TypeName = Extract<Text, { kind: "memory" }> & { readonly isOwn: Term };

function typeName(module: ObjectFile, types: number): TypeName {
  const start = module.addressTerm(types);
  const isOwn = binary("lessUnsigned", binary("subtract", TYPE, start), constant(module.span.end - types));
  const name = binary("add", start, unary("signExtend32", load(plus(TYPE, ABI_TYPE.name), 4)));
  const [first, second] = [load(plus(name, 1), 1), load(plus(name, 2), 1)];
  const isLong = shiftedRight(first, VARINT.bits);
  const length = binary(
    "add",
    binary("and", first, constant(VARINT.mask)),
    select(isLong, shiftedLeft(second, VARINT.bits), ZERO),
  );
  const star = binary("and", shiftedRight(load(plus(TYPE, ABI_TYPE.flags), 1), ABI_TYPE.extraStarBit), ONE);
  const address = binary("add", plus(name, 2), binary("add", isLong, star));
  return {
    isOwn,
    kind: "memory",
    address: provided(isOwn, address, WHY.foreignGoType),
    length: provided(isOwn, binary("subtract", length, star), WHY.foreignGoType),
    terminated: false,
  };
}

/** These errors have no text until they are printed, so the numbers in it get names of their own. */
function boundsErrors(): Pick<Thrown, "what" | "details" | "when">[] {
  const code = load(plus(VALUE, BOUNDS_ERROR.code), 1);
  const number = (offset: number): Value => ({ type: LONG, place: inMemory(plus(VALUE, offset)) });
  const details = { index: number(BOUNDS_ERROR.x), bound: number(BOUNDS_ERROR.y) };
  const isSlicing = binary("lessUnsigned", plus(code, -1), constant(BOUNDS_ERROR.conversionCode - 1));
  return [
    { what: textValue("index out of range"), details, when: isZero(code) },
    { what: textValue("slice bounds out of range"), details, when: isSlicing },
  ];
}

function panicsOf({ isOwn, ...name }: TypeName, pattern: TypePattern): Thrown[] {
  const type = countedText(name.address, name.length);
  // A test fails where the name cannot be read, so the one for every other panic must not need the name.
  const isNamed = (names: readonly string[]): Term => both(isOwn, anyOf(names.map((it) => isText(name, it))));
  const hasMessage = isNamed(WITH_MESSAGE);
  const [address, length] = [load(VALUE), load(plus(VALUE, WORD))].map((it) => provided(hasMessage, it, WHY.noMessage));
  const isBounds = isNamed([BOUNDS_ERROR.type]);
  const bounds = boundsErrors().map((error) => ({ ...error, type, when: both(isBounds, error.when) }));
  const when = both(pattern.test(name), isZero(anyOf(bounds.map((error) => error.when))));
  return [{ type, what: countedText(address!, length!), when }, ...(pattern.matches(BOUNDS_ERROR.type) ? bounds : [])];
}

export function goPanicSites(program: Program, module: ObjectFile, glob: string): Site[] {
  if (!module.isGo) return [];
  const pattern = new TypePattern(glob, ".");
  return program.resolve({ kind: "function", name: "runtime.gopanic" }, [module]).flatMap((at) => {
    const types = typesStart(module);
    if (types !== undefined) return panicsOf(typeName(module, types), pattern).map((it) => throwSite(at, it));
    const unknown = unknownText(WHY.noGoTypes);
    return pattern.matchesAll ? [throwSite(at, { type: unknown, what: unknown, when: ONE })] : [];
  });
}
