// `xlate`, and inlines that take parameters. Both stand for an expression in which some names are bound to values.

import { linkedType, type Type } from "../../model/type.js";
import { inMemory } from "../../model/value.js";
import { memberTarget } from "./assignments.js";
import type { Context } from "./context.js";
import { errors } from "./errors.js";
import { termOf } from "./instructions.js";
import { allocated } from "./memory.js";
import { coerced } from "./operators.js";
import type { NodeOf, Translator } from "./syntax.js";
import { isUnknown, type Typed, wordOf } from "./typed.js";
import { isCompound, isOpaque, isText } from "./types.js";

/** What a parameter of that type is, when it is given this. */
export function passed(context: Context, given: Typed, type: Type): Typed {
  return isCompound(type) || isOpaque(type) ? context.settled(given) : context.settled(coerced(context, given, type));
}

/** The one for the operand's own type, or else the first that can take it. */
function translatorFor(context: Context, output: Type, operand: Typed, { at }: NodeOf<"xlate">): Translator {
  const { types, translators } = context.shared;
  const inputOf = ({ input }: Translator): Type => types.of(input);
  const kindOf = (type: Type): string => (isCompound(type) || isText(type) ? type.name : "number");
  const candidates = translators.filter((it) => types.resolve(it.output) === output);
  const found =
    candidates.find((it) => inputOf(it).name === operand.type.name) ??
    candidates.find((it) => isUnknown(operand) || kindOf(inputOf(it)) === kindOf(operand.type));
  if (!found) throw errors.noTranslator(at, operand.type.name, output.name);
  return found;
}

interface Translation {
  readonly output: Extract<Type, { kind: "struct" | "union" }>;
  /** Undefined for a member that the translator does not give. */
  valueOf(name: string): Typed | undefined;
}

function translationOf(context: Context, node: NodeOf<"xlate">): Translation {
  const { types } = context.shared;
  const written = types.resolve(node.type);
  const output = written.kind === "pointer" ? linkedType(written.target) : written;
  const operand = context.check(node.operand);
  const { input, members } = translatorFor(context, output, operand, node);
  const parameters = new Map([[input.name, passed(context, operand, types.of(input))]]);
  const valueOf = (name: string): Typed | undefined => {
    const value = members.findLast((it) => it.name === name)?.value;
    return value && context.withParameters(parameters, () => context.check(value));
  };
  return { output: output as Translation["output"], valueOf };
}

/** Only that member's expression is worked out. */
export function translatedMember(context: Context, whole: NodeOf<"xlate">, { name, at }: NodeOf<"member">): Typed {
  const { output, valueOf } = translationOf(context, whole);
  const value = valueOf(name);
  if (!value) throw errors.notTranslated(at, output.name, name);
  const { type } = output.members.find((it) => it.name === name)!;
  return { ...passed(context, value, context.shared.types.held(type)), at };
}

/** The whole struct is made in scratch space. Members that the translator does not give are zero. */
export function translated(context: Context, node: NodeOf<"xlate">): Typed {
  const { at } = node;
  const { output, valueOf } = translationOf(context, node);
  const address = allocated(context, BigInt(output.size));
  const whole: Typed = { at, type: output, place: inMemory(termOf(address)) };
  for (const { name } of output.members) {
    const value = valueOf(name);
    if (value) memberTarget(context, whole, name).write(value);
  }
  const type = context.shared.types.resolve(node.type);
  return type.kind === "pointer" ? wordOf(at, type, address) : whole;
}
