// From a script's text to instructions for each of its probes. No process is touched.

import { readStatus } from "../../command/machine.js";
import { namesOfExpected } from "../../compile/language/errors.js";
import type { ScriptSite } from "../../compile/language/tracepoint.js";
import { parse, SyntaxError as GrammarError } from "../../generated/d.js";
import { Context, type Setting, type Shared } from "./context.js";
import { declare, declareAssigned } from "./declarations.js";
import { type GivenTargets, inProgram, type Probe, type ProgramProbe } from "./descriptions.js";
import { enable, type Enabling } from "./enablings.js";
import { errors } from "./errors.js";
import { meaningOf } from "./expressions.js";
import { LONGEST_SITE_NAME } from "./hit.js";
import { instructionsIn, operandsOf } from "./instructions.js";
import { Macros } from "./macros.js";
import { defaultOptions, parseOption, type ScriptOptions } from "./options.js";
import { Output } from "./output.js";
import { preprocessed } from "./preprocessor.js";
import { StackTexts } from "./processes.js";
import { type Draft, findConstants, type Residence, settleResidence } from "./residence.js";
import { ScriptScope } from "./scope.js";
import { Speculations } from "./speculation.js";
import { bindClause } from "./statements.js";
import { bytesOf } from "./strings.js";
import type { Description, DSource, Item } from "./syntax.js";
import { constantInteger } from "./typed.js";
import { STANDARD_TYPE_NAMES, Types } from "./types.js";
import { Allowance } from "./values.js";
import { VariableStore } from "./variable-store.js";
import { type DVariable, Variables } from "./variables.js";

const MAX_DEPTH = 200;

/** Several sources make one script, so a type of one is known in the next. */
function parseScript(sources: readonly DSource[]): Item[] {
  const typeNames = new Set(STANDARD_TYPE_NAMES);
  let tagCount = 0;
  const newTag = (): string => `<unnamed ${++tagCount}>`;
  return sources.flatMap((source) => {
    try {
      return parse(source.text, { source, errors, typeNames, newTag, bytesOf, maxDepth: MAX_DEPTH }) as Item[];
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      const expected = (error.expected ?? []).filter(({ type }) => type !== "end");
      throw errors.unexpected({ source, offset: error.location.start.offset }, namesOfExpected(expected));
    }
  });
}

const MOST_SWEEPS = 16;
/** So many mistakes are not for want of types. */
const MOST_FORGIVEN = 1000;
const NO_PROBE: Probe = { family: "dtrace", name: "BEGIN" };

export interface ScriptRequest {
  readonly sources: readonly DSource[];
  /** With these, the preprocessor runs even where the script has no directive. */
  readonly cppFlags?: readonly string[] | undefined;
  /** `$1` and on. */
  readonly macroArguments: readonly string[];
  /** The command line's options, which win over the script's pragmas. */
  readonly options: Partial<ScriptOptions>;
  readonly targets: GivenTargets;
  readonly followsForks?: boolean | undefined;
  readonly isJson: boolean;
}

function optionsOf(items: readonly Item[], given: Partial<ScriptOptions>): ScriptOptions {
  const pragmas = items.flatMap((item) => (item.kind === "option" ? [parseOption(item.text, item.at)] : []));
  return [...pragmas, given].reduce<ScriptOptions>((all, some) => ({ ...all, ...some }), defaultOptions());
}

function sharedFor(request: ScriptRequest, options: ScriptOptions, macros: Macros, pids: readonly number[]): Shared {
  const output = new Output(options, request.isJson);
  const shared: Shared = {
    options,
    macros,
    hasTarget: request.targets.isLaunched || pids.length > 0,
    pids,
    target: pids[0],
    types: new Types(
      (node) => constantInteger(new Context(shared, { probe: NO_PROBE }, meaningOf).check(node)),
      options.strsize,
    ),
    variables: new Variables(),
    store: new VariableStore(new Allowance(options.dynvarsize)),
    inlines: new Map(),
    aggregations: new Map(),
    aggregationAllowance: new Allowance(options.aggsize),
    output,
    speculations: new Speculations(options, output),
    translators: [],
    stacks: new StackTexts(),
    textLimit: options.strsize,
    namesCode: false,
    fromProgram: new Set(),
    madeByHost: new Set(),
    hasLearnt: false,
    operations: 0,
  };
  return shared;
}

/** The most bytes of a text that these clauses hold, besides those that they read. */
function longestTextIn({ bound }: Draft): number {
  const instructions = bound.flatMap((clause) => [...instructionsIn(clause.instructions)]);
  return instructions.reduce((most, it) => {
    if (it.kind === "siteName") return Math.max(most, LONGEST_SITE_NAME);
    const held =
      it.kind === "call" || it.kind === "aggregate"
        ? []
        : it.kind === "if"
          ? [it.result?.then, it.result?.otherwise]
          : operandsOf(it);
    return Math.max(most, ...held.map((operand) => (typeof operand === "string" ? operand.length : 0)));
  }, 0);
}

export class Script {
  readonly shared: Shared;
  readonly enablings: readonly Enabling[];
  /** What each description stands for. A description must match something in one of its enablings. */
  readonly byDescription: ReadonlyMap<Description, readonly Enabling[]>;
  /** It rises whenever a site has shown the type of a variable. */
  revision = 0;
  #residence: Residence | undefined;
  #drafts: Draft[];
  /** The arrays whose keys have no declared types. */
  readonly #untyped: readonly DVariable[];
  /** Those that assign values of the program to variables. */
  readonly #awaitingTypes = new Set<Enabling>();
  /** Those that use values of the program as strings or as arrays' keys. */
  readonly #mayNeedHost = new Set<Enabling>();
  /** Those of them that may get their first sites after the program's variables are settled. */
  readonly #awaitingSites = new Set<Enabling>();

  constructor(private readonly request: ScriptRequest) {
    const { sources, macroArguments, targets } = request;
    const items = parseScript(preprocessed(sources, request.cppFlags));
    const clauses = items.filter((item) => item.kind === "clause");
    if (clauses.length === 0) throw errors.noClause();
    const options = optionsOf(items, request.options);
    const macros = new Macros(macroArguments, options);
    [this.enablings, this.byDescription] = enable(clauses, macros, targets);
    const named = this.enablings.flatMap(({ probe }) =>
      inProgram(probe) && probe.pid !== undefined ? [probe.pid] : [],
    );
    this.shared = sharedFor(request, options, macros, [...new Set([...targets.pids, ...named])]);
    declare(this.shared, items);
    this.#untyped = declareAssigned(this.shared, clauses);
    this.#drafts = this.#inferTypes();
    macros.refuseUnused(items);
  }

  /** It is settled by the first plan. */
  get residence(): Residence {
    if (this.#residence) return this.#residence;
    findConstants(this.#drafts);
    this.shared.textLimit = Math.max(this.shared.textLimit, ...this.#sweep().map(longestTextIn));
    return (this.#residence = settleResidence(this.shared, this.#sweep()));
  }

  bind(enabling: Enabling, setting: Omit<Setting, "probe">): Draft {
    const awaitsSites = this.#awaitingSites.has(enabling);
    const context = new Context(this.shared, { ...setting, probe: enabling.probe, awaitsSites }, meaningOf);
    const bound = enabling.clauses.map((clause) => bindClause(clause, context));
    if (context.awaitsTypes) this.#awaitingTypes.add(enabling);
    if (context.mayNeedHost) this.#mayNeedHost.add(enabling);
    return { ...enabling, bound, memoryUsed: context.memoryUsed, unknownCount: context.unknownCount };
  }

  /** Before each plan: learns the types of the variables that are assigned values of the program. */
  inspect(pid: number, sitesOf: (enabling: Enabling) => Iterable<ScriptSite>, mayMatchNothing: boolean): void {
    const { shared } = this;
    const isFirst = !this.#residence;
    shared.target ??= pid;
    if (isFirst && shared.pids.length <= 1 && !this.request.followsForks)
      shared.execname = bytesOf(readStatus(pid)?.get("Name") ?? "");
    const isOpen = shared.variables.all.some(({ awaitsType, isSettled }) => awaitsType && !isSettled);
    // A variable that depends on an enum's name, or has a struct as a key, cannot be kept by the program.
    const mayBeKept = isFirst && shared.variables.all.some(({ scope }) => scope !== "global");
    const sites = Array.from(
      new Set([...(isOpen ? this.#awaitingTypes : []), ...(mayBeKept ? this.#mayNeedHost : [])]),
      (enabling) => [enabling, [...sitesOf(enabling)]] as const,
    );
    if (mayBeKept && mayMatchNothing)
      for (const [enabling, found] of sites) if (found.length === 0) this.#awaitingSites.add(enabling);
    const learn = (assumesTypes: boolean): void => {
      for (const [enabling, found] of sites) {
        for (const site of found) {
          shared.operations = 0;
          this.bind(enabling, {
            scope: new ScriptScope(enabling.probe as ProgramProbe, site),
            survive: () => undefined,
            assumesTypes,
          });
        }
      }
      // What one variable has learnt may pass to another in any clause.
      if (sites.length > 0) this.#sweep(() => undefined);
      if (shared.hasLearnt) this.revision++;
    };
    this.#untilSettled(() => learn(false));
    // A variable that is assigned a sum of itself, as by `+=`, would wait for ever.
    if (shared.variables.all.some(({ isTypeOpen }) => isTypeOpen)) this.#untilSettled(() => learn(true));
    if (isFirst) this.#drafts = this.#inferTypes();
    void this.residence;
  }

  #untilSettled(sweep: () => void): void {
    for (let count = 0; count < MOST_SWEEPS && (count === 0 || this.shared.hasLearnt); count++) {
      this.shared.hasLearnt = false;
      sweep();
    }
  }

  /** A variable may be read above the assignment that gives its type, so the script is read until the types settle. */
  #inferTypes(): Draft[] {
    let forgiven = 0;
    this.#untilSettled(() =>
      this.#sweep((mistake) => {
        if (++forgiven > MOST_FORGIVEN) throw mistake;
      }),
    );
    return this.#sweep();
  }

  #sweep(survive?: Setting["survive"]): Draft[] {
    this.shared.operations = 0;
    if (!this.#residence) for (const array of this.#untyped) array.keyTypes = undefined;
    return this.enablings.map((enabling) => this.bind(enabling, { survive }));
  }
}
