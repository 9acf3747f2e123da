// Finds a function of the program for a script to call, and refuses one that the C calling convention would not fit.

import { isChar, isWide } from "../../compile/expression/types.js";
import { ARGUMENT_REGISTERS } from "../../model/registers.js";
import { subterms, type Term } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import type { Variable } from "../../model/value.js";
import { termsOfPlace } from "../../compile/expression/places.js";
import { parseLocation } from "../../compile/language/tracepoint.js";
import { hasOwnConvention } from "../../symbols/names/source-name.js";
import type { Program } from "../../symbols/program.js";
import type { Site } from "../../symbols/site.js";
import { ABI } from "../../x86/index.js";
import { errors } from "./errors.js";
import type { Callee, Parameter } from "./protocol.js";

const SCALARS_ONLY = "only numbers and pointers are passed and returned";

function formOf(type: Type): Parameter["form"] | undefined {
  if (type.kind === "float") return type.format === "f32" ? "float" : type.format === "f64" ? "double" : undefined;
  if (type.kind === "pointer") return isChar(linkedType(type.target)) ? "text" : "pointer";
  if (type.kind === "reference") return "pointer";
  return (type.kind === "integer" || type.kind === "enum") && !isWide(type) ? "integer" : undefined;
}

/** A compiler that sees every caller may drop a parameter, and move the later ones up. */
function followsConvention(parameters: readonly Variable[]): boolean {
  let [integers, vectors] = [0, 0];
  return parameters.every(({ type, place }) => {
    const isFloat = type.kind === "float";
    const [name, index] = isFloat ? [undefined, vectors++] : [ARGUMENT_REGISTERS[integers++], -1];
    const isOnStack = isFloat ? index >= ABI.arguments.vectors.length : !name;
    const isExpected = (term: Term): boolean =>
      term.op === "register"
        ? term.register === (isOnStack ? "rsp" : name)
        : term.op !== "vector" || term.index === index;
    return [...subterms(termsOfPlace(place))].every(isExpected);
  });
}

function siteOf(program: Program, name: string): Site {
  const location = parseLocation(name);
  if (location.kind !== "function" || location.returns) throw errors.notCallable(name, "it is not a function's name");
  const isWhole = ({ kind, module, address }: Site): boolean =>
    kind === "call" &&
    !module
      .symbols()
      .startingAt(Number(address))
      .some((symbol) => hasOwnConvention(symbol.name));
  const sites = program.resolve(location).filter(isWhole);
  // As for the dynamic loader, the first module that has it counts.
  const [site, other] = sites.filter(({ module }) => module === sites[0]!.module);
  if (!site) throw errors.notCallable(name, "the compiler has inlined it, or changed its parameters");
  if (other) throw errors.notCallable(name, "several functions have that name", "`tracepin list` shows them");
  if (site.module.isGoAt(site.address)) throw errors.notCallable(name, "Go code runs only on a goroutine");
  return site;
}

export function calleeNamed(
  program: Program,
  name: string,
): Omit<Callee, "result"> & { readonly result: Type | Extract<Callee["result"], string> } {
  const site = siteOf(program, name);
  const scope = site.scope();
  if (scope.debugInfoAdvice || !scope.atCall || scope.language === "other")
    throw errors.notCallable(name, "its types are not known", "--types takes them from a C header");
  const parameters = scope.parameters.map(({ name: own, type }): Parameter => {
    const form = formOf(type);
    if (!form) throw errors.notCallable(name, `it takes a \`${type.name}\``, SCALARS_ONLY);
    const named = type.kind === "enum" ? type.enumerators : undefined;
    return { name: own, form, enumerators: named && new Map(named.map((it) => [it.name, it.value])) };
  });
  if (!followsConvention(scope.parameters)) throw errors.notCallable(name, "the compiler has changed its parameters");
  const address = program.image.live(site.module, site.address);
  const result = site.result?.();
  if (!result || result.type.kind === "void") return { address, parameters, result: "void" };
  const form = formOf(result.type);
  if (!form) throw errors.notCallable(name, `it returns a \`${result.type.name}\``, SCALARS_ONLY);
  if (result.place.kind === "missing") throw errors.notCallable(name, `its result is missing: ${result.place.why}`);
  return { address, parameters, result: form === "float" || form === "double" ? form : result.type };
}
