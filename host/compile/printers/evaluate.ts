// The expressions of a printer. They are a tracepoint's, with the object's members in scope and a few functions on types.

import { binary } from "../../model/arithmetic.js";
import { once } from "../../model/memo.js";
import { constant, missing, type Term } from "../../model/term.js";
import { type EnumType, linkedType, type Type } from "../../model/type.js";
import { absent, inMemory, type Scope, type Value } from "../../model/value.js";
import { SELF } from "../../model/view.js";
import { goTypesOf } from "../../symbols/dynamic-types/go.js";
import { qualifiedName } from "../../symbols/dwarf/outline.js";
import { entryOf } from "../../symbols/types/origins.js";
import { strerror } from "../../system/libc.js";
import { decayed, isTrue, sizeOfType } from "../expression/access.js";
import { bindValue, pointingAt } from "../expression/bind.js";
import { misuse, Misuse } from "../expression/errors.js";
import { membersOf, type NamedMember, targetOf } from "../expression/layout.js";
import { computed, placeProvided, pointerAt, slice } from "../expression/places.js";
import { countOf, integerOf } from "../expression/scalars.js";
import { BOOL, INT, IP_SIZES, keywordType, LONG, UNSIGNED_LONG, wellKnownType } from "../expression/types.js";
import { offsetInSelf } from "../expression/views.js";
import type { Syntax, SyntaxOf } from "../language/syntax.js";
import type { PrinterSource } from "./dynamic-types.js";
import { murmurHash, sipBlocks } from "./hashes.js";
import { matches, normalName } from "./patterns.js";
import { type ExpressionText, NotForType, placing, treeOfText } from "./syntax.js";

const ONLY_A_TYPE = absent("only its type is known");

const directMembers = ({ type, place }: Value): NamedMember[] =>
  type.kind === "struct" || type.kind === "union" ? membersOf(type, place) : [];

/** Libraries wrap their members in structs that change between releases. So the nearest counts, and then the first. */
function memberWithin(value: Value, name: string): Value | undefined {
  const { type, place } = value;
  const start = type.kind === "pointer" ? targetOf(linkedType(type.target), place) : value;
  for (let level = directMembers(start); level.length > 0; level = level.flatMap((it) => directMembers(it.value))) {
    const named = level.filter((member) => member.name === name);
    if (named.length > 0) return named.reduce((a, b) => (b.distance < a.distance ? b : a)).value;
  }
  return undefined;
}

function isEmpty(type: Type): boolean {
  if (type.kind === "array") return type.length === 0 || isEmpty(type.element);
  return (type.kind === "struct" || type.kind === "union") && type.members.every((it) => isEmpty(it.type));
}

/** What is left of a value without the structs that hold nothing else. */
function unwrapped(value: Value): Value {
  const isPadding = ({ name }: NamedMember): boolean => name.startsWith("__padding");
  const [only, second] = directMembers(value).filter((it) => !isEmpty(it.value.type) && !isPadding(it));
  return only && !second ? unwrapped(only.value) : value;
}

export function constantOf(term: Term): bigint {
  if (term.op !== "constant") throw new Misuse("this must be known from the type alone");
  return term.value;
}

export function textOfLiteral(node: Syntax): string {
  if (node.kind !== "string") throw new Misuse("expected a text in double quotes");
  return Buffer.from(node.bytes).toString();
}

export function nameOf(node: Syntax): string {
  if (node.kind !== "name") throw new Misuse("expected a name");
  return node.name;
}

function offsetOf(type: Type, name: string): number {
  const { place } = memberWithin({ type, place: inMemory(SELF) }, name) ?? {};
  const offset = place?.kind === "memory" ? offsetInSelf(place.address) : undefined;
  if (offset === undefined) throw misuse.unknownMember(type, name, []);
  return offset;
}

/** An array or a struct has the address's bytes in network order. An integer has its first byte highest. */
function ipAddress({ type, place }: Value): Value {
  const { size } = type;
  if (!IP_SIZES.includes(size)) throw new Misuse(`an IP address has 4 or 16 bytes, and \`${type.name}\` has ${size}`);
  const reversed = Array.from({ length: size }, (_, at) => ({ size: 1, place: slice(place, size - 1 - at, 1) }));
  return {
    type: { kind: "integer", name: "ip", size, signed: false, role: "ip" },
    place: type.kind === "integer" ? { kind: "pieces", pieces: reversed } : place,
  };
}

/** Linux's error numbers, as far as Go has texts for them. */
const ERROR_NUMBERS = { last: 132, unused: [41, 58] };

const errorTexts = (wording: (text: string) => string): EnumType => {
  const numbers = Array.from({ length: ERROR_NUMBERS.last }, (_, index) => index + 1);
  const enumerators = numbers
    .filter((number) => !ERROR_NUMBERS.unused.includes(number))
    .map((number) => ({ name: wording(strerror(number)), value: BigInt(number) }));
  return { ...LONG, kind: "enum", name: "errno", enumerators };
};
const LIBC_ERRORS = once(() => errorTexts((text) => text));
const GO_ERRORS = once(() => errorTexts((text) => text.replace(/^[A-Z](?=[a-z])/, (it) => it.toLowerCase())));

/** The strings that their libraries order and hash by their bytes. A path is not one. */
// prettier-ignore
const BYTE_STRINGS = [
  "std::basic_string<char,std::char_traits<char>,std::*allocator<char>>", "std::basic_string_view<char,std::char_traits<char>>",
  "alloc::string::String", "&str", "alloc::boxed::Box<str,*>", "alloc::rc::Rc<str,*>", "alloc::sync::Arc<str,*>",
];

/** Behind any typedefs. */
const ownNameOf = (type: Type): string => {
  const entry = entryOf(type);
  return normalName((entry && qualifiedName(entry)) ?? type.name);
};

const truth = (holds: boolean): Value => computed(BOOL, constant(Number(holds)));

type Operands = readonly [Syntax, ...Syntax[]];
type PrinterFunction = (within: Evaluation, operands: Operands) => Value;

/** By their names and parameters, as the manual has them. */
const FUNCTIONS: Readonly<Record<string, PrinterFunction>> = {
  "argument(x, n)": (it, [of, index]) => {
    const { type } = it.value(of);
    const found = it.source.argumentsOf(type)[Number(constantOf(countOf(it.value(index!))))];
    if (found === undefined) throw new Misuse(`\`${type.name}\` has no such template argument`);
    return typeof found === "bigint" ? computed(LONG, constant(found)) : { type: found, place: ONLY_A_TYPE };
  },
  "has(x, member)": (it, [of, name]) => truth(!!memberWithin(it.value(of), nameOf(name!))),
  'is(x, "pattern")': (it, [of, pattern]) =>
    truth(matches(normalName(textOfLiteral(pattern!)), normalName(it.value(of).type.name))),
  "same(T, U)": (it, [a, b]) => truth(ownNameOf(it.type(a)) === ownNameOf(it.type(b!))),
  "is_integer(T)": (it, [of]) => truth(it.type(of).kind === "integer"),
  "is_string(T)": (it, [of]) => truth(BYTE_STRINGS.some((pattern) => matches(pattern, ownNameOf(it.type(of))))),
  "murmur(text)": (it, [of]) => murmurHash(it.value(of)),
  "sip_blocks(key)": (it, [of]) => sipBlocks(it.value(of)),
  "rust_release()": (it) => computed(LONG, constant(it.source.rustRelease)),
  "ip(x)": (it, [of]) => ipAddress(it.value(of)),
  'provided(condition, x, "reason")': (it, [condition, of, why]) => {
    const { type, place } = it.value(of!);
    return { type, place: placeProvided(isTrue(it.value(condition)), place, type.size, textOfLiteral(why!)) };
  },
  'type_hash("name")': (it, [name]) => {
    const all = goTypesOf(it.source.modules[0]!);
    const found = all.byName.get(textOfLiteral(name));
    return computed(LONG, constant(found ? all.hashOf(found) : -1));
  },
  "strerror(n)": (it, [number]) =>
    computed(it.source.language === "go" ? GO_ERRORS() : LIBC_ERRORS(), countOf(it.value(number))),
  "unwrap(x)": (it, [of]) => unwrapped(it.value(of)),
  "boxed(x, T)": (it, [of, wanted]) => {
    const [value, type] = [it.value(of), it.type(wanted!)];
    const isBoxed = value.type.kind === "pointer" && type.size !== value.type.size;
    return { type, place: isBoxed ? targetOf(type, value.place).place : value.place };
  },
  "offsetof(T, member)": (it, [of, name]) => computed(UNSIGNED_LONG, constant(offsetOf(it.type(of), nameOf(name!)))),
  "container_of(p, T, member)": (it, [pointer, of, name]) => {
    const type = it.type(of!);
    const address = binary("subtract", integerOf(decayed(it.value(pointer))), constant(offsetOf(type, nameOf(name!))));
    return pointerAt(type, inMemory(address));
  },
  "after(p, T)": (it, [pointer, of]) => {
    const [{ type, place }, next] = [decayed(it.value(pointer)), it.type(of!)];
    if (type.kind !== "pointer") throw misuse.notPointer(type);
    const [header, alignment] = [linkedType(type.target), it.source.alignmentOf(next)];
    const offset = Math.ceil(sizeOfType(header) / alignment) * alignment;
    return { type: next, place: slice(targetOf(header, place).place, offset, sizeOfType(next)) };
  },
};

/** The binder knows nothing of printers, so each part that only they give a meaning is first replaced by a name for it. */
class Evaluation {
  readonly #scope: Scope;
  readonly #locals: Map<string, Value>;

  constructor(
    readonly source: PrinterSource,
    private readonly self: Value,
    names: ReadonlyMap<string, Value>,
    private readonly text: string,
  ) {
    this.#locals = new Map([["self", self], ...names]);
    const locals = (): Scope["locals"] => Array.from(this.#locals, ([name, value]) => ({ ...value, name }));
    this.#scope = {
      ...{ pc: missing("a printer has no site"), frameAddress: missing("a printer has no site") },
      ...{ language: "c++", atCall: false, parameters: [], global: () => undefined },
      get locals() {
        return locals();
      },
      type: (name) => this.#typeNamed(name),
      errno: () => ({ type: INT, place: ONLY_A_TYPE }),
    };
  }

  value(node: Syntax): Value {
    const { text } = this;
    const expression = { text, source: text, offset: 0, tree: this.#rewritten(node), doubtfulNames: [] };
    return bindValue(expression, this.#scope, (state) => state);
  }

  /** A type's name, or any value of it. */
  type(node: Syntax): Type {
    const isMember = node.kind === "name" && memberWithin(this.self, node.name);
    return (node.kind === "name" && !isMember && this.#typeNamed(node.name)) || this.value(node).type;
  }

  #typeNamed(name: string): Type | undefined {
    return keywordType(name) ?? this.#locals.get(name)?.type ?? wellKnownType(name) ?? this.source.typeNamed(name);
  }

  #named(value: Value, at: number): Syntax {
    const name = `(${this.#locals.size})`;
    this.#locals.set(name, value);
    return { kind: "name", at, name };
  }

  #rewritten(node: Syntax): Syntax {
    return pointingAt(this.text, node.at, () => {
      if (node.kind === "dollar") throw new Misuse("a printer sees only its object, and no `$` names");
      if (node.kind === "call") return this.#call(node);
      if (node.kind === "member") {
        const operand = this.value(node.operand);
        const member = memberWithin(operand, node.name);
        return member ? this.#named(member, node.at) : { ...node, operand: this.#named(operand, node.at) };
      }
      if (node.kind === "name") return this.#name(node);
      const isSyntax = (part: unknown): part is Syntax => part instanceof Object && "kind" in part;
      const parts = Object.entries(node).map(([key, part]) => [key, isSyntax(part) ? this.#rewritten(part) : part]);
      return Object.fromEntries(parts) as Syntax;
    });
  }

  #name(node: SyntaxOf<"name">): Syntax {
    if (this.#locals.has(node.name) || ["true", "false", "NULL", "nullptr"].includes(node.name)) return node;
    const member = memberWithin(this.self, node.name);
    if (member) return this.#named(member, node.at);
    const known = directMembers(this.self).map(({ name }) => name);
    throw misuse.unknownMember(this.self.type, node.name, known);
  }

  #call(node: SyntaxOf<"call">): Syntax {
    const { callee, operands } = node;
    const [signature, apply] =
      Object.entries(FUNCTIONS).find(([it]) => callee.kind === "name" && it.startsWith(`${callee.name}(`)) ?? [];
    if (signature && apply) {
      if (operands.length !== (signature.endsWith("()") ? 0 : signature.split(",").length))
        throw new Misuse(`this is written \`${signature}\``);
      return this.#named(apply(this, operands as Operands), node.at);
    }
    const object = callee.kind === "member" ? { ...callee, operand: this.#rewritten(callee.operand) } : callee;
    return { ...node, callee: object, operands: operands.map((it) => this.#rewritten(it)) };
  }
}

/** What the names of a printer mean, at one of its statements. */
export class PrinterScope {
  readonly self: Value;

  constructor(
    type: Type,
    readonly source: PrinterSource,
    readonly names: ReadonlyMap<string, Value> = new Map(),
  ) {
    this.self = { type, place: inMemory(SELF) };
  }

  with(name: string, value: Value): PrinterScope {
    return new PrinterScope(this.self.type, this.source, new Map([...this.names, [name, value]]));
  }

  /** A mistake that `use` finds in the value is placed at the expression too. */
  evaluate<T>(expression: ExpressionText, use: (value: Value) => T): T {
    const evaluation = new Evaluation(this.source, this.self, this.names, expression.text);
    return placing(expression.at, () => use(evaluation.value(treeOfText(expression))));
  }

  require(condition: ExpressionText): void {
    if (!this.evaluate(condition, (it) => constantOf(isTrue(it)))) throw new NotForType();
  }

  value(expression: ExpressionText): Value {
    return this.evaluate(expression, (value) => value);
  }
}
