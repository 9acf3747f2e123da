// What the expressions after `collect` stand for at one site.

import { type Collected, DEFAULT_LIMITS, type KeptScope } from "../../model/collection.js";
import type { SiteKind } from "../../model/location.js";
import { cached, once } from "../../model/memo.js";
import { ARGUMENT_REGISTERS, GO_ARGUMENT_REGISTERS } from "../../model/registers.js";
import { subterms, type Term } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import { absent, type Macro, type Scope, type Value, type Variable } from "../../model/value.js";
import type { DynamicType } from "../../model/view.js";
import { bindEntry, bindValue, pointingAt } from "../expression/bind.js";
import { type Group, groupNamed, REGISTER_NAMES, RUN_TIME, SNAPSHOT_TIME } from "../expression/builtins.js";
import { operandFor } from "../expression/conversions.js";
import { misuse } from "../expression/errors.js";
import type { GoroutineTerms } from "../expression/goroutines.js";
import { referent } from "../expression/layout.js";
import { visibleVariables } from "../expression/names.js";
import { isClosure, shapeOf } from "../expression/shape.js";
import { isIncomplete, LONG, VOID } from "../expression/types.js";
import { labelled } from "../expression/views.js";
import { both } from "../expression/terms.js";
import { orNothing } from "../language/errors.js";
import type { Syntax } from "../language/syntax.js";
import { type Action, type Expression, parseExpression, type ScriptSite } from "../language/tracepoint.js";
import type { EntryProbe } from "./entry-probe.js";
import { errors } from "./errors.js";
import { FieldList } from "./fields.js";

export interface ScopedSite extends ScriptSite {
  readonly kind: SiteKind;
  readonly defaults?: readonly string[] | undefined;
  readonly when?: Term | undefined;
  /** Of a return. Those that end the same calls have the same object. */
  readonly entryProbe?: ScopedSite | undefined;
  /** Given where readers will want to pair the start of a call with its end. */
  readonly callFrame?: Term | undefined;
  /** Given in Go code. */
  readonly goroutine?: GoroutineTerms | undefined;
  readonly hasVaryingPc?: boolean | undefined;
}

const parsed = (names: readonly string[]): (() => Expression[]) =>
  once(() => names.map((name) => parseExpression(`$${name}`)));

const EACH_REGISTER = parsed(REGISTER_NAMES);
const EACH_ARGUMENT_REGISTER = parsed(ARGUMENT_REGISTERS.map((_, index) => `arg${index}`));
const EACH_GO_ARGUMENT_REGISTER = parsed(GO_ARGUMENT_REGISTERS.map((_, index) => `arg${index}`));
const ARGUMENTS = parsed(["args"]);
const ARGUMENTS_AND_LOCALS = parsed(["args", "locals"]);

const parsedDefaults = new Map<string, Expression>();

/** Thousands of sites may have the same defaults. */
const parsedOnce = (text: string): Expression => cached(parsedDefaults, text, () => parseExpression(text));

/** What a tracepoint without `collect` collects. */
export function defaultCollect({ kind, scope, defaults }: ScopedSite): readonly Expression[] {
  if (defaults) return defaults.map(parsedOnce);
  if (kind === "address") return EACH_REGISTER();
  const numbered = scope.language === "go" ? EACH_GO_ARGUMENT_REGISTER : EACH_ARGUMENT_REGISTER;
  if (scope.debugInfoAdvice) return scope.atCall ? numbered() : EACH_REGISTER();
  return kind === "line" ? ARGUMENTS_AND_LOCALS() : ARGUMENTS();
}

function noting<T>(notes: Map<string, T>, name: string, found: T | undefined): T | undefined {
  if (found) notes.set(name, found);
  return found;
}

const NONE = new Map<string, never>();
const orNone = <T>(map: ReadonlyMap<string, T>): ReadonlyMap<string, T> => (map.size > 0 ? map : NONE);

type Mentioned = Pick<KeptScope, "globals" | "types" | "macros" | "reachedTypes" | "errno" | "entry">;

export function keptOf(scope: Scope, mentioned: Mentioned = { globals: NONE, types: NONE }): KeptScope {
  const { pc, language, atCall, frameAddress, parameters, locals, given } = scope;
  const { globals, types, macros, reachedTypes, errno, entry } = mentioned;
  // prettier-ignore
  return { pc, language, atCall, frameAddress, parameters, locals, given, entry, globals, types, macros, reachedTypes, errno };
}

/** Whether a tracepoint without `collect` collects the parameters there, and nothing else. */
export function defaultsToArguments(site: ScopedSite): boolean {
  return defaultCollect(site) === ARGUMENTS();
}

const isTime = (tree: Syntax): boolean => tree.kind === "dollar" && tree.name === "time";

type VariableGroup = Extract<Group, "args" | "locals">;

function dereferencedGroup(tree: Syntax): VariableGroup | undefined {
  if (tree.kind !== "unary" || tree.operator !== "*" || tree.operand.kind !== "dollar") return undefined;
  const group = groupNamed(tree.operand.name);
  return group === "args" || group === "locals" ? group : undefined;
}

function leadsToData(variable: Value): boolean {
  const { type } = variable;
  if (type.kind !== "pointer" || isClosure(type) || shapeOf(variable, DEFAULT_LIMITS).kind !== "scalar") return false;
  const target = linkedType(type.target);
  return target.kind !== "function" && target.size > 0 && !isIncomplete(target);
}

const UNTYPED_WORD = /^\$(arg\d+|r[a-z]{2}|r\d+|retword)$/;

function convertedFor({ text, source, offset }: Expression, letter: string, value: Value): Value {
  const isUntyped = UNTYPED_WORD.test(text) || (text === "$retval" && value.type === LONG);
  return pointingAt(source, offset, () => {
    const operand = operandFor(letter, value, isUntyped);
    if (!operand) throw misuse.badConversion(letter, value.type);
    return operand;
  });
}

/** Gathers what is collected at a site, and notes what is asked of its scope so that the trace can keep it. */
export class ProbeSite {
  readonly kind: SiteKind;
  readonly scope: Scope;
  readonly list = new FieldList();
  /** Of `printf`. */
  readonly operands: Collected[] = [];
  readonly #collected = new Map<string, Collected>();
  readonly #globals = new Map<string, Value>();
  readonly #types = new Map<string, Type>();
  readonly #macros = new Map<string, Macro>();
  #reachedTypes: Map<string, readonly DynamicType[]> | undefined;
  #errno: Value | undefined;

  constructor(
    { kind, scope, goroutine }: Pick<ScopedSite, "kind" | "scope" | "goroutine">,
    readonly opened?: EntryProbe,
  ) {
    const { pc, language, atCall, frameAddress, parameters, locals, debugInfoAdvice } = scope;
    const given = goroutine
      ? new Map([...(scope.given ?? []), ["task", goroutine.task], ["parent_task", goroutine.parentTask]])
      : scope.given;
    this.kind = kind;
    // prettier-ignore
    this.scope = {
      pc, language, atCall, frameAddress, parameters, locals, given, debugInfoAdvice,
      entry: opened?.site.scope,
      global: (name) => noting(this.#globals, name, scope.global(name)),
      type: (name) => noting(this.#types, name, scope.type(name)),
      macro: (name) => noting(this.#macros, name, scope.macro?.(name)),
      dynamicTypes: () => (this.#reachedTypes ??= new Map<string, readonly DynamicType[]>()),
      errno: () => (this.#errno ??= scope.errno()),
    };
  }

  get collected(): Collected[] {
    return [...this.#collected.values()];
  }

  keptScope(): KeptScope {
    const [globals, types] = [orNone(this.#globals), orNone(this.#types)];
    const macros = this.#macros.size > 0 ? this.#macros : undefined;
    const [reachedTypes, errno, entry] = [this.#reachedTypes, this.#errno, this.opened?.site.keptScope()];
    return keptOf(this.scope, { globals, types, macros, reachedTypes, errno, entry });
  }

  collect(action: Action): void {
    const { tree, name, conversion } = action;
    const group = tree.kind === "dollar" && !name && !conversion ? groupNamed(tree.name) : undefined;
    if (group) return this.#spread(group, action);
    const pointers = !name && !conversion && dereferencedGroup(tree);
    if (pointers) return this.#spreadTargets(pointers, action);
    const { opened } = this;
    const whole = opened && bindEntry(action, this.scope);
    const operandOf = (value: Value): Value => (conversion ? convertedFor(action, conversion, value) : value);
    const shown = whole && operandOf(whole);
    if (!shown || shapeOf(shown, opened.limits).kind === "scalar") {
      const value = isTime(tree) ? SNAPSHOT_TIME : conversion ? this.#bind(action) : labelled(this.#bind(action));
      return this.#addAction(action, "value", value, operandOf(value));
    }
    for (const value of new Set([whole, shown])) opened.keepWhole(value);
    this.#addAction(action, "entry", whole, shown);
  }

  /** For its effect on state variables alone. */
  evaluate(expression: Expression): void {
    this.#bind(expression);
  }

  miss(action: Action, why: string): void {
    const value = { type: VOID, place: absent(why) };
    this.#addAction(action, "value", value, value);
  }

  #addAction(action: Action, kind: "value" | "entry", value: Value, operand: Value): void {
    const { text, name = text, format, conversion } = action;
    if (conversion) this.operands.push({ name, kind, value: operand });
    if (conversion && this.#collected.has(name)) return;
    this.#collected.set(name, {
      name,
      kind,
      value,
      ...(name !== text && { expression: text }),
      ...(format && { format }),
    });
  }

  /**
   * Each mention of a state variable becomes a field of its own, which every later use takes from the record. So it
   * happens once, in order, and whether or not the expression around it can be worked out.
   */
  #bind(expression: Expression): Value {
    const mentions: { term: Term; guard: Term }[] = [];
    const value = bindValue(expression, this.scope, (state, guard) => {
      const term = both(guard, state);
      mentions.push({ term, guard });
      return term;
    });
    for (const { term, guard } of mentions) {
      // One reading of the clock serves all that is collected.
      if (subterms([term]).has(RUN_TIME)) this.list.hold(RUN_TIME);
      this.list.need(guard);
      this.list.hold(term);
    }
    return value;
  }

  #spread(group: Group, expression: Action): void {
    const format = expression.format && { format: expression.format };
    if (group === "stack") return void this.#collected.set(expression.text, { name: expression.text, kind: "stack" });
    if (group === "regs") return EACH_REGISTER().forEach((register) => this.collect({ ...register, ...format }));
    const isArgs = group === "args";
    for (const { name, ...value } of this.#variablesOf(group, expression)) {
      // A key that is already there is this parameter, a local that hides it, or a name that `as` gave.
      const earlier = this.#collected.get(name);
      if (earlier && (isArgs || earlier.expression !== undefined)) continue;
      this.#collected.set(name, { name, kind: "value", value: referent(value), ...format });
    }
  }

  /** `*$args` and `*$locals` stand for `*p`, for each variable that would show only an address. */
  #spreadTargets(group: VariableGroup, action: Action): void {
    for (const { name } of this.#variablesOf(group, action).filter(leadsToData))
      orNothing(() => this.collect({ ...parseExpression(`*${name}`), format: action.format }));
  }

  #variablesOf(group: VariableGroup, expression: Action): Variable[] {
    const { parameters, locals, debugInfoAdvice } = this.scope;
    if (debugInfoAdvice) throw errors.noDebugInfo(expression, debugInfoAdvice());
    return visibleVariables(group === "args" ? { parameters, locals: [] } : { parameters: [], locals });
  }
}
