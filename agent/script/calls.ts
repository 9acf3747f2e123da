// Calls a function of the program, with arguments that suit its types.

import type { Callee, Parameter } from "../../host/agent/script/protocol.js";
import { WORD_BITS } from "../../host/compile/expression/types.js";
import { hex } from "../../host/model/address.js";
import { onceEach } from "../../host/model/memo.js";
import type { Value } from "./api.js";
import { type Hold, LiveObject, readerOf } from "./live-values.js";
import { forgetMemory } from "./memory.js";
import { PLAIN_CALL } from "./runtime.js";

const ADDRESS = /^0x[\da-f]{1,16}$/;
const EXPECTED = {
  integer: "a whole number",
  pointer: "a pointer",
  text: "a string",
  float: "a number",
  double: "a number",
};

const wordOf = (value: bigint | number | boolean): NativePointer => ptr(hex(BigInt.asUintN(WORD_BITS, BigInt(value))));

/** Undefined where it does not suit the parameter. Integers are passed as whole words, which serves for every size. */
function argumentFor({ form, enumerators }: Parameter, given: unknown): NativePointer | number | undefined {
  if (form === "float" || form === "double") return typeof given === "number" ? given : undefined;
  if (typeof given === "bigint" || Number.isInteger(given)) return wordOf(given as bigint | number);
  if (form === "integer") {
    const value = typeof given === "boolean" ? given : enumerators?.get(given as string);
    return value === undefined ? undefined : wordOf(value);
  }
  if (given === null) return NULL;
  if (given instanceof NativePointer) return given;
  if (typeof given === "string" && form === "text") return Memory.allocUtf8String(given);
  const address: unknown = given instanceof LiveObject ? (given as Value).$address : given;
  return typeof address === "string" && ADDRESS.test(address) ? ptr(address) : undefined;
}

const nativeOf = onceEach(({ address, parameters, result }: Callee) => {
  const types = parameters.map(({ form }) => (form === "float" || form === "double" ? form : "pointer"));
  const native = new NativeFunction(
    ptr(hex(address)),
    typeof result === "string" ? result : "pointer",
    types,
    PLAIN_CALL,
  );
  return native as (...given: unknown[]) => unknown;
});

export function invoke(name: string, callee: Callee, given: readonly unknown[], hold: Hold): Value {
  const { parameters, result } = callee;
  if (given.length !== parameters.length)
    throw new TypeError(
      `\`${name}\` takes (${parameters.map((it) => it.name).join(", ")}), not ${given.length} arguments`,
    );
  const passed = parameters.map((parameter, index) => {
    const argument = argumentFor(parameter, given[index]);
    if (argument !== undefined) return argument;
    throw new TypeError(`\`${parameter.name}\` of \`${name}\` must be ${EXPECTED[parameter.form]}`);
  });
  hold.check();
  const returned = nativeOf(callee)(...passed);
  forgetMemory();
  return typeof result === "string" ? returned : readerOf(result)([BigInt(String(returned))], hold);
}
