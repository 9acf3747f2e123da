// `whatis` and `ptype`.

import { isTypeName, typeNamed } from "../../compile/expression/names.js";
import { isPrintersVariant, namedMethods, shownMembers } from "../../compile/expression/shown-members.js";
import { promoted, SHORT, SIGNED_CHAR, UNSIGNED_CHAR, UNSIGNED_SHORT } from "../../compile/expression/types.js";
import { viewAt } from "../../compile/expression/views.js";
import { attempt, SourceError } from "../../compile/language/errors.js";
import { treeOf } from "../../compile/language/tracepoint.js";
import {
  type EnumType,
  type IntegerType,
  linkedType,
  type Member,
  type StructType,
  type Type,
} from "../../model/type.js";
import { inMemory, type Scope } from "../../model/value.js";
import { SELF } from "../../model/view.js";
import { recordedScope } from "../../trace/values/recorded-scope.js";
import { errors, unlessMistaken } from "./errors.js";
import type { Command } from "./interpreter.js";
import type { ReplaySession } from "./session.js";

const INDENT = "    ";
const QUALIFIERS = /^(?:const |volatile )*/;
const TAG = /^(?:struct|union|class|enum) /;

/** The type that the text names, if it names one here. */
function namedType(session: ReplaySession, text: string, scope: Scope): Type | undefined {
  const expression = attempt(() => session.variables.parse(`sizeof(${text})`));
  if (expression instanceof SourceError) return undefined;
  const tree = treeOf(expression, (name) => isTypeName(scope, name));
  if (tree.kind !== "sizeofType") return undefined;
  return unlessMistaken(() => typeNamed(scope, tree.type));
}

/** The type of a type name or an expression. A name unknown in this frame is tried at the trace's other sites. */
function typeOf(session: ReplaySession, text: string): Type {
  if (text === "") return session.evaluate("$").value.type;
  const { variables, evaluator, trace } = session;
  const named = namedType(session, text, evaluator.scope);
  if (named) return named;
  const here = attempt(() => {
    const expression = variables.parse(text);
    return evaluator.bind(expression, variables.namesIn(expression.tree)).type;
  });
  if (!(here instanceof SourceError)) return here;
  for (const { collection } of trace.probes) {
    const scope = recordedScope(collection);
    const elsewhere = namedType(session, text, scope) ?? scope.global(text)?.type;
    if (elsewhere) return elsewhere;
  }
  throw TAG.test(text) ? errors.unknownType(text) : here;
}

/** `char [8]` and `sku` make `char sku[8]`. */
function declaration(typeName: string, name: string): string {
  const inner = /\(\*+(?=(\[\d*\])*\))/.exec(typeName);
  const at = inner && !typeName.endsWith(">") ? inner.index + inner[0].length : typeName.search(/(\[\d*\])*$/);
  const head = typeName.slice(0, at).trimEnd();
  return `${head}${/[*&]$/.test(head) ? "" : " "}${name}${typeName.slice(at)}`;
}

/** A typedef's name stands where there is no other. */
function heading({ name, kind }: StructType | EnumType): string {
  const [qualifiers = ""] = QUALIFIERS.exec(name) ?? [];
  const bare = name.slice(qualifiers.length).replace(/ ?\{\.\.\.\}$/, "");
  return qualifiers + (TAG.test(`${bare} `) ? bare : `${kind} ${bare}`.trim());
}

function memberLines({ name, type, bits }: Member): string[] {
  const isUnnamed = name === "" && (type.kind === "struct" || type.kind === "union");
  return `${isUnnamed ? definition(type) : declaration(type.name, name)}${bits ? ` : ${bits.size}` : ""};`.split("\n");
}

/** What a printer lets an expression name, besides the type's own members. */
function printerLines(type: StructType): string[] {
  const shown = shownMembers(viewAt({ type, place: inMemory(SELF) })).filter(
    ({ name, value }) => !type.members.some((own) => own.name === name) && !isPrintersVariant(value.type),
  );
  const lines = new Set([
    ...shown.map(({ name, value }) => `${declaration(value.type.name, name)};`),
    ...namedMethods(type).map(({ name, value }) => `${declaration(value.type.name, name)}();`),
  ]);
  return lines.size > 0 ? ["/* by its printer */", ...lines] : [];
}

const braced = (lines: readonly string[]): string => `{\n${lines.map((line) => `${INDENT}${line}\n`).join("")}}`;

function enumerators(type: EnumType): string {
  const texts = type.enumerators.map(({ name, value }, index, all) =>
    value === (all[index - 1]?.value ?? -1n) + 1n ? name : `${name} = ${value}`,
  );
  return `{${texts.join(", ")}}`;
}

/** What a typedef such as `size_t` stands for. Rust's and Go's names are the real ones. */
function integerName(type: IntegerType): string {
  if (!/_t$/.test(type.name) || type.role !== "number") return type.name;
  const narrow = [SIGNED_CHAR, UNSIGNED_CHAR, SHORT, UNSIGNED_SHORT];
  return (narrow.find(({ size, signed }) => size === type.size && signed === type.signed) ?? promoted(type)).name;
}

/** Goes through pointers and arrays to a struct or an enum, and spells that out. */
function definition(type: Type, declarator = "", seen = new Set<Type>()): string {
  const whole = (text: string): string => `${text} ${declarator}`.trimEnd();
  switch (type.kind) {
    case "pointer":
    case "reference": {
      const target = linkedType(type.target);
      if (["opaque", "function"].includes(target.kind) || seen.has(type)) return whole(type.name);
      return definition(target, `${type.kind === "pointer" ? "*" : "&"}${declarator}`, seen.add(type));
    }
    case "array": {
      const grouped = /^[*&]/.test(declarator) ? `(${declarator})` : declarator;
      return definition(type.element, `${grouped}[${type.length ?? ""}]`, seen);
    }
    case "struct":
    case "union": {
      const bases = type.members.filter(({ base }) => base).map(({ name }) => name);
      const members = braced([...type.members.filter(({ base }) => !base).flatMap(memberLines), ...printerLines(type)]);
      return whole(`${heading(type)} ${bases.length > 0 ? `: ${bases.join(", ")} ` : ""}${members}`);
    }
    case "enum":
      return whole(`${heading(type)} ${enumerators(type)}`);
    case "variants": {
      const fields = ({ members }: StructType): string =>
        members.map(({ name, type }) => (name.startsWith("__") ? type.name : `${name}: ${type.name}`)).join(", ");
      const variants = type.variants.map(
        ({ name, type }) => `${name}${type.members.length > 0 ? `(${fields(type)})` : ""},`,
      );
      return whole(`enum ${type.name} ${braced(variants)}`);
    }
    default:
      return whole(type.kind === "integer" ? integerName(type) : type.name);
  }
}

export const whatis: Command = {
  name: "whatis",
  parameters: "[EXPRESSION | TYPE]",
  summary: "Show the name of a type",
  completes: "expression",
  run: (session, argument) => [`type = ${typeOf(session, argument).name}`],
};

export const ptype: Command = {
  name: "ptype",
  parameters: "[EXPRESSION | TYPE]",
  summary: "Show a type with its members",
  completes: "expression",
  run: (session, argument) => `type = ${definition(typeOf(session, argument))}`.split("\n"),
};
