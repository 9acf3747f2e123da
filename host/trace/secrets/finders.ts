// Compiles the values of a probe to closures that say where a snapshot has the secret ones. They need find only a
// secret's own bytes: masks.ts goes on to all that those lead to.

import { elementAt, referent, targetOf } from "../../compile/expression/layout.js";
import { wordsAt } from "../../compile/expression/places.js";
import {
  isContainer,
  MAX_CONTAINER_DEPTH,
  type SequenceShape,
  type Shape,
  shapeOf,
  type TextShape,
} from "../../compile/expression/shape.js";
import { elementsWalk } from "../../compile/expression/walks.js";
import { attempt, SourceError } from "../../compile/language/errors.js";
import { nodesOf, type Syntax } from "../../compile/language/syntax.js";
import { parseExpression, treeOf } from "../../compile/language/tracepoint.js";
import { type Collected, type Collection, expressionOf, type KeptScope } from "../../model/collection.js";
import { unsignedOf } from "../../model/halves.js";
import type { Field, ItemProgram } from "../../model/probe.js";
import { MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import { atEntry, constant, type Term } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import type { NamedValue } from "../../model/view.js";
import { NOT_COLLECTED } from "../values/absence.js";
import type { FieldSlot } from "../values/body.js";
import { itemCollectionOf, type Machine } from "../values/machine.js";
import { Length } from "../values/reader-context.js";
import { compileReader } from "../values/reader.js";
import type { Reading } from "../values/reading.js";
import { recordedScope, recordedValue } from "../values/recorded-scope.js";
import { compilerOf, type TermCompiler } from "../values/term-compiler.js";
import type { NameTest } from "./names.js";
import { mentionsSecret } from "./texts.js";

/** `isContent` says that the bytes are the secret itself, and not its address or length, so that copies are worth seeking. */
export interface Findings {
  memory(address: number, size: number, isContent: boolean): void;
  word(machine: Machine, slot: FieldSlot, isContent: boolean): void;
}

export type Finder = (machine: Machine, findings: Findings) => void;

/** Members or parameters of these names are a header or a setting, as an entry of a map is. */
const PAIR = { key: /^(key|name|first|k|0)$/i, value: /^(value|values|val|second|v|1)$/i };
const TEXT_SHAPES: readonly Shape["kind"][] = ["text", "choice", "dynamic"];
/** As in readers: printers that show their own types could otherwise make finders without end. */
const MOST_PRINTED_RECORDS = 1 << 14;

const isPointer = ({ kind }: Type): boolean => kind === "pointer" || kind === "reference";

function textIn(key: Reading): string | undefined {
  if (key.kind === "variant" && key.fields.kind === "record" && key.fields.members.length === 1)
    return textIn(key.fields.members[0]![1]);
  return key.kind === "text" ? Buffer.from(key.bytes).toString() : undefined;
}

export function isSecretItem(item: Collected, isSecret: NameTest): boolean {
  return item.kind !== "stack" && [item.name, expressionOf(item)].some((text) => mentionsSecret(text, isSecret));
}

class FinderCompiler {
  readonly #compiler: TermCompiler;
  #printedRecordsLeft = MOST_PRINTED_RECORDS;

  /** With `isOfEntry`, the values are those of a call's entry, and only the words that a return took of them are sought. */
  constructor(
    private readonly collection: Collection,
    private readonly isSecret: NameTest,
    private readonly isOfEntry = false,
  ) {
    this.#compiler = compilerOf(collection);
  }

  /** A cast can collect the bytes of a variable, or those that it points to, under another name. */
  ofScope({ parameters, locals, globals, given }: KeptScope): Finder[] {
    const variables = [...parameters, ...locals].map((it) => ({ name: it.name, value: referent(it) }));
    const named = [...variables, ...Array.from(globals, ([name, value]) => ({ name, value }))];
    const builtIn = [...(given ?? [])].filter(([name]) => this.isSecret(`$${name}`));
    return [
      ...this.ofMembers(named, false, 0),
      ...variables.flatMap(({ value }) => this.#ofTarget(value, false)),
      ...builtIn.flatMap(([, value]) => this.of(value, true, 0)),
    ];
  }

  ofMembers(members: readonly NamedValue[], isSecret: boolean, depth: number): Finder[] {
    const [key, value] = [PAIR.key, PAIR.value].map((names) => members.find(({ name }) => names.test(name))?.value);
    return [
      ...members.flatMap(({ name, value }) => this.of(value, this.isSecret(name) || isSecret, depth)),
      ...(key && value && !isSecret ? this.ofEntry(key, value, depth) : []),
    ];
  }

  /** The value is a secret at the hits where its key is the name of one. */
  ofEntry(key: Value, value: Value, depth: number): Finder[] {
    if (this.isOfEntry || !TEXT_SHAPES.includes(shapeOf(key, this.collection.limits).kind)) return [];
    const reader = compileReader(key, this.collection, { wasCollected: true });
    const isSecret = (machine: Machine): boolean => this.isSecret(textIn(reader.read(machine)) ?? "");
    return this.#provided(isSecret, this.of(value, true, depth));
  }

  of(value: Value, isSecret: boolean, depth: number): Finder[] {
    const parts = this.#ofShape(shapeOf(value, this.collection.limits), isSecret, depth);
    if (!isSecret) return parts;
    const { type, place } = value;
    // A pointer that is worked out from another says no more than that one, through which other values are read.
    const isDerived = isPointer(type) && place.kind === "word" && place.term.op === "binary";
    const own =
      place.kind === "memory" && !this.isOfEntry
        ? this.#memory(place.address, type.size, false)
        : wordsAt(place, isDerived ? 0 : Math.min(type.size, MAX_SNAPSHOT_BYTES)).flatMap((it) =>
            this.#word(it, false),
          );
    return [...own, ...parts, ...(depth < MAX_CONTAINER_DEPTH ? this.#ofTarget(value, true) : [])];
  }

  /** Goes no further than the target's own bytes. */
  #ofTarget({ type, place }: Value, isSecret: boolean): Finder[] {
    const target = type.kind === "pointer" ? linkedType(type.target) : undefined;
    if (!target || target.size <= 1 || isPointer(target)) return [];
    return this.of(targetOf(target, place), isSecret, MAX_CONTAINER_DEPTH);
  }

  /** Items are snapshots in themselves, with finders of their own. */
  #ofShape(shape: Shape, isSecret: boolean, outer: number): Finder[] {
    const depth = outer + Number(isContainer(shape));
    switch (shape.kind) {
      case "scalar":
        return isSecret && !isPointer(shape.type) ? shape.words.flatMap((word) => this.#word(word, true)) : [];
      case "text":
        return isSecret ? this.#text(shape) : [];
      case "sequence":
        return depth > MAX_CONTAINER_DEPTH ? [] : this.#sequence(shape, isSecret, depth);
      case "record":
        if (depth > MAX_CONTAINER_DEPTH + 1 || (shape.isContainer && this.#printedRecordsLeft-- <= 0)) return [];
        return this.ofMembers(shape.members, isSecret, depth);
      case "choice":
        return [
          ...this.#where(shape.condition, true, this.#ofShape(shape.then, isSecret, outer)),
          ...this.#where(shape.condition, false, this.#ofShape(shape.otherwise, isSecret, outer)),
        ];
      case "variants":
        return shape.variants.flatMap(({ name, holds, value }) =>
          this.#where(holds, true, this.of(value, isSecret, depth).concat(this.#fieldsOf(name, value, depth))),
        );
      case "dynamic":
        return this.#ofShape(shape.otherwise, isSecret, outer);
      default:
        return [];
    }
  }

  /** Of a variant such as `Password(String)`. Its tag lies among its bytes, and stays. */
  #fieldsOf(variant: string, value: Value, depth: number): Finder[] {
    const shape = this.isSecret(variant) ? shapeOf(value, this.collection.limits) : undefined;
    return shape?.kind === "record" ? this.ofMembers(shape.members, true, depth) : [];
  }

  #provided(holds: (machine: Machine) => boolean, finders: readonly Finder[]): Finder[] {
    if (finders.length === 0) return [];
    return [(machine, findings) => void (holds(machine) && finders.forEach((find) => find(machine, findings)))];
  }

  /** Where the condition is not known, either branch may hold. */
  #where(condition: Term, wanted: boolean, finders: readonly Finder[]): Finder[] {
    const code = this.#compiler.word(condition);
    return this.#provided((machine) => code(machine) !== undefined || machine.isZero !== wanted, finders);
  }

  #memory(address: Term, size: number, isContent: boolean): Finder[] {
    const code = this.#compiler.word(address);
    const find: Finder = (machine, findings) => {
      if (!code(machine)) findings.memory(unsignedOf(machine.low, machine.high), size, isContent);
    };
    return size > 0 ? [find] : [];
  }

  /** The fields and the memory that a term is worked out from. */
  #word(term: Term, isContent: boolean): Finder[] {
    const slot = this.#compiler.heldSlotOf(this.isOfEntry ? atEntry(term) : term);
    if (slot) return [(machine, findings) => findings.word(machine, slot, isContent)];
    switch (term.op) {
      case "load":
        return this.isOfEntry ? [] : this.#memory(term.address, term.size, isContent);
      case "unary":
        return this.#word(term.operand, isContent);
      case "binary":
        return [term.left, term.right].flatMap((it) => this.#word(it, isContent));
      case "select":
        return [term.then, term.otherwise].flatMap((it) => this.#word(it, isContent));
      default:
        return [];
    }
  }

  #text({ place, length, terminated }: TextShape): Finder[] {
    if (place.kind !== "memory" || this.isOfEntry) return [];
    const compiler = this.#compiler;
    const [address, text] = [compiler.word(place.address), compiler.text(place.address, terminated)];
    const size = new Length(compiler, length);
    const find: Finder = (machine, findings) => {
      if (size.evaluate(machine)) return;
      const most = size.atMost(MAX_SNAPSHOT_BYTES);
      const { start, end } = terminated ? text(machine, most) : { start: 0, end: most };
      if (!address(machine)) findings.memory(unsignedOf(machine.low, machine.high), end - start, true);
    };
    return [find];
  }

  #sequence(shape: SequenceShape, isSecret: boolean, depth: number): Finder[] {
    const { element, place } = shape;
    const isPlain = !element.printer && !["struct", "union", "variants", "array"].includes(element.kind);
    if (this.isOfEntry || (isPlain && (!isSecret || place.kind !== "memory"))) return [];
    if (!isSecret || place.kind !== "memory" || shape.dimensions) return this.#elements(shape, isSecret, depth);
    const [length, address] = [new Length(this.#compiler, shape.length), this.#compiler.word(place.address)];
    const find: Finder = (machine, findings) => {
      if (length.evaluate(machine) ?? address(machine)) return;
      const size = length.atMost(MAX_SNAPSHOT_BYTES) * element.size;
      findings.memory(unsignedOf(machine.low, machine.high), size, isPlain);
    };
    // What the elements lead to need have no field of its own, as in the values that an agent script emits.
    return isPlain ? [find] : [find, ...this.#elements(shape, true, depth)];
  }

  #elements(shape: SequenceShape, isSecret: boolean, depth: number): Finder[] {
    const { element, place, limit } = shape;
    const compiler = this.#compiler;
    const length = new Length(compiler, shape.length);
    const address = place.kind === "memory" ? compiler.word(place.address) : undefined;
    const call = elementsWalk(shape);
    if (call && compiler.walksOf(call.walk, call.arguments).length > 0) return [];
    // A type may hold containers of itself, so an element is compiled only once a snapshot has it.
    const elements: Finder[][] = [];
    const findersAt = (index: number): Finder[] =>
      (elements[index] ??= this.of(elementAt(shape, constant(index)), isSecret, depth));
    if (!shape.isContainer && findersAt(0).length === 0) return [];
    const find: Finder = (machine, findings) => {
      if (length.evaluate(machine)) return;
      if (shape.isContainer && address && (address(machine) ?? machine.loadFromAddress(1)) === NOT_COLLECTED) return;
      // A struct that is collected whole has all the elements of its arrays, however few are shown.
      const count = length.atMost(shape.isContainer ? limit : MAX_SNAPSHOT_BYTES / element.size);
      for (let index = 0; index < count && findersAt(0).length > 0; index++)
        for (const each of findersAt(index)) each(machine, findings);
    };
    return [find];
  }
}

function nameOf(node: Syntax): string | undefined {
  if (node.kind === "index" && node.index.kind === "string") return Buffer.from(node.index.bytes).toString();
  return node.kind === "member" ? node.name : undefined;
}

/** The secrets that an expression takes as operands, as `table[a->b->pin]` does. */
function secretOperands(item: Collected, collection: Collection, isSecret: NameTest): Value[] {
  const scope = recordedScope(collection);
  const expression = attempt(() => parseExpression(expressionOf(item)));
  if (expression instanceof SourceError) return [];
  const tree = attempt(() => treeOf(expression, (name) => scope.type(name) !== undefined));
  return (tree instanceof SourceError ? [] : nodesOf(tree))
    .filter((node) => isSecret(nameOf(node) ?? ""))
    .map((node) => attempt(() => recordedValue({ ...expression, tree: node, doubtfulNames: [] }, collection, scope)))
    .filter((value): value is Value => !(value instanceof SourceError));
}

/** `items` are those that are worked out from snapshots of this collection. */
export function findersOf(collection: Collection, items: readonly Collected[], isSecret: NameTest): Finder[] {
  const { scope } = collection;
  const compiler = new FinderCompiler(collection, isSecret);
  const ofItem = (item: Collected): Finder[] => {
    if (item.kind === "stack") return [];
    if (!isSecretItem(item, isSecret)) return compiler.of(item.value, false, 0);
    return [item.value, ...secretOperands(item, collection, isSecret)].flatMap((it) => compiler.of(it, true, 0));
  };
  const ofField = (field: Field, index: number): Finder[] => {
    const slot = compilerOf(collection).layout.slots[index]!;
    const wasLeftOut = field.kind === "result" && field.term.op === "missing";
    return wasLeftOut ? [(machine, findings) => findings.word(machine, slot, false)] : [];
  };
  return [
    ...collection.fields.flatMap(ofField),
    ...compiler.ofScope(scope),
    ...(scope.entry ? new FinderCompiler(collection, isSecret, true).ofScope(scope.entry) : []),
    ...items.flatMap(ofItem),
  ];
}

export function findersOfItem(program: ItemProgram, isSecret: NameTest): Finder[] {
  const { key, value } = program;
  const compiler = new FinderCompiler(itemCollectionOf(program), isSecret);
  const ofKey = key ? [...compiler.of(key, false, 0), ...compiler.ofEntry(key, value, 0)] : [];
  return [...ofKey, ...compiler.of(value, false, 0)];
}
