import { bindCondition } from "../expression/bind.js";
import { both, certainFailure, expandedSize } from "../expression/words.js";
import { attempt, SourceError } from "../language/errors.js";
import type { Expression, TracepointSpec } from "../language/tracepoint.js";
import type { Collected, Collection, CollectionLimits } from "../model/collection.js";
import { type Field, type ProbeProgram, termsOf } from "../model/probe.js";
import { layOut, MAX_SNAPSHOT_BYTES } from "../model/record-layout.js";
import { missing, type Term } from "../model/term.js";
import type { Scope } from "../model/value.js";
import { defaultCollect, ProbeSite, type Site } from "./collect.js";
import { errors } from "./errors.js";
import type { FieldList } from "./fields.js";
import { follow } from "./follow.js";

export { describeScope, type VariableDescription } from "./describe.js";
export { checkStateVariables } from "./state-variables.js";

/** The most operations in all the terms of one probe program. */
export const MAX_PROGRAM_SIZE = 250_000;

/** Left out of the bytes that values share, for the few words by which each may overrun its part. */
const OVERRUN_RESERVE = 4096;

export interface CompiledProbe {
  readonly program: ProbeProgram;
  readonly collection: Collection;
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

function fieldsFor(collected: readonly Collected[], list: FieldList, limits: CollectionLimits): Field[] {
  collected.forEach((item, index) => {
    if (item.kind === "stack") return list.add({ kind: "stack", limit: limits.stackDepth });
    const share = (MAX_SNAPSHOT_BYTES - OVERRUN_RESERVE - list.maxSize) / (collected.length - index);
    follow(list, item.value, limits, Math.floor(share));
  });
  return list.fields;
}

function finish(
  spec: TracepointSpec,
  site: ProbeSite,
  condition: Term | undefined,
  limits: CollectionLimits,
): CompiledProbe {
  const { collected, list } = site;
  const fields = spec.program?.fields ?? fieldsFor(collected, list, limits);
  const { maxSize } = layOut(fields);
  if (maxSize > MAX_SNAPSHOT_BYTES) throw errors.snapshotTooLarge(spec.text, maxSize, MAX_SNAPSHOT_BYTES);
  const operations = fields.flatMap(termsOf).reduce((sum, term) => sum + expandedSize(term), 0);
  if (operations > MAX_PROGRAM_SIZE) throw errors.programTooLarge(spec.text, MAX_PROGRAM_SIZE);
  return {
    program: { ...(condition && { condition }), fields },
    collection: { collected, fields, scope: site.keptScope(), limits },
  };
}

/** One probe for each site. Throws a `TracepinError` for what is wrong at every site, or passes a limit. */
export function compileTracepoint(
  spec: TracepointSpec,
  sites: readonly Site[],
  limits: CollectionLimits,
): CompiledProbe[] {
  const probeSites = sites.map((site) => new ProbeSite(site));
  const { condition } = spec;
  const conditions = condition && atEachSite(probeSites, ({ scope }) => decidableCondition(condition, scope), missing);
  for (const expression of spec.collect ?? []) {
    atEachSite(
      probeSites,
      (site) => (expression.isSilent ? site.evaluate(expression) : site.collect(expression)),
      (why, site) => void (expression.isSilent || site.miss(expression, why)),
    );
  }
  if (!spec.collect) {
    probeSites.forEach((site, index) => defaultCollect(sites[index]!).forEach((it) => site.collect(it)));
  }
  return probeSites.map((site, index) => {
    const tests = [sites[index]!.when, conditions?.[index], spec.program?.condition].filter((it) => it !== undefined);
    return finish(spec, site, tests.length > 0 ? tests.reduce((all, test) => both(all, test)) : undefined, limits);
  });
}
