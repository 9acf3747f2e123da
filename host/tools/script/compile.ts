// From a script's text to closures, with what each probe must collect. No process is touched.

import { namesOfExpected } from "../../compile/language/errors.js";
import { parse, SyntaxError as GrammarError } from "../../generated/d.js";
import { TracepinError } from "../../model/error.js";
import { isGlob } from "../../symbols/names/patterns.js";
import { Aggregation } from "./aggregations.js";
import { BUILTINS } from "./builtins.js";
import { HitCollector } from "./collector.js";
import { Context, type Shared } from "./context.js";
import { type GivenTargets, inProgram, Macros, type Probe, probesOf } from "./descriptions.js";
import { errors } from "./errors.js";
import { meaningOf } from "./expressions.js";
import { defaultOptions, parseOption, type ScriptOptions } from "./options.js";
import { Output } from "./output.js";
import { StackTexts } from "./processes.js";
import { compileClause, type CompiledClause, type Forgive } from "./statements.js";
import { type Clause, type Description, type DNode, type DSource, type Item, nodesOfClause } from "./syntax.js";
import { constantInteger } from "./typed.js";
import { LONG, STANDARD_TYPE_NAMES, STRING, Types } from "./types.js";
import { Allowance } from "./values.js";
import { bytesOf } from "./strings.js";
import { type DVariable, Variables } from "./variables.js";

const MAX_DEPTH = 200;

/** Several sources make one script, so a type of one is known in the next. */
function parseScript(sources: readonly DSource[]): Item[] {
  const typeNames = new Set(STANDARD_TYPE_NAMES);
  return sources.flatMap((source) => {
    try {
      return parse(source.text, { source, errors, typeNames, bytesOf, maxDepth: MAX_DEPTH }) as Item[];
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      const expected = (error.expected ?? []).filter(({ type }) => type !== "end");
      throw errors.unexpected({ source, offset: error.location.start.offset }, namesOfExpected(expected));
    }
  });
}

// Gathers the names that a script declares, or brings into being by assigning to them.

function isTaken({ inlines, types }: Shared, name: string): boolean {
  return BUILTINS.has(name) || inlines.has(name) || types.enumerators.has(name);
}

function declareVariable(shared: Shared, item: Extract<Item, { kind: "variable" }>): void {
  const { types, variables } = shared;
  const { at, scope, name, keys = [], length } = item;
  const element = types.resolve(item.type);
  // An array of characters is used as a string. Any other is kept as an associative one is.
  const isString = length !== undefined && element.name === "char";
  const type = isString ? STRING : element;
  const earlier = variables.find(scope, name);
  if ((scope === "global" && isTaken(shared, name)) || (earlier && earlier.type.name !== type.name))
    throw errors.redeclared(at, name);
  const variable = variables.add(scope, name, type);
  variable.keyTypes = length && !isString ? [LONG] : keys.map((key) => types.resolve(key));
  variable.hasDeclaredKeys = true;
}

function declare(shared: Shared, items: readonly Item[]): void {
  for (const item of items) {
    if (item.kind === "type") shared.types.resolve(item.type);
    if (item.kind === "typedef") shared.types.alias(item);
    if (item.kind === "variable") declareVariable(shared, item);
    if (item.kind !== "inline") continue;
    if (isTaken(shared, item.name) || shared.variables.find("global", item.name))
      throw errors.redeclared(item.at, item.name);
    shared.inlines.set(item.name, item);
  }
}

function addVariable(shared: Shared, node: DNode): DVariable | undefined {
  if (node.kind !== "name" || (node.scope === "global" && isTaken(shared, node.name))) return undefined;
  return shared.variables.add(node.scope, node.name);
}

/** Gives the arrays whose keys have no declared types. Aggregations are printed in the order of their first mention. */
function declareAssigned(shared: Shared, clauses: readonly Clause[]): DVariable[] {
  const { aggregations, aggregationAllowance, variables } = shared;
  for (const node of clauses.flatMap((clause) => [...nodesOfClause(clause)])) {
    if (node.kind === "aggregation" && !aggregations.has(node.name)) {
      aggregations.set(node.name, new Aggregation(node.name, aggregationAllowance));
    }
    if (node.kind !== "assign" && node.kind !== "step") continue;
    if (node.target.kind === "index") addVariable(shared, node.target.operand);
    const scalar = addVariable(shared, node.target);
    if (scalar) scalar.keyTypes ??= [];
  }
  return variables.all.filter(({ keyTypes }) => keyTypes === undefined);
}

const MOST_SWEEPS = 16;
/** So many mistakes are not for want of types. */
const MOST_FORGIVEN = 1000;
const NO_PROBE: Probe = { family: "dtrace", name: "BEGIN" };

export interface ScriptRequest {
  readonly sources: readonly DSource[];
  /** `$1` and on. */
  readonly macroArguments: readonly string[];
  /** The command line's options, which win over the script's pragmas. */
  readonly options: Partial<ScriptOptions>;
  readonly targets: GivenTargets;
  readonly isJson: boolean;
}

export interface CompiledEnabling extends Enabling {
  readonly compiled: readonly CompiledClause[];
  readonly collector: HitCollector | undefined;
}

export interface Script {
  readonly shared: Shared;
  readonly enablings: readonly CompiledEnabling[];
  /** What each description stands for. A description must match something in one of its enablings. */
  readonly byDescription: ReadonlyMap<Description, readonly Enabling[]>;
  /** The processes to attach to: those of the command line, then those that providers name. */
  readonly pids: readonly number[];
}

function optionsOf(items: readonly Item[], given: Partial<ScriptOptions>): ScriptOptions {
  const pragmas = items.flatMap((item) => (item.kind === "option" ? [parseOption(item.text, item.at)] : []));
  return [...pragmas, given].reduce<ScriptOptions>((all, some) => ({ ...all, ...some }), defaultOptions());
}

function sharedFor(options: ScriptOptions, macros: Macros, hasTarget: boolean, isJson: boolean): Shared {
  const shared: Shared = {
    options,
    macros,
    hasTarget,
    types: new Types((node) => constantInteger(new Context(shared, NO_PROBE, undefined, meaningOf).check(node))),
    variables: new Variables(new Allowance(options.dynvarsize)),
    inlines: new Map(),
    aggregations: new Map(),
    aggregationAllowance: new Allowance(options.aggsize),
    output: new Output(options, isJson),
    stacks: new StackTexts(),
    namesCode: false,
    hasLearnt: false,
    operations: 0,
  };
  return shared;
}

function sweep(shared: Shared, all: Enabling[], untyped: DVariable[], forgive?: Forgive): CompiledEnabling[] {
  shared.operations = 0;
  shared.hasLearnt = false;
  for (const array of untyped) array.keyTypes = undefined;
  return all.map((enabling) => {
    const { probe, clauses } = enabling;
    const collector = inProgram(probe) ? new HitCollector() : undefined;
    const compiled = clauses.map((it) => compileClause(it, new Context(shared, probe, collector, meaningOf), forgive));
    return Object.assign(enabling, { compiled, collector });
  });
}

/** A variable may be read above the assignment that gives its type, so the script is read until the types settle. */
function inferTypes(shared: Shared, all: Enabling[], untyped: DVariable[]): void {
  let forgiven = 0;
  const forgive: Forgive = (error) => {
    if (!(error instanceof TracepinError) || ++forgiven > MOST_FORGIVEN) throw error;
  };
  for (let count = 0; count < MOST_SWEEPS && (count === 0 || shared.hasLearnt); count++)
    sweep(shared, all, untyped, forgive);
}

export function compileScript({ sources, macroArguments, options: given, targets, isJson }: ScriptRequest): Script {
  const items = parseScript(sources);
  const clauses = items.filter((item) => item.kind === "clause");
  if (clauses.length === 0) throw errors.noClause();
  const options = optionsOf(items, given);
  const macros = new Macros(macroArguments, options);
  const [all, byDescription] = enable(clauses, macros, targets);
  const named = all.flatMap(({ probe }) => (inProgram(probe) && probe.pid !== undefined ? [probe.pid] : []));
  const pids = [...new Set([...targets.pids, ...named])];

  const shared = sharedFor(options, macros, targets.isLaunched || pids.length > 0, isJson);
  declare(shared, items);
  const untyped = declareAssigned(shared, clauses);
  inferTypes(shared, all, untyped);
  const enablings = sweep(shared, all, untyped);
  macros.refuseUnused(items);
  return { shared, enablings, byDescription, pids };
}

// Which clauses run at which probes. Clauses with one description share a tracepoint, where that keeps their order.

export interface Enabling {
  readonly probe: Probe;
  /** The first description that named the probe. */
  readonly description: Description;
  readonly clauses: Clause[];
}

const identityOf = (probe: Probe): string =>
  JSON.stringify(inProgram(probe) ? { ...probe, location: undefined } : { name: probe.name });

const mayMeet = (a: string, b: string): boolean => a === b || isGlob(a) || isGlob(b);

/** Tracepoints at one site fire in their order, so a clause cannot join one across another that may share a site. */
function mayCoincide(a: Probe, b: Probe): boolean {
  if (!inProgram(a) || !inProgram(b) || a.family !== b.family) return false;
  return mayMeet(a.name, b.name) && mayMeet(a.function, b.function);
}

function enable(clauses: Clause[], macros: Macros, targets: GivenTargets): [Enabling[], Script["byDescription"]] {
  const all: Enabling[] = [];
  const latest = new Map<string, number>();
  const byDescription = new Map<Description, Enabling[]>();
  const join = (probe: Probe, description: Description): Enabling => {
    const identity = identityOf(probe);
    const index = latest.get(identity);
    if (index !== undefined && !all.slice(index + 1).some((it) => mayCoincide(it.probe, probe))) return all[index]!;
    latest.set(identity, all.length);
    all.push({ probe, description, clauses: [] });
    return all.at(-1)!;
  };
  for (const clause of clauses) {
    for (const description of clause.probes) {
      const enablings = probesOf(description, macros, targets).map((probe) => join(probe, description));
      for (const enabling of enablings) enabling.clauses.push(clause);
      byDescription.set(description, enablings);
    }
  }
  return [all, byDescription];
}
