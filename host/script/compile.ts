// From a script's text to closures, with what each probe must collect. No process is touched.

import { TracepinError } from "../model/error.js";
import { Collector } from "./collector.js";
import { Context, type Shared } from "./context.js";
import { declare, declareAssigned } from "./declarations.js";
import { type GivenTargets, inProgram, type Probe, probesOf } from "./descriptions.js";
import { enable, type Enabling, type Enablings } from "./enablings.js";
import { errors } from "./errors.js";
import { meaningOf } from "./expressions.js";
import { Macros } from "./macros.js";
import { defaultOptions, parseOption, type ScriptOptions } from "./options.js";
import { Output } from "./output.js";
import { parseScript } from "./parse.js";
import { StackTexts } from "./stacks.js";
import { compileClause, type CompiledClause, type Forgive } from "./statements.js";
import type { Item, Source } from "./syntax.js";
import { constantInteger } from "./typed.js";
import { Types } from "./types.js";
import { Allowance } from "./values.js";
import { type Variable, Variables } from "./variables.js";

const MOST_SWEEPS = 16;
/** So many mistakes are not for want of types. */
const MOST_FORGIVEN = 1000;
const NO_PROBE: Probe = { family: "dtrace", name: "BEGIN" };

export interface ScriptRequest {
  readonly sources: readonly Source[];
  /** `$1` and on. */
  readonly macroArguments: readonly string[];
  /** These win over the script's pragmas. */
  readonly options: Partial<ScriptOptions>;
  readonly targets: GivenTargets;
  readonly isJson: boolean;
}

export interface CompiledEnabling extends Enabling {
  readonly compiled: readonly CompiledClause[];
  readonly collector: Collector | undefined;
}

export interface Script {
  readonly shared: Shared;
  readonly enablings: readonly CompiledEnabling[];
  readonly byDescription: Enablings["byDescription"];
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

function sweep(
  shared: Shared,
  all: readonly Enabling[],
  untyped: readonly Variable[],
  forgive?: Forgive,
): CompiledEnabling[] {
  shared.operations = 0;
  shared.hasLearnt = false;
  for (const array of untyped) array.keyTypes = undefined;
  return all.map((enabling) => {
    const { probe, clauses } = enabling;
    const collector = inProgram(probe) ? new Collector() : undefined;
    const compiled = clauses.map((it) => compileClause(it, new Context(shared, probe, collector, meaningOf), forgive));
    return Object.assign(enabling, { compiled, collector });
  });
}

/** A variable may be read above the assignment that gives its type, so the script is read until the types settle. */
function inferTypes(shared: Shared, all: readonly Enabling[], untyped: readonly Variable[]): void {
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
  const { all, byDescription } = enable(clauses, (description) => probesOf(description, macros, targets));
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
