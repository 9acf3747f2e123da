// The program's own variables and types, which only a site knows.

import { RESERVED_NAMES } from "../../compile/expression/builtins.js";
import { misuse } from "../../compile/expression/errors.js";
import { referent } from "../../compile/expression/layout.js";
import { typeNamed, valueNamed } from "../../compile/expression/names.js";
import { pointerTo } from "../../compile/expression/types.js";
import { linkedType, type Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import type { Context } from "./context.js";
import { errors } from "./errors.js";
import { mayFail } from "./instructions.js";
import type { Position } from "./syntax.js";
import { SYSTEM_TYPES } from "./system-types.js";
import type { Typed } from "./typed.js";
import { isOpaque, UNKNOWN } from "./types.js";

/** What may be missing is read now, while its name is known. */
export function ofProgram(context: Context, name: string, given: Value, at: Position): Typed {
  const typed = { ...referent(given), at };
  const { place } = typed;
  if (place.kind === "missing") context.word({ op: "missing", why: place.why }, name);
  return place.kind === "word" && mayFail(place.term) ? context.settled(typed, name) : typed;
}

/** `expected` is the type of what the name is compared with. */
export function sourceName(context: Context, name: string, at: Position, expected?: Type): Typed {
  const { scope, probe } = context;
  if (!context.isInProgram) throw errors.noProgram(at, probe.name);
  if (!scope) return context.unknown(at);
  const isBuiltin = name.startsWith("$") && RESERVED_NAMES.includes(name.slice(1));
  return ofProgram(
    context,
    name,
    isBuiltin ? scope.builtin(name.slice(1)) : valueNamed(scope.whole, name, expected),
    at,
  );
}

const innermost = (type: Type): Type => (type.kind === "pointer" ? innermost(linkedType(type.target)) : type);

function undeclaredType({ scope }: Context, name: string, at: Position): Type {
  const [ofSystem, own] = [SYSTEM_TYPES.get(name), scope?.whole.type(name)];
  if (ofSystem && (!own || isOpaque(own))) return ofSystem;
  if (!scope) throw errors.unknownType(at, name);
  const found = typeNamed(scope.whole, { at: 0, name, pointers: 0 });
  if (isOpaque(innermost(found))) throw misuse.incomplete(found);
  return found;
}

/** Puts the program's own type in place of one that the script only names. Before a site is known, that is unknown. */
export function completed(context: Context, type: Type, at: Position): Type {
  if (!isOpaque(innermost(type))) return type;
  // A pointer that a variable has from another library knows its target by name alone.
  const [, name = "", stars = ""] = /^(?:const )?(.*?)([ *]*)$/.exec(type.name)!;
  if (context.isInProgram && !context.scope) return UNKNOWN;
  return [...stars.replaceAll(" ", "")].reduce<Type>(pointerTo, undeclaredType(context, name, at));
}

/** For an operator that needs to know what a pointer points to. */
export function withTarget(context: Context, typed: Typed): Typed {
  const { type } = typed;
  return type.kind === "pointer" && isOpaque(linkedType(type.target))
    ? { ...typed, type: completed(context, type, typed.at) }
    : typed;
}
