// The parameters and the result of a function that only `--types` describes. They are where the ABI puts them.

import { register, type Term } from "../../model/term.js";
import { absent, type Value, type Variable } from "../../model/value.js";
import { WHY } from "../errors.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import type { Prototype } from "../type-files/type-files.js";
import { argumentPlaces, resultPlace } from "./calling-convention.js";

/** Only a function that other files may call is sure to keep to the ABI. */
export function prototypeAt(image: Image, module: ObjectFile, address: number): Prototype | undefined {
  const { typeFiles } = image;
  for (const { name, local, kind } of module.symbols().startingAt(address)) {
    const prototype = local || kind !== "function" ? undefined : typeFiles.prototypeOf(name);
    if (prototype) return prototype;
  }
  return undefined;
}

/** At the function's first instruction. A parameter without a name is called by its position. */
export function declaredParameters({ language, result, parameters }: Prototype, frameAddress: Term): Variable[] {
  const signature = { language, result, parameters: parameters.map(({ type }) => type) };
  const places = argumentPlaces(signature, frameAddress, (it) => it);
  return parameters.map(({ name, type }, index) => ({
    name: name ?? `arg${index}`,
    type,
    place: places[index] ?? absent(WHY.unknownArgumentPlace),
  }));
}

export function declaredResult({ language, result: type }: Prototype): Value {
  if (type.kind === "void") return { type, place: absent(WHY.noResult) };
  return { type, place: resultPlace(type, language, register("rax")) ?? absent(WHY.unknownResultPlace) };
}
