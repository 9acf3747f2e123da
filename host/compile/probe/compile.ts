import {
  type Collected,
  type Collection,
  type CollectionLimits,
  expressionOf,
  type KeptScope,
} from "../../model/collection.js";
import { type Field, type EntryProgram, type ProbeProgram, rootsOf, termsOf } from "../../model/probe.js";
import { layOut, MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import { EVENT_PC, missing, splitOffset, subterms, type Term } from "../../model/term.js";
import type { Scope, Value } from "../../model/value.js";
import { bindCondition } from "../expression/bind.js";
import { DURATION } from "../expression/builtins.js";
import { certainFailure, expandedSize } from "../expression/terms.js";
import { attempt, locating, SourceError } from "../language/errors.js";
import type { Action, Expression, ProbeScript, ScriptedProbe, TracepointSpec } from "../language/tracepoint.js";
import { defaultCollect, defaultsToArguments, keptOf, ProbeSite, type ScopedSite } from "./collect.js";
import { EntryProbe } from "./entry-probe.js";
import { errors } from "./errors.js";
import { follow } from "./follow.js";
import { recordMachine } from "./held.js";
import { Sharing } from "./sharing.js";

export { describeScope, type VariableDescription } from "./describe.js";
export { checkStateVariables } from "./state-variables.js";

/** The most operations in all the terms of one probe program. */
const MAX_PROGRAM_SIZE = 250_000;

/** Left out of the bytes that values share, for the few words by which each may overrun its part. */
const OVERRUN_RESERVE = 4096;

const KEPT_BYTES = { address: { op: "call", part: "kept" }, length: { op: "call", part: "keptLength" } } as const;

export interface CompiledClauses {
  readonly program: ProbeProgram;
  readonly collection: Collection;
  /** Of a return. */
  readonly entryProbe?: EntryProgram | undefined;
}

/** The mistakes in one clause. One at some sites is survived there. One at all of them is the user's. */
class Mistakes {
  #isSoundSomewhere = false;
  #telling: { readonly mistake: SourceError; readonly hasDebugInfo: boolean } | undefined;

  constructor(readonly clause: Expression) {}

  survive<T>({ scope }: ProbeSite, work: () => T, instead: (why: string) => T): T {
    const outcome = locating(this.clause.origin, () => attempt(work));
    if (!(outcome instanceof SourceError)) {
      this.#isSoundSomewhere = true;
      return outcome;
    }
    // A site with debug information has more to say, such as what is in scope.
    const hasDebugInfo = !scope.debugInfoAdvice;
    if (!this.#telling || (hasDebugInfo && !this.#telling.hasDebugInfo))
      this.#telling = { mistake: outcome, hasDebugInfo };
    return instead(outcome.reason);
  }

  throwIfEverywhere(): void {
    locating(this.clause.origin, () => {
      if (this.#telling && !this.#isSoundSomewhere) throw this.#telling.mistake;
    });
  }
}

function decidableCondition(expression: Expression, scope: Scope): Term {
  const condition = bindCondition(expression, scope);
  const why = certainFailure(condition);
  if (why !== undefined) throw errors.undecidable(expression, why);
  return condition;
}

const valueOf = (item: Collected): Value | undefined => (item.kind === "stack" ? undefined : item.value);

/** Every record has its time, so that takes no field. */
const isOfSnapshot = ({ place }: Value): boolean =>
  place.kind === "word" && [...subterms([place.term])].some(({ op }) => op === "snapshotTime");

function followAll({ collected: named, operands, list }: ProbeSite, limits: CollectionLimits, isAsked: boolean): void {
  const isNamed = (operand: Collected): boolean => named.some((item) => valueOf(item) === valueOf(operand));
  const collected = [...named, ...operands.filter((operand) => !isNamed(operand))];
  collected.forEach((item, index) => {
    if (item.kind === "stack") list.add({ kind: "stack", limit: limits.stackDepth });
    const share = (MAX_SNAPSHOT_BYTES - OVERRUN_RESERVE - list.maxSize) / (collected.length - index);
    if (item.kind === "value" && !isOfSnapshot(item.value))
      follow(list, item.value, limits, Math.floor(share), isAsked);
  });
  // A trace has names for the addresses in its stacks, and for no others.
  if (collected.some((item) => expressionOf(item) === "$caller") && !collected.some(({ kind }) => kind === "stack"))
    list.add({ kind: "stack", limit: 1 });
}

/** Adds the fields that readers need besides those of the values, and says where they are. */
function bearingsOf(
  { recordsMatch, script, untimedIn }: TracepointSpec,
  { list, opened }: ProbeSite,
  { kind, callFrame, goroutine, hasVaryingPc, module, scope }: ScopedSite,
): Pick<Collection, "metadata" | "entry"> {
  const task = goroutine && { goroutine: list.metadataField(goroutine.word) };
  if (hasVaryingPc) return { metadata: { ...task, pc: list.metadataField(EVENT_PC) } };
  // A site gives its own `$duration` where it cannot tell the true one.
  const isTimed = opened && !script && module !== untimedIn && !scope.given?.has("duration");
  const metadata = {
    ...task,
    ...(goroutine?.address &&
      callFrame &&
      kind === "call" && { goroutineAddress: list.metadataField(goroutine.address) }),
    callFrame: callFrame && list.metadataField(callFrame),
    duration: isTimed ? list.metadataField(DURATION) : undefined,
    ...(recordsMatch && { isMatch: list.metadataField({ op: "call", part: "isMatch" }) }),
  };
  const kept = opened?.program.kept ?? [];
  if (kept.length === 0) return task || callFrame || opened ? { metadata } : {};
  list.add({ kind: "span", ...KEPT_BYTES, limit: layOut(kept).maxSize });
  return { metadata, entry: { index: list.fields.length - 1, fields: kept } };
}

/** GDB looks for the parameters of unoptimised code in the stack slots that the prologue has yet to fill, and needs their address. */
function holdSlotBase({ scope, list }: ProbeSite): void {
  const home = scope.parameters.find((it) => it.home)?.home;
  const base = home && splitOffset(home).base;
  if (base?.op === "register" && base.register === "rsp") list.hold(base);
}

function checkSize(spec: TracepointSpec, fields: readonly Field[]): void {
  const { maxSize } = layOut(fields);
  if (maxSize > MAX_SNAPSHOT_BYTES) throw errors.snapshotTooLarge(spec.text, maxSize, MAX_SNAPSHOT_BYTES);
  const operations = fields.flatMap(termsOf).reduce((sum, term) => sum + expandedSize(term), 0);
  if (operations > MAX_PROGRAM_SIZE) throw errors.programTooLarge(spec.text, MAX_PROGRAM_SIZE);
}

/** A site whose expressions have been bound. */
interface Bound {
  readonly site: ScopedSite;
  readonly probeSite: ProbeSite;
  readonly condition: Term | undefined;
  readonly scripted?: ScriptedProbe | undefined;
}

class Compiler {
  readonly #entryProbes = new Map<ScopedSite, EntryProbe>();
  readonly #sharing = new Sharing();
  /** For sites that collect their parameters and nothing else. */
  readonly #byParameters = new Map<Scope["parameters"], CompiledClauses>();
  readonly #inCondition: Mistakes | undefined;
  readonly #script: ReturnType<ProbeScript["compiler"]> | undefined;
  readonly #inActions: readonly (readonly [Action, Mistakes])[];

  constructor(
    readonly spec: TracepointSpec,
    readonly limits: CollectionLimits,
  ) {
    this.#script = spec.script?.compiler(limits);
    this.#inCondition = spec.condition && new Mistakes(spec.condition);
    this.#inActions = (spec.collect ?? []).map((action) => [action, new Mistakes(action)]);
  }

  /** What a call's start keeps is known only when all its returns are bound, so a return is left unfinished. */
  begin(site: ScopedSite): CompiledClauses | Bound {
    const { spec } = this;
    if (site.entryProbe) return this.#bind(site);
    const isParticular =
      spec.collect ?? spec.condition ?? site.when ?? site.callFrame ?? site.goroutine ?? site.hasVaryingPc;
    if (isParticular || spec.holdsFor || !defaultsToArguments(site)) return this.finish(this.#bind(site));
    const scope = this.#shared(keptOf(site.scope));
    let alike = this.#byParameters.get(scope.parameters);
    if (!alike) this.#byParameters.set(scope.parameters, (alike = this.finish(this.#bind(site), scope)));
    const { collected, fields, limits } = alike.collection;
    return { program: alike.program, collection: { collected, fields, scope, limits } };
  }

  #bind(site: ScopedSite): Bound {
    const { entryProbe } = site;
    if (entryProbe && !this.#entryProbes.has(entryProbe))
      this.#entryProbes.set(entryProbe, new EntryProbe(new ProbeSite(entryProbe), this.limits));
    const probeSite = new ProbeSite(site, entryProbe && this.#entryProbes.get(entryProbe));
    if (this.spec.holdsFor) recordMachine(probeSite);
    const decide = (): Term => decidableCondition(this.spec.condition!, probeSite.scope);
    const condition = this.#inCondition?.survive(probeSite, decide, missing);
    for (const [action, mistakes] of this.#inActions) {
      mistakes.survive(
        probeSite,
        () => (action.isSilent ? probeSite.evaluate(action) : probeSite.collect(action)),
        (why) => void (action.isSilent || probeSite.miss(action, why)),
      );
    }
    if (!this.spec.collect) for (const expression of defaultCollect(site)) probeSite.collect(expression);
    const scripted = this.#script?.compile({ ...site, scope: probeSite.scope });
    probeSite.list.fields.push(...(scripted?.fields ?? []));
    return { site, probeSite, condition: condition ?? scripted?.condition, scripted };
  }

  finish({ site, probeSite, condition, scripted }: Bound, kept?: KeptScope): CompiledClauses {
    const { spec, limits } = this;
    followAll(probeSite, limits, spec.collect !== undefined);
    if (probeSite.collected.length > 0) holdSlotBase(probeSite);
    // Whoever compiled these knows them by their indexes.
    probeSite.list.fields.push(...(spec.program?.fields ?? []));
    const bearings = bearingsOf(spec, probeSite, site);
    const program = this.#sharing.of<ProbeProgram>({
      when: site.when,
      statements: scripted?.statements,
      condition: condition ?? spec.program?.condition,
      fields: probeSite.list.fields,
      holdsWhile: spec.program?.holdsWhile,
      holdsFor: spec.holdsFor,
    });
    const { opened } = probeSite;
    opened?.keepWordsFor(rootsOf(program));
    const [collected, scope] = [this.#sharing.of(probeSite.collected), kept ?? this.#shared(probeSite.keptScope())];
    const collection = {
      collected,
      fields: program.fields,
      scope,
      limits,
      ...bearings,
      ...(spec.printf !== undefined && {
        printf: this.#sharing.of({ format: spec.printf, operands: probeSite.operands }),
      }),
      ...(scripted && { script: this.#sharing.of(scripted.script) }),
    };
    return { program, collection, entryProbe: opened?.program };
  }

  #shared(scope: KeptScope): KeptScope {
    const sharing = this.#sharing;
    const [parameters, locals] = [sharing.variables(scope.parameters), sharing.variables(scope.locals)];
    const entry = scope.entry && this.#shared(scope.entry);
    // A variable that hides its like must stay another than that one.
    const areDistinct = new Set(parameters.concat(locals)).size === parameters.length + locals.length;
    return areDistinct ? { ...scope, frameAddress: sharing.of(scope.frameAddress), parameters, locals, entry } : scope;
  }

  /** Once every site is bound. */
  throwMistakes(): void {
    this.#script?.throwMistakes();
    this.#inCondition?.throwIfEverywhere();
    for (const [, mistakes] of this.#inActions) mistakes.throwIfEverywhere();
  }
}

/**
 * One probe for each site. Throws a `TracepinError` for what is wrong at every site, or passes a limit. A site's scope is
 * let go before the next is asked for, since those of a whole program would take hundreds of megabytes.
 */
export function compileTracepoint(
  spec: TracepointSpec,
  sites: Iterable<ScopedSite>,
  limits: CollectionLimits,
): CompiledClauses[] {
  const compiler = new Compiler(spec, limits);
  const begun = Array.from(sites, (site) => compiler.begin(site));
  compiler.throwMistakes();
  const probes = begun.map((it) => ("probeSite" in it ? compiler.finish(it) : it));
  for (const fields of new Set(probes.map(({ program }) => program.fields))) checkSize(spec, fields);
  return probes;
}
