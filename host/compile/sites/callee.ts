// What is known of a library function's parameters and result, for a site in its caller.

import { substituted } from "../../model/arithmetic.js";
import { once } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { ARGUMENT_REGISTERS } from "../../model/registers.js";
import { plus, register, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inMemory, type Place, type Value, type Variable } from "../../model/value.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { targetOfSlot } from "../../symbols/process/linking.js";
import type { Program } from "../../symbols/program.js";
import { addressSite } from "../../symbols/resolve/addresses.js";
import { declaredParameters, declaredResult } from "../../symbols/scope/prototypes.js";
import type { Site } from "../../symbols/site.js";
import { computed } from "../expression/places.js";
import { LONG } from "../expression/types.js";
import { asVariables } from "./event-scope.js";
import type { Import } from "./imports.js";
import { readSignatures, type Signature } from "./kernel/parameters.js";

const NUMBERED_ON_STACK = 10;
const IN_REGISTERS = ARGUMENT_REGISTERS.map(register);

/** `$arg0` and on, at a function's first instruction. */
export const NUMBERED_ARGUMENTS: readonly Value[] = [
  ...IN_REGISTERS.map((word) => computed(LONG, word)),
  ...Array.from({ length: NUMBERED_ON_STACK }, (_, index) => ({
    type: LONG,
    place: inMemory(plus(register("rsp"), (1 + index) * WORD)),
  })),
];

export interface Callee {
  /** As at its first instruction. */
  readonly parameters: readonly Variable[];
  /** As where it returns. */
  readonly result: Value;
  type(name: string): Type | undefined;
}

function entryOf(program: Program, module: ObjectFile, slot: number): Site | undefined {
  const target = targetOfSlot(program.image, module, slot);
  return target && addressSite(program.image, target.module, target.address);
}

export function calleeOf(program: Program, module: ObjectFile, { symbol, slot }: Import): Callee {
  const entry = entryOf(program, module, slot);
  const scope = entry?.scope();
  // An assembler describes every function as taking nothing.
  if (entry && scope?.atCall && scope.language !== "other") {
    const result = entry.result?.() ?? computed(LONG, register("rax"));
    return { parameters: scope.parameters, result, type: (name) => scope.type(name) };
  }
  // The name that is imported may not be that of the code, as with an IFUNC.
  const declared = program.image.typeFiles.prototypeOf(symbol.name);
  if (declared) {
    const parameters = declaredParameters(declared, plus(register("rsp"), WORD));
    return { parameters, result: declaredResult(declared), type: () => undefined };
  }
  const prototype = prototypeOf(symbol.name);
  return {
    parameters: prototype?.values(IN_REGISTERS) ?? asVariables(NUMBERED_ARGUMENTS.slice(0, IN_REGISTERS.length)),
    result: computed(prototype?.result ?? LONG, register("rax")),
    type: () => undefined,
  };
}

const beforePush = (term: Term): Term =>
  substituted(term, (part) => (part.op === "register" && part.register === "rsp" ? plus(part, -WORD) : undefined));

/** An argument at the `call` instruction, which has yet to push the return address. */
export function beforeCall<T extends Value>(value: T): T {
  const { place } = value;
  const moved: Place = place.kind === "memory" ? inMemory(beforePush(place.address)) : place;
  return { ...value, place: moved };
}

// The C library's string functions are written in assembly, so no debug information names their parameters.

const PROTOTYPES = `
  strlen(s:text):size strnlen(s:text maxlen:size):size strcmp(s1:text s2:text):int strncmp(s1:text s2:text n:size):int
  strcasecmp(s1:text s2:text):int strncasecmp(s1:text s2:text n:size):int strchr(s:text c)* strchrnul(s:text c)* strrchr(s:text c)*
  index(s:text c)* rindex(s:text c)* strstr(haystack:text needle:text)* strspn(s:text accept:text):size strcspn(s:text reject:text):size
  strpbrk(s:text accept:text)* strcpy(*dest src:text)* stpcpy(*dest src:text)* strncpy(*dest src:text n:size)*
  stpncpy(*dest src:text n:size)* strcat(dest:text src:text)* strncat(dest:text src:text n:size)* memcpy(*dest *src n:size)*
  mempcpy(*dest *src n:size)* memmove(*dest *src n:size)* memset(*s c n:size)* memcmp(*s1 *s2 n:size):int bcmp(*s1 *s2 n:size):int
  memchr(*s c n:size)* memrchr(*s c n:size)* rawmemchr(*s c)*
`;

const byName = once(() => new Map(Array.from(readSignatures(PROTOTYPES).values(), (it) => [it.name, it])));

function prototypeOf(name: string): Signature | undefined {
  return byName().get(name);
}
