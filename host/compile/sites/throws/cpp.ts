// C++ exceptions, as libstdc++ and libc++abi raise them by the Itanium ABI.

import { binary, select } from "../../../model/arithmetic.js";
import { WORD } from "../../../model/record-layout.js";
import { constant, load, ONE, plus, register, type Term, type Text } from "../../../model/term.js";
import { calleeNames, codeOf } from "../../../symbols/module-code.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import type { Program } from "../../../symbols/program.js";
import type { Site } from "../../../symbols/site.js";
import { destinationOf } from "../../../x86/index.js";
import { UNBOUNDED } from "../../expression/compare.js";
import { computed } from "../../expression/places.js";
import { both, provided, shiftedRight } from "../../expression/terms.js";
import { BYTE_BITS } from "../../expression/types.js";
import { WHY } from "../errors.js";
import { bareSite } from "../symbols.js";
import { anyOf, isText, TEXT_POINTER, type Thrown, throwSite, TypePattern } from "./site.js";

const THROW = "__cxa_throw";
/** `throw;`, and what each library has for `std::rethrow_exception`. They end by calling the unwinder. */
const RETHROWS = [
  "__cxa_rethrow",
  "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE",
  "__cxa_rethrow_primary_exception",
];
const RAISES = ["_Unwind_RaiseException", "_Unwind_Resume_or_Rethrow"];

/** Offsets from the `_Unwind_Exception`, which lies between the library's header and the object. */
const HEADER = { object: 32, type: -80, gnuPrimary: -80, llvmPrimary: -88 } as const;
/** The first word of an `_Unwind_Exception` spells these. Its lowest byte is 1 where it only refers to another. */
const VENDORS = { gnu: "GNUCC++", llvm: "CLNGC++" } as const;
const TYPE_INFO_NAME = WORD;

const STRINGS = {
  /** Each of these begins with the pointer to its text. */
  pointers: ["PKc", "Pc", "Ss", "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"],
  llvm: "NSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEE",
};
/** libc++ sets the lowest bit of a string whose text is elsewhere. */
const LLVM_STRING = { shortText: 1, longText: 2 * WORD } as const;

const textAt = (address: Term): Text => ({ kind: "memory", address, length: UNBOUNDED, terminated: true });

function messageOf(object: Term, type: Term, mangled: Text): Term {
  const isLong = binary("and", load(object, 1), ONE);
  const llvmText = select(isLong, load(plus(object, LLVM_STRING.longText)), plus(object, LLVM_STRING.shortText));
  const message: Term = { op: "exceptionMessage", object, typeInfo: type };
  const ofClass = select(isText(mangled, STRINGS.llvm), llvmText, provided(message, message, WHY.noMessage));
  return select(anyOf(STRINGS.pointers.map((name) => isText(mangled, name))), load(object), ofClass);
}

/** As the demangler spells it. */
function respelled(glob: string): string {
  if (glob === "std::string") return "std::basic_string<char, *>";
  return glob.replace(/^const (.+?) ?\*$/, "$1 const*").replace(/ \*$/, "*");
}

function thrown(object: Term, type: Term, pattern: TypePattern): Thrown {
  const mangled = load(plus(type, TYPE_INFO_NAME));
  const name: Term = { op: "demangled", name: mangled };
  return {
    type: computed(TEXT_POINTER, name),
    what: computed(TEXT_POINTER, messageOf(object, type, textAt(mangled))),
    when: pattern.test(textAt(name), respelled),
  };
}

/** Where the unwinder is called. What ends a cancelled thread is rethrown too, and is no exception of C++. */
function rethrown(pattern: TypePattern): Thrown {
  const header = register("rdi");
  const isBy = (vendor: string): Term =>
    binary(
      "equal",
      shiftedRight(load(header), BYTE_BITS),
      constant(BigInt(`0x${Buffer.from(vendor).toString("hex")}`)),
    );
  const primary = select(
    isBy(VENDORS.gnu),
    load(plus(header, HEADER.gnuPrimary)),
    load(plus(header, HEADER.llvmPrimary)),
  );
  const object = select(load(header, 1), primary, plus(header, HEADER.object));
  const found = thrown(object, load(plus(object, HEADER.type - HEADER.object)), pattern);
  return { ...found, isRethrown: true, when: both(anyOf(Object.values(VENDORS).map(isBy)), found.when) };
}

/** A sanitizer's functions of these names pass each exception on to the real ones. */
function entriesOf(module: ObjectFile, names: readonly string[]): number[] {
  const symbols = module.symbols();
  const starts = new Set(symbols.code.filter(({ name }) => names.includes(name)).map(({ start }) => start));
  const isInterceptor = (start: number): boolean =>
    symbols.startingAt(start).some(({ name }) => name.startsWith("__interceptor_"));
  return [...starts].filter((start) => !isInterceptor(start));
}

function raisesIn(module: ObjectFile, entry: number): number[] {
  const code = codeOf(module);
  const calls = code.functionAt(entry)?.instructions.filter(({ flow }) => flow === "call") ?? [];
  return calls.flatMap((call) => {
    const callee = call.target === undefined ? destinationOf(code, call) : { target: call.target };
    return calleeNames(module, callee).some((name) => RAISES.includes(name)) ? [call.address] : [];
  });
}

export function exceptionSites(program: Program, module: ObjectFile, glob: string): Site[] {
  if (module.exported(THROW) === undefined && !module.mayHaveSymbol(THROW)) return [];
  const pattern = new TypePattern(glob, "::");
  const sitesAt = (addresses: readonly number[], what: Thrown): Site[] =>
    addresses.map((address) => throwSite(bareSite(program, module, address), what));
  const raises = entriesOf(module, RETHROWS).flatMap((entry) => raisesIn(module, entry));
  return [
    ...sitesAt(entriesOf(module, [THROW]), thrown(register("rdi"), register("rsi"), pattern)),
    ...sitesAt(raises, rethrown(pattern)),
  ];
}
