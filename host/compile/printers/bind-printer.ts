// Applies one printer to one type, which gives its view.

import { binary } from "../../model/arithmetic.js";
import { constant, type Term } from "../../model/term.js";
import { type IntegerType, linkedType, type Type } from "../../model/type.js";
import { inMemory, type Value } from "../../model/value.js";
import { FORMAT_MEMBER, linkToView, type NamedValue, type Printed, type View } from "../../model/view.js";
import { decayed, isTrue } from "../expression/access.js";
import { misuse, Misuse } from "../expression/errors.js";
import { referent } from "../expression/layout.js";
import { converted } from "../expression/operators.js";
import { slice } from "../expression/places.js";
import { countOf, integerOf } from "../expression/scalars.js";
import { isZero } from "../expression/terms.js";
import { INT128, isIntegral, isSigned, LONG, WORD_BYTES } from "../expression/types.js";
import { viewAt } from "../expression/views.js";
import { bindWalk, type Finding } from "./bind-walk.js";
import { interfaceView, type PrinterSource } from "./dynamic-types.js";
import { constantOf, nameOf, PrinterScope, textOfLiteral } from "./evaluate.js";
import {
  type Block,
  type Command,
  type ExpressionText,
  NotForType,
  placing,
  PrinterMistake,
  type PrinterSyntax,
  type Statement,
  statementsIn,
  treeOfText,
} from "./syntax.js";

/** Of UTF-8, UTF-16 and UTF-32. */
const CODE_UNIT_SIZES = [1, 2, 4];

const WALK_KINDS: readonly Statement["kind"][] = ["var", "assign", "loop", "tree"];

const isOfWalk = (statement: Statement): boolean =>
  WALK_KINDS.includes(statement.kind) ||
  (statement.kind === "command" && ["item", "entry", "cut"].includes(statement.name));

function pointerIn(value: Value): { pointer: Value; target: Type; address: Term } {
  const pointer = decayed(value);
  if (pointer.type.kind !== "pointer") throw misuse.notPointer(value.type);
  return { pointer, target: linkedType(pointer.type.target), address: integerOf(pointer) };
}

const numberIn = (value: Value): Term => countOf(decayed(value));

function nanoseconds(value: Value, role: IntegerType["role"]): View {
  const count = decayed(value);
  if (!isIntegral(count.type)) throw misuse.notInteger(count.type);
  const fitsLong = count.type.size < WORD_BYTES || (count.type.size === WORD_BYTES && isSigned(count.type));
  const type = fitsLong ? LONG : INT128;
  return { kind: "value", value: { type: { ...type, name: role, role }, place: converted(count, type).place } };
}

/** A C++ tuple has a base for each element, whose first template argument numbers it. An empty element is a base of that. */
function tupleElements({ type, place }: Value, base: string): NamedValue[] {
  if (type.kind !== "struct") return [];
  const parts = type.members.map((it) => ({
    ...it,
    value: { type: it.type, place: slice(place, it.offset, it.type.size) },
  }));
  const [, template, name] = /(\w+)<(\d+)/.exec(type.name.split(",", 1)[0]!) ?? [];
  if (template === base && parts[0]) return [{ name: name!, value: referent(parts[0].value) }];
  return parts.flatMap((it) => (it.base ? tupleElements(it.value, base) : []));
}

function alternatives(index: Term, address: Term, types: readonly (Type | bigint)[]): View {
  return types.reduceRight<View>(
    (otherwise, type, number) => {
      if (typeof type === "bigint") throw new Misuse("a template argument is not a type");
      const then = { kind: "value", value: { type, place: inMemory(address) } } as const;
      return { kind: "choice", condition: binary("equal", index, constant(number)), then, otherwise };
    },
    { kind: "null", word: "valueless" },
  );
}

function keysOf(map: Value): View {
  const view = viewAt(map);
  if (view?.kind !== "items" || !view.item.key) throw new Misuse(`\`${map.type.name}\` is not shown as a map`);
  return { ...view, walk: { ...view.walk, name: `keys of ${view.walk.name}` }, item: { value: view.item.key } };
}

/** The commands that end a printer. */
function viewOfCommand({ at, name, operands }: Command, scope: PrinterScope): View {
  const [first, second] = operands as [ExpressionText, ExpressionText];
  switch (name) {
    case "text":
    case "array": {
      const { target: element, address } = scope.evaluate(first, pointerIn);
      const isText = name === "text" && element.kind === "integer" && CODE_UNIT_SIZES.includes(element.size);
      if (element.kind === "void")
        throw new PrinterMistake(first.at, misuse.voidPointer().message, misuse.voidPointer().hints);
      return { kind: "elements", element, first: address, length: scope.evaluate(second, numberIn), isText };
    }
    case "pointer":
      return { kind: "pointer", pointer: scope.evaluate(first, pointerIn).pointer };
    case "null":
      return { kind: "null", word: placing(first.at, () => textOfLiteral(treeOfText(first))) };
    case "duration":
    case "time":
      return scope.evaluate(first, (value) => nanoseconds(value, name));
    case "dynamic": {
      const [selector, data] = [first, second].map((it) => scope.evaluate(it, pointerIn).address);
      const header = scope.evaluate(operands[2]!, (it) => Number(constantOf(numberIn(it))));
      return interfaceView(scope.source, scope.self.type, selector!, data!, header);
    }
    case "keys":
      return scope.evaluate(first, keysOf);
    case "tuple": {
      const base = placing(second.at, () => nameOf(treeOfText(second)));
      const members = tupleElements(scope.value(first), base).sort((a, b) => Number(a.name) - Number(b.name));
      if (members.length === 0) throw new PrinterMistake(second.at, `it has no base \`${base}\``);
      return { kind: "record", members };
    }
    case "alternative": {
      const [index, { address }] = [scope.evaluate(first, numberIn), scope.evaluate(second, pointerIn)];
      return placing(at, () => alternatives(index, address, scope.source.argumentsOf(scope.self.type)));
    }
    default:
      return { kind: "value", value: scope.value(first) };
  }
}

/** What the statements so far have said. */
interface Progress {
  readonly scope: PrinterScope;
  readonly members: readonly NamedValue[];
  readonly size?: Term;
  readonly variant?: string;
  readonly finding?: Finding;
}

/** Members under a name, as a Rust enum has them. */
function namedRecord(
  { type: { name: owner, size }, place }: Value,
  name: string,
  members: readonly NamedValue[],
): View {
  const printer = linkToView({ kind: "record", members });
  const fields = {
    kind: "struct",
    name: `${name} {${members.map((it) => it.name).join(", ")}}`,
    size,
    members: [],
    printer,
  } as const;
  return {
    kind: "value",
    value: { type: { kind: "variants", name: owner, size, variants: [{ name, type: fields }] }, place },
  };
}

/** The names in braces are of the printer's members, or else expressions, which become members. */
function formatted(literal: ExpressionText, { scope, members }: Progress): View {
  const format = placing(literal.at, () => textOfLiteral(treeOfText(literal)));
  const names = new Set(format.split(FORMAT_MEMBER).filter((_, index) => index % 2 === 1));
  const more = [...names].filter((name) => !members.some((it) => it.name === name));
  const valueOf = (text: string): Value =>
    scope.value({ text, at: literal.at + literal.text.indexOf(`{${text}}`) + 1 });
  return { kind: "record", members: [...members, ...more.map((name) => ({ name, value: valueOf(name) }))], format };
}

/** Each `if` that only a hit can decide binds the rest of the printer twice. */
const MOST_STATEMENTS_BOUND = 10_000;

class PrinterBinder {
  readonly methods = new Map<string, Value>();
  #bound = 0;

  constructor(private readonly refuse: Finding["refuse"]) {}

  /** Undefined where the statements only give methods. */
  view(block: Block, progress: Progress): View | undefined {
    const { scope, members, size, finding } = progress;
    const [statement, ...rest] = block;
    if (!statement && progress.variant !== undefined) return namedRecord(scope.self, progress.variant, members);
    if (!statement) return members.length > 0 ? { kind: "record", members } : undefined;
    if (++this.#bound > MOST_STATEMENTS_BOUND)
      throw new PrinterMistake(statement.at, "this printer has too many branches");
    switch (statement.kind) {
      case "let":
        return this.view(rest, { ...progress, scope: scope.with(statement.name, scope.value(statement.value)) });
      case "method":
        this.methods.set(statement.name, scope.value(statement.value));
        return this.view(rest, progress);
      case "shownMethod": {
        const binder = new PrinterBinder(this.refuse);
        const printed = { view: binder.view(statement.body, { scope, members: [] }), methods: binder.methods };
        if (!printed.view) throw new PrinterMistake(statement.at, "this method shows nothing");
        const { type, place } = scope.self;
        const name = `${type.name}::${statement.name}()`;
        const result: Type = { kind: "struct", name, size: type.size, members: [], printer: { printed } };
        this.methods.set(statement.name, { type: result, place });
        return this.view(rest, progress);
      }
      case "find":
      case "guess":
        return this.view(rest, { ...progress, finding: { statement, scope, refuse: this.refuse } });
      case "member": {
        const member = { name: statement.name, value: scope.value(statement.value) };
        return this.view(rest, { ...progress, members: [...members, member] });
      }
      case "if":
        return this.#choice(statement, rest, progress);
      case "command":
        if (statement.name === "require") {
          scope.require(statement.operands[0]!);
          return this.view(rest, progress);
        }
        if (statement.name === "variant") {
          const variant = placing(statement.operands[0]!.at, () => textOfLiteral(treeOfText(statement.operands[0]!)));
          return this.view(rest, { ...progress, variant });
        }
        if (statement.name === "format") return formatted(statement.operands[0]!, progress);
        if (statement.name === "size")
          return this.view(rest, { ...progress, size: scope.evaluate(statement.operands[0]!, numberIn) });
        return isOfWalk(statement) ? bindWalk(block, scope, size, finding) : viewOfCommand(statement, scope);
      default:
        return bindWalk(block, scope, size, finding);
    }
  }

  #choice(statement: Extract<Statement, { kind: "if" }>, rest: Block, progress: Progress): View | undefined {
    const { scope, size, finding } = progress;
    const condition = scope.evaluate(statement.condition, isTrue);
    const branch = (block: Block): View | undefined => this.view([...block, ...rest], progress);
    if (condition.op === "constant") return branch(condition.value ? statement.then : statement.otherwise);
    const within = [...statementsIn([statement])];
    const endsPrinter = (it: Statement): boolean => it.kind === "command" && !isOfWalk(it);
    if (within.some(isOfWalk) && !within.some(endsPrinter)) return bindWalk([statement, ...rest], scope, size, finding);
    const [then, otherwise] = [branch(statement.then), branch(statement.otherwise)];
    if (!then || !otherwise) throw new PrinterMistake(statement.at, "one way through this `if` shows nothing");
    // Operators look for the null case first.
    if (otherwise.kind === "null")
      return { kind: "choice", condition: isZero(condition), then: otherwise, otherwise: then };
    return { kind: "choice", condition, then, otherwise };
  }
}

/** Undefined where a `require` fails. Throws a `PrinterMistake` where the type lacks what the printer names. */
export function bindPrinter(
  { body }: PrinterSyntax,
  type: Type,
  source: PrinterSource,
  refuse: Finding["refuse"],
): Printed | undefined {
  const binder = new PrinterBinder(refuse);
  try {
    return { view: binder.view(body, { scope: new PrinterScope(type, source), members: [] }), methods: binder.methods };
  } catch (error) {
    if (error instanceof NotForType) return undefined;
    throw error;
  }
}
