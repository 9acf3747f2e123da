// What names mean at the entry and the return of a system call.

import { binary, select } from "../../../model/arithmetic.js";
import { cached, once } from "../../../model/memo.js";
import type { GeneralRegister } from "../../../model/registers.js";
import { constant, register, type Term } from "../../../model/term.js";
import type { Type } from "../../../model/type.js";
import type { Scope, Value } from "../../../model/value.js";
import { computed } from "../../expression/places.js";
import { INT, LONG } from "../../expression/types.js";
import { negated, ZERO } from "../../expression/terms.js";
import { asVariables, eventScope, numbered, textValue } from "../event-scope.js";
import { CONSTANT_TYPES, ERROR_NUMBER } from "./constants.js";
import type { Signature } from "./parameters.js";
import { STRUCTURES } from "./structures.js";

/** The kernel leaves these as they were, so they serve at the return too. */
export const PARAMETER_REGISTERS: readonly GeneralRegister[] = ["rdi", "rsi", "rdx", "r10", "r8", "r9"];

const LARGEST_ERROR = 4095;
const RESULT = register("rax");
const HAS_FAILED = binary("lessUnsigned", constant(-LARGEST_ERROR - 1), RESULT);
const RETURNED = select(HAS_FAILED, constant(-1), RESULT);
const ERROR = computed(ERROR_NUMBER, select(HAS_FAILED, negated(RESULT), ZERO));

const constants = once(() => {
  const all = Object.values(CONSTANT_TYPES).flatMap(({ enumerators }) => enumerators);
  return new Map(all.map(({ name, value }) => [name, computed(INT, constant(value))]));
});

export interface CallValues extends Pick<Scope, "parameters" | "given"> {
  readonly defaults: readonly string[];
}

/** Without a signature, `$syscall` is the call's number. */
export function callValues(
  signature: Signature | undefined,
  number: Term,
  words: readonly Term[],
  isReturn: boolean,
): CallValues {
  const raw = (signature?.numbers(words) ?? words).map((word) => computed(LONG, word));
  const given = new Map<string, Value>([
    ["syscall", signature ? textValue(signature.name) : computed(INT, number)],
    ["syscall_number", computed(INT, number)],
    ...numbered(raw),
  ]);
  if (isReturn) given.set("retval", computed(signature?.result ?? LONG, RETURNED)).set("errno", ERROR);
  const parameters = signature?.parameters ? signature.values(words, isReturn ? RESULT : undefined) : asVariables(raw);
  return {
    parameters,
    given,
    defaults: ["$syscall", "$args", ...(isReturn ? ["$retval", "$errno", "$duration"] : [])],
  };
}

export type Names = Pick<Scope, "global" | "type" | "errno">;

/**
 * What names mean at all the sites of one tracepoint, which matches `signatures`. The kernel's names hide the program's,
 * and so do the parameters of every such call: `count` must not mean a global at the calls that lack it.
 */
export function kernelNames(program: Names, signatures: readonly Signature[]): Names {
  const globals = new Map<string, Value | undefined>([
    ...signatures.map(({ name }) => [name, textValue(name)] as const),
    ...signatures.flatMap(({ parameters = [] }) => parameters.map(({ name }) => [name, undefined] as const)),
    ...constants(),
  ]);
  const types = new Map<string, Type | undefined>(Object.values(STRUCTURES).map((type) => [type.name, type]));
  return {
    global: (name) => cached(globals, name, () => program.global(name)),
    type: (name) => cached(types, name, () => program.type(name)),
    errno: once(() => program.errno()),
  };
}

export function callScope(around: Scope, { parameters, given }: CallValues, names: Names): Scope {
  return eventScope(around, { ...names, parameters, given, errno: () => given?.get("errno") ?? names.errno() });
}
