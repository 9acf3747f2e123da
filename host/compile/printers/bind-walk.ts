// Turns the loops of a printer into a walk.

import { substituted } from "../../model/arithmetic.js";
import { constant, missing, type Term, TermNumbering, variable } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { inMemory, inWord, type Value } from "../../model/value.js";
import type { Item, LookUp, View } from "../../model/view.js";
import type { Step } from "../../model/walk.js";
import { decayed, isTrue } from "../expression/access.js";
import { Misuse } from "../expression/errors.js";
import { isString } from "../expression/layout.js";
import { arithmetic, converted } from "../expression/operators.js";
import { computed } from "../expression/places.js";
import { integerOf } from "../expression/scalars.js";
import { offsetBy } from "../expression/terms.js";
import { INT, isIntegral, isScalar, isSigned, LONG, UNSIGNED_LONG, WORD_BYTES } from "../expression/types.js";
import { offsetInSelf, readsVariables } from "../expression/views.js";
import type { PrinterScope } from "./evaluate.js";
import {
  type Block,
  type Command,
  type ExpressionText,
  NotForType,
  placing,
  PrinterMistake,
  type Statement,
} from "./syntax.js";

/** These bound the stack that a walk takes. */
const MOST_VARIABLES = 64;
const MOST_TREES = 4;

const CUT: Step = { kind: "if", condition: missing("cut"), then: [], otherwise: [] };

/** What a variable holds of a value. */
function wordOf(value: Value): { type: Type; term: Term } {
  const operand = decayed(value);
  const { type } = operand;
  if (type.size > WORD_BYTES || (type.kind !== "pointer" && !isIntegral(type)))
    throw new Misuse(`a variable holds an integer or a pointer, and this is \`${type.name}\``, [
      "`let` names anything",
    ]);
  const wide = type.size < WORD_BYTES || isSigned(type) ? LONG : UNSIGNED_LONG;
  return { type: type.kind === "pointer" ? type : wide, term: integerOf(operand) };
}

/** Adds the words that stand for a value, and gives it in terms of those. */
function yielded(value: Value, words: Term[]): Value {
  const { type, place, length } = value;
  const word = (term: Term): Term => variable(words.push(term) - 1);
  const isWord = isScalar(type) && type.size <= WORD_BYTES;
  // The object's own members may be in registers.
  if (place.kind === "memory" && !(isWord && offsetInSelf(place.address) !== undefined))
    return { type, place: inMemory(word(place.address)), ...(length && { length: word(length) }) };
  if (!isWord) throw new Misuse("an item is in memory, or is a number or a pointer");
  return { type, place: inWord(word(integerOf(value))) };
}

const cutIf = (condition: Term): Step => ({
  kind: "if",
  condition,
  then: [CUT],
  otherwise: [],
});

const likenessOf = ({ key, value }: Item): string =>
  [key, value].map((it) => it && `${it.type.name} ${it.place.kind} ${!it.length}`).join();

class WalkBinder {
  /** The first stands for the object. */
  variables = 1;
  words = 0;
  item: Item | undefined;
  readonly isLookUp: boolean;
  #trees = 0;
  /** The variable that counts down the items that are yet to come. */
  #left: number | undefined;

  /** A look-up's items must be like the container's `item`. */
  constructor(item?: Item) {
    this.item = item;
    this.isLookUp = item !== undefined;
  }

  /** The walk is cut at its end, if its items were more or fewer than `size`. */
  counted(block: Block, scope: PrinterScope, size: Term): Step[] {
    const left = (this.#left = this.variables++);
    return [{ kind: "set", variable: left, term: size }, ...this.block(block, scope), cutIf(variable(left))];
  }

  block(block: Block, scope: PrinterScope): Step[] {
    const [statement, ...rest] = block;
    if (!statement) return [];
    if (statement.kind === "let") return this.block(rest, scope.with(statement.name, scope.value(statement.value)));
    if (statement.kind === "var") {
      const { index, term, inner } = this.#declare(statement.name, statement.value, scope);
      return [{ kind: "set", variable: index, term }, ...this.block(rest, inner)];
    }
    return [...this.#statement(statement, scope), ...this.block(rest, scope)];
  }

  #declare(
    name: string,
    first: ExpressionText,
    scope: PrinterScope,
  ): { index: number; term: Term; inner: PrinterScope } {
    const { type, term } = scope.evaluate(first, wordOf);
    const index = this.variables++;
    if (index > MOST_VARIABLES) throw new PrinterMistake(first.at, `a printer has at most ${MOST_VARIABLES} variables`);
    return { index, term, inner: scope.with(name, computed(type, variable(index))) };
  }

  #statement(statement: Statement, scope: PrinterScope): Step[] {
    const { at } = statement;
    switch (statement.kind) {
      case "assign":
        return [this.#assign(statement, scope)];
      case "if": {
        const condition = scope.evaluate(statement.condition, isTrue);
        // The branch that a type does not take may name members that the type lacks.
        if (condition.op === "constant")
          return this.block(condition.value ? statement.then : statement.otherwise, scope);
        const [then, otherwise] = [this.block(statement.then, scope), this.block(statement.otherwise, scope)];
        return [{ kind: "if", condition, then, otherwise }];
      }
      case "loop": {
        if (statement.start.length > 0) return this.block([...statement.start, { ...statement, start: [] }], scope);
        const body = [...this.block(statement.body, scope), ...this.block(statement.next, scope)];
        return [{ kind: "while", condition: scope.evaluate(statement.condition, isTrue), body }];
      }
      case "tree": {
        if (++this.#trees > MOST_TREES) throw new PrinterMistake(at, `a printer has at most ${MOST_TREES} trees`);
        const { index, term: root, inner } = this.#declare(statement.name, statement.root, scope);
        const [left, right] = [inner.evaluate(statement.left, wordOf), inner.evaluate(statement.right, wordOf)];
        const body = this.block(statement.body, inner);
        return [{ kind: "tree", variable: index, root, left: left.term, right: right.term, body }];
      }
      default:
        if (statement.kind === "command" && statement.name === "cut") return [CUT];
        if (statement.kind === "command" && statement.name === "require" && this.isLookUp) {
          scope.require(statement.operands[0]!);
          return [];
        }
        if (statement.kind === "command" && ["item", "entry"].includes(statement.name))
          return this.#yield(statement, scope);
        throw new PrinterMistake(at, "this must come before the printer's variables, loops and items");
    }
  }

  #assign({ at, name, operator, value }: Extract<Statement, { kind: "assign" }>, scope: PrinterScope): Step {
    const target = scope.names.get(name);
    const term = target?.place.kind === "word" ? target.place.term : undefined;
    if (!target || term?.op !== "variable" || term.index === 0)
      throw new PrinterMistake(at, `\`${name}\` is not a variable`, [`declare it, as in \`var ${name} = 0\``]);
    const operand = value ? scope.value(value) : computed(INT, constant(1));
    const result = placing(at, () => wordOf(operator ? arithmetic(operator, target, operand) : operand));
    return { kind: "set", variable: term.index, term: result.term };
  }

  #yield({ at, operands }: Command, scope: PrinterScope): Step[] {
    const words: Term[] = [];
    const [first, second] = operands.map((it) => scope.evaluate(it, (value) => yielded(value, words)));
    const item = second ? { key: first, value: second } : { value: first! };
    if (likenessOf((this.item ??= item)) !== likenessOf(item))
      throw new PrinterMistake(at, "all the items of a printer must have one type");
    this.words = words.length;
    const left = this.#left;
    const counting: Step[] = left ? [{ kind: "set", variable: left, term: offsetBy(variable(left), -1) }] : [];
    return [{ kind: "yield", words }, ...counting];
  }
}

function mapTerms(steps: readonly Step[], term: (it: Term) => Term, shift: number): Step[] {
  const inner = (body: readonly Step[]): Step[] => mapTerms(body, term, shift);
  return steps.map((step): Step => {
    switch (step.kind) {
      case "set":
        return { ...step, variable: step.variable + shift, term: term(step.term) };
      case "if":
        return { ...step, condition: term(step.condition), then: inner(step.then), otherwise: inner(step.otherwise) };
      case "while":
        return { ...step, condition: term(step.condition), body: inner(step.body) };
      case "tree": {
        const [root, left, right] = [term(step.root), term(step.left), term(step.right)];
        return { ...step, variable: step.variable + shift, root, left, right, body: inner(step.body) };
      }
      case "yield":
        return { ...step, words: step.words.map(term) };
    }
  });
}

/** A word of the object itself, or of the key that is sought. */
function isArgument(part: Term): boolean {
  if (part.op === "variable") return part.index === 0;
  if (part.op === "load" && offsetInSelf(part.address) !== undefined) return true;
  return part.op !== "constant" && part.op !== "missing" && !readsVariables(part);
}

/**
 * The object's own words become the walk's arguments. So they are read once, from the record, and the object may be in
 * registers.
 */
function walkOf(bound: readonly Step[], { words, variables }: WalkBinder, name: string): LookUp {
  const numbering = new TermNumbering();
  const given = new Map<number, Term>();
  const withArguments = (shift: number): Step[] => {
    const replace = (part: Term): Term | undefined => {
      if (!isArgument(part)) return part.op === "variable" ? variable(part.index + shift) : undefined;
      given.set(numbering.of(part), part);
      return variable([...given.keys()].indexOf(numbering.of(part)));
    };
    return mapTerms(bound, (term) => substituted(term, replace), shift);
  };
  // The first pass counts the arguments, which come before the variables.
  withArguments(0);
  const code = { variables: given.size + variables - 1, steps: withArguments(given.size - 1) };
  return { walk: { name, words, code }, arguments: [...given.values()] };
}

/** A printer's `find` or `guess`, with the names that it sees. */
export interface Finding {
  readonly statement: Extract<Statement, { kind: "find" | "guess" | "shownMethod" }>;
  readonly scope: PrinterScope;
  /** For a mistake in it, which only a look-up meets. Where this returns, the look-up goes through all the items. */
  readonly refuse: (mistake: PrinterMistake) => void;
}

/** An integer takes the type of the keys, since another type may have another order. Undefined where it has neither kind. */
function asKey(sought: Value, { key, value }: Item): Value | undefined {
  const { type } = key ?? value;
  if (isString(key ?? value)) return sought;
  const operand = decayed(sought);
  return isIntegral(type) && isIntegral(operand.type) ? converted(operand, type) : undefined;
}

export function bindWalk(block: Block, scope: PrinterScope, size?: Term, finding?: Finding): View {
  const { self, source } = scope;
  const binder = new WalkBinder();
  const bound = binder.block(block, scope);
  const { item } = binder;
  if (!item) throw new PrinterMistake(block[0]!.at, "this yields no `item` or `entry`");

  const lookUpOf = (key: Value | undefined): LookUp => {
    const own = new WalkBinder(item);
    const { statement, scope: outer } = (key && finding) ?? {};
    const first = statement ? own.block(statement.body, outer!.with(statement.name, key!)) : [];
    const isComplete = statement?.kind === "find";
    const rest = isComplete ? [] : size ? own.counted(block, scope, size) : own.block(block, scope);
    if (own.words === 0) throw new PrinterMistake(statement!.at, "this yields no `item` or `entry`");
    return walkOf([...first, ...rest], own, self.type.name);
  };
  const load = (sought: Value | undefined): LookUp => {
    try {
      return lookUpOf(sought && asKey(sought, item));
    } catch (error) {
      if (error instanceof PrinterMistake) finding?.refuse(error);
      else if (!(error instanceof NotForType)) throw error;
      return lookUpOf(undefined);
    }
  };
  const finder = { object: self, link: source.untilDetached({ load }) };
  return { kind: "items", ...walkOf(bound, binder, self.type.name), size, item, finder };
}
