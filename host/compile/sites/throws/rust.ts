// Rust's panics. `rust_panic` is given a `dyn PanicPayload` once the hook has run, whether the panic unwinds or aborts.

import { binary } from "../../../model/arithmetic.js";
import { WORD } from "../../../model/record-layout.js";
import { constant, load, plus, register, type Term } from "../../../model/term.js";
import type { Value } from "../../../model/value.js";
import type { ElfSymbol } from "../../../symbols/elf/symbols.js";
import { demangle, isColdPiece, withoutCopySuffix } from "../../../symbols/names/source-name.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import type { Program } from "../../../symbols/program.js";
import type { Site } from "../../../symbols/site.js";
import { both, isZero, provided } from "../../expression/terms.js";
import { WHY } from "../errors.js";
import { textValue } from "../event-scope.js";
import { bareSite } from "../symbols.js";
import { anyOf, countedText, throwSite, TypePattern, unknownText } from "./site.js";

const PANIC = "rust_panic";
const TAKE_BOX = "take_box";
const [STR, STRING] = ["&str", "alloc::string::String"];

const [PAYLOAD, VIRTUAL_TABLE] = [register("rdi"), register("rsi")];
/** `take_box` is the first method, or the second since payloads have `Display`. */
const TAKE_BOX_SLOTS = [3, 4];
/** Above any message's capacity, and below the mark of `None`. */
const LARGEST_CAPACITY = constant(2 ** 31);

const wordOf = (address: Term, index: number): Term => load(plus(address, index * WORD));

/** Rust does not fix the order of a String's words, so it is checked by what they hold. */
function formattedMessage(): Value {
  const [capacity, pointer, length] = [wordOf(PAYLOAD, 0), wordOf(PAYLOAD, 1), wordOf(PAYLOAD, 2)];
  const below = (a: Term, b: Term): Term => binary("lessUnsigned", a, b);
  const isSound = [below(capacity, LARGEST_CAPACITY), below(capacity, pointer), isZero(below(capacity, length))];
  return countedText(pointer, provided(isSound.reduce(both), length, WHY.unformattedPanic));
}

function messageOf(type: string | undefined): Value {
  if (type === STR) return countedText(wordOf(PAYLOAD, 0), wordOf(PAYLOAD, 1));
  return type === STRING ? formattedMessage() : unknownText(WHY.noMessage);
}

/** The type that `catch_unwind` would be given. The older mangling leaves it to debug information. */
function payloadType(module: ObjectFile, { name, start }: ElfSymbol): string | undefined {
  const method = demangle(name);
  if (method.includes("::StaticStrPayload ")) return STR;
  if (method.includes("::FormatStringPayload ")) return STRING;
  const argument = /::begin_panic::Payload<(.+)> as /.exec(method)?.[1];
  if (argument !== "A") return argument;
  return /^take_box<(.+)>$/.exec(module.debugInfo()?.functionAt(start)?.source.ownName ?? "")?.[1];
}

export function rustPanicSites(program: Program, module: ObjectFile, glob: string): Site[] {
  if (!module.mayHaveSymbol(PANIC)) return [];
  const named = (fragment: string): ElfSymbol[] =>
    module.symbols().code.filter(({ name }) => name.includes(fragment) && !isColdPiece(name));
  const entry = named(PANIC).find(({ name }) =>
    /^(__rustc(\[\w+\])?::)?rust_panic$/.test(demangle(withoutCopySuffix(name))),
  );
  if (!entry) return [];
  const at = bareSite(program, module, entry.start);
  const pattern = new TypePattern(glob, "::");
  const isMethod = ({ start }: ElfSymbol): Term =>
    anyOf(TAKE_BOX_SLOTS.map((slot) => binary("equal", wordOf(VIRTUAL_TABLE, slot), module.addressTerm(start))));
  const methods = [...new Map(named(TAKE_BOX).map((it) => [it.start, it])).values()];
  const kinds = methods.flatMap((method) => {
    const [type, isRethrown] = [payloadType(module, method), method.name.includes("RewrapBox")];
    return type !== undefined || isRethrown ? [{ type, isRethrown, when: isMethod(method) }] : [];
  });
  const other = { type: undefined, isRethrown: false, when: isZero(anyOf(kinds.map(({ when }) => when))) };
  return [...kinds, other]
    .filter(({ type }) => (type === undefined ? pattern.matchesAll : pattern.matches(type)))
    .map(({ type, ...kind }) => {
      const name = type === undefined ? unknownText(WHY.unnamedPayload) : textValue(type);
      return throwSite(at, { ...kind, type: name, what: messageOf(type) });
    });
}
