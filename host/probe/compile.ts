import { bindCondition } from "../expression/bind.js";
import { DURATION } from "../expression/builtins.js";
import { certainFailure, expandedSize } from "../expression/words.js";
import { attempt, locating, SourceError } from "../language/errors.js";
import type { Action, Expression, TracepointSpec } from "../language/tracepoint.js";
import type { Collection, CollectionLimits } from "../model/collection.js";
import { type Field, type OpeningProgram, type ProbeProgram, rootsOf, termsOf } from "../model/probe.js";
import { layOut, MAX_SNAPSHOT_BYTES } from "../model/record-layout.js";
import { EVENT_PC, missing, type Term } from "../model/term.js";
import type { Scope } from "../model/value.js";
import { defaultCollect, ProbeSite, type Site } from "./collect.js";
import { errors } from "./errors.js";
import { follow } from "./follow.js";
import { Opening } from "./opening.js";

export { describeScope, type VariableDescription } from "./describe.js";
export { checkStateVariables } from "./state-variables.js";

/** The most operations in all the terms of one probe program. */
export const MAX_PROGRAM_SIZE = 250_000;

/** Left out of the bytes that values share, for the few words by which each may overrun its part. */
const OVERRUN_RESERVE = 4096;

const KEPT_BYTES = { address: { op: "call", part: "kept" }, length: { op: "call", part: "keptLength" } } as const;

export interface CompiledProbe {
  readonly program: ProbeProgram;
  readonly collection: Collection;
  /** Of a return. */
  readonly opening?: OpeningProgram | undefined;
}

/** A mistake at some sites is survived there, by `instead`. A mistake at all of them is the user's. */
function atEachSite<T>(
  sites: readonly ProbeSite[],
  work: (site: ProbeSite) => T,
  instead: (why: string, site: ProbeSite) => T,
): T[] {
  const outcomes = sites.map((site) => ({ site, outcome: attempt(() => work(site)) }));
  const mistakes = outcomes.flatMap(({ site, outcome }) => (outcome instanceof SourceError ? [{ site, outcome }] : []));
  // A site with debug information has more to say, such as what is in scope.
  const telling = mistakes.find(({ site }) => !site.scope.debugInfoAdvice) ?? mistakes[0];
  if (telling && mistakes.length === sites.length) throw telling.outcome;
  return outcomes.map(({ site, outcome }) =>
    outcome instanceof SourceError ? instead(outcome.reason, site) : outcome,
  );
}

function decidableCondition(expression: Expression, scope: Scope): Term {
  const condition = bindCondition(expression, scope);
  const why = certainFailure(condition);
  if (why !== undefined) throw errors.undecidable(expression, why);
  return condition;
}

function followAll({ collected, list }: ProbeSite, limits: CollectionLimits): void {
  collected.forEach((item, index) => {
    if (item.kind === "stack") list.add({ kind: "stack", limit: limits.stackDepth });
    const share = (MAX_SNAPSHOT_BYTES - OVERRUN_RESERVE - list.maxSize) / (collected.length - index);
    if (item.kind === "value") follow(list, item.value, limits, Math.floor(share));
  });
  // A trace has names for the addresses in its stacks, and for no others.
  if (collected.some(({ name }) => name === "$caller") && !collected.some(({ kind }) => kind === "stack"))
    list.add({ kind: "stack", limit: 1 });
}

/** Adds the fields that readers need besides those of the values, and says where they are. */
function bearingsOf({ list, opened }: ProbeSite, { callKey, isRoving }: Site): Pick<Collection, "landmarks" | "entry"> {
  if (isRoving) return { landmarks: { pc: list.landmark(EVENT_PC) } };
  const landmarks = { call: callKey && list.landmark(callKey), duration: opened && list.landmark(DURATION) };
  const kept = opened?.program.kept ?? [];
  if (kept.length === 0) return callKey || opened ? { landmarks } : {};
  list.add({ kind: "span", ...KEPT_BYTES, limit: layOut(kept).maxSize });
  return { landmarks, entry: { index: list.fields.length - 1, fields: kept } };
}

function checkSize(spec: TracepointSpec, fields: readonly Field[]): void {
  const { maxSize } = layOut(fields);
  if (maxSize > MAX_SNAPSHOT_BYTES) throw errors.snapshotTooLarge(spec.text, maxSize, MAX_SNAPSHOT_BYTES);
  const operations = fields.flatMap(termsOf).reduce((sum, term) => sum + expandedSize(term), 0);
  if (operations > MAX_PROGRAM_SIZE) throw errors.programTooLarge(spec.text, MAX_PROGRAM_SIZE);
}

function probeSitesOf(sites: readonly Site[], limits: CollectionLimits): ProbeSite[] {
  const openings = new Map<Site, Opening>();
  return sites.map((site) => {
    const { opening } = site;
    if (opening && !openings.has(opening)) openings.set(opening, new Opening(new ProbeSite(opening), limits));
    return new ProbeSite(site, opening && openings.get(opening));
  });
}

function act(action: Action, sites: readonly ProbeSite[]): void {
  atEachSite(
    sites,
    (site) => (action.isSilent ? site.evaluate(action) : site.collect(action)),
    (why, site) => void (action.isSilent || site.miss(action, why)),
  );
}

/** One probe for each site. Throws a `TracepinError` for what is wrong at every site, or passes a limit. */
export function compileTracepoint(
  spec: TracepointSpec,
  sites: readonly Site[],
  limits: CollectionLimits,
): CompiledProbe[] {
  const probeSites = probeSitesOf(sites, limits);
  const { condition } = spec;
  const conditions =
    condition &&
    locating(condition.origin, () =>
      atEachSite(probeSites, ({ scope }) => decidableCondition(condition, scope), missing),
    );
  for (const action of spec.collect ?? []) locating(action.origin, () => act(action, probeSites));
  if (!spec.collect) {
    probeSites.forEach((site, index) => defaultCollect(sites[index]!).forEach((it) => site.collect(it)));
  }
  return probeSites.map((probeSite, index) => {
    const site = sites[index]!;
    followAll(probeSite, limits);
    // Whoever compiled these knows them by their indexes.
    probeSite.list.fields.push(...(spec.program?.fields ?? []));
    const bearings = bearingsOf(probeSite, site);
    const { fields } = probeSite.list;
    checkSize(spec, fields);
    const program = {
      ...spec.program,
      when: site.when,
      condition: conditions?.[index] ?? spec.program?.condition,
      fields,
    };
    const { collected, opened } = probeSite;
    opened?.keepWordsFor(rootsOf(program));
    const collection = { collected, fields, scope: probeSite.keptScope(), limits, ...bearings };
    return { program, collection, opening: opened?.program };
  });
}
