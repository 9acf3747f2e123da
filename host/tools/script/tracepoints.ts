// The tracepoints that serve a script. The program does only what needs the program, or cuts the volume.

import { SourceError } from "../../compile/language/errors.js";
import { parseExpression, type TracepointSpec } from "../../compile/language/tracepoint.js";
import type { TracepinError } from "../../model/error.js";
import { count } from "../../model/words.js";
import { isGlob } from "../../symbols/names/patterns.js";
import type { HitCollector } from "./collector.js";
import type { CompiledEnabling, Enabling, Script } from "./compile.js";
import { inProgram, MAIN_MODULE, matches, type Probe, type ProgramProbe } from "./descriptions.js";
import { errors, ScriptError } from "./errors.js";
import { calls, type CompiledClause, type CountedRow } from "./statements.js";
import type { Position } from "./syntax.js";
import type { DVariable } from "./variables.js";

/** The actions whose result depends on how many hits have been counted so far. */
const TIMED_ACTIONS = ["exit", "printa", "trunc", "clear"];
/** A tracepoint's condition has a bound on its length and depth. */
const LONGEST_CONDITION = 2000;
const MOST_TESTS = 40;

/** A state variable that counts a clause's hits in the program, so that they need no record. */
export interface Counter {
  readonly name: string;
  readonly tallies: readonly CountedRow[];
}

export interface Tracepoint {
  readonly probe: ProgramProbe;
  readonly spec: TracepointSpec;
  /** The clauses that the host runs. */
  readonly clauses: readonly CompiledClause[];
}

export interface ScriptPlan {
  readonly tracepoints: readonly Tracepoint[];
  readonly counters: readonly Counter[];
  /** Filled as the sites are chosen. */
  readonly warnings: ReadonlySet<string>;
  /** The mirrors that all threads share, which begin with what BEGIN has assigned. */
  readonly sharedMirrors: readonly DVariable[];
}

type Placed = CompiledEnabling & { readonly probe: ProgramProbe; readonly collector: HitCollector };

export const siteChooser =
  (probe: ProgramProbe): NonNullable<TracepointSpec["chooseSites"]> =>
  (sites, programName) => {
    const own = sites.filter(({ module }) => probe.module !== MAIN_MODULE || module.name === programName);
    if (probe.family === "usdt") return own.filter(({ position }) => matches(probe.function, position.function ?? ""));
    // An inlined copy has no arguments by number and no return, so it is a probe only where it is all that there is.
    const real = own.filter(({ kind }) => kind !== "inlined");
    return real.length > 0 ? real : own;
  };

function mirrorsToKeep(placed: readonly Placed[]): Map<DVariable, Position> {
  const kept = new Map<DVariable, Position>();
  for (let size = -1; size < kept.size;) {
    size = kept.size;
    for (const [variable, at] of placed.flatMap(({ collector }) => collector.mirrorsRead(kept))) kept.set(variable, at);
  }
  for (const [variable, at] of kept) {
    if (!variable.isShared && !placed.some(({ collector }) => collector.keeps(variable))) throw errors.notInProgram(at);
  }
  return kept;
}

function mayCountInProgram({ enablings, pids }: Script, placed: readonly Placed[]): boolean {
  const isHostIdle = placed.every(({ compiled }) => compiled.every(({ tallies }) => tallies));
  const isTimed = ({ probe, clauses }: Enabling): boolean =>
    probe.name !== "BEGIN" && probe.name !== "END" && clauses.some((clause) => calls(clause, TIMED_ACTIONS));
  return pids.length <= 1 && (isHostIdle || !enablings.some(isTimed));
}

function fits(tests: readonly string[]): boolean {
  return tests.length <= MOST_TESTS && tests.join(" || ").length <= LONGEST_CONDITION;
}

/** A counter's test is never true. */
function conditionOf(counts: readonly string[], onHost: readonly CompiledClause[]): string | undefined {
  const guards = onHost.map(({ guard }) => guard.sure?.text ?? "1");
  const tests = [...counts, ...(guards.includes("1") || !fits(guards) ? ["1"] : guards)];
  return tests[0] === "1" ? undefined : tests.join(" || ");
}

function explained(error: TracepinError, { description, collector }: Placed): TracepinError {
  if (error instanceof ScriptError) return error;
  if (error.kind === "location")
    return errors.noMatch(description.at, description.text, [error.message, ...error.hints]);
  if (!(error instanceof SourceError)) return new ScriptError(error.kind, description.at, error.message, error.hints);
  const at = collector.mentions.get(error.subject ?? "") ?? collector.placeOf(error.source) ?? description.at;
  return new ScriptError(error.kind, at, error.reason, error.advice);
}

export function refuseUnmatched({ byDescription }: Script, isEmpty: (probe: Probe) => boolean): void {
  for (const [{ at, text }, enablings] of byDescription) {
    if (enablings.every(({ probe }) => isEmpty(probe))) throw errors.noMatch(at, text, []);
  }
}

/** With `mayMatchNothing`, no description needs to match anything at the start. */
export function planTracepoints(script: Script, mayMatchNothing: boolean): ScriptPlan {
  const placed = script.enablings.filter((it): it is Placed => inProgram(it.probe));
  const kept = mirrorsToKeep(placed);
  const mayCount = mayCountInProgram(script, placed);
  /** How many sites each had at first. Later choices are about children, and about libraries that they load. */
  const firstSites = new Map<Probe, number>();
  const alone = new Set([...script.byDescription.values()].flatMap((it) => (it.length === 1 ? it : [])));
  const counters: Counter[] = [];
  const warnings = new Set<string>();

  const tracepoints = placed.map((enabling): Tracepoint => {
    const { probe, compiled, collector } = enabling;
    const counts: string[] = [];
    const clauses = compiled.filter(({ tallies, guard }) => {
      const name = `hits${counters.length}`;
      const test = `${guard.sure ? `${guard.sure.text} && ` : ""}++$${name} < 0`;
      if (!mayCount || !tallies || !fits([...counts, test])) return true;
      counters.push({ name, tallies });
      counts.push(test);
      return false;
    });
    const condition = conditionOf(counts, clauses);
    const spec: TracepointSpec = {
      text: [probe.provider, probe.module, probe.function, probe.name].join(":"),
      location: probe.location,
      ...(condition !== undefined && { condition: parseExpression(condition) }),
      collect: clauses.length > 0 ? collector.actions(kept) : [],
      isOptional: mayMatchNothing || !alone.has(enabling),
      chooseSites: (sites, programName) => {
        const chosen = siteChooser(probe)(sites, programName);
        const inlined = sites.filter(({ kind }) => kind === "inlined").length;
        if (inlined > 0 && !isGlob(probe.function) && chosen.some(({ kind }) => kind === "call")) {
          warnings.add(`\`${probe.function}\` is inlined in ${count(inlined, "place")}, where its probes do not fire`);
        }
        if (!firstSites.has(probe)) firstSites.set(probe, chosen.length);
        if (!mayMatchNothing && chosen.length === 0) refuseUnmatched(script, (it) => firstSites.get(it) === 0);
        return chosen;
      },
      explain: (error) => explained(error, enabling),
    };
    return { probe, spec, clauses };
  });
  return { tracepoints, counters, warnings, sharedMirrors: [...kept.keys()].filter(({ isShared }) => isShared) };
}
