// The tracepoints of a run at one moment, and how they are planned for its processes.

import { parseTracepoint, type TracepointSpec } from "../language/tracepoint.js";
import { TracepinError } from "../model/error.js";
import { layOut } from "../model/record-layout.js";
import { checkStateVariables } from "../probe/compile.js";
import type { CallRules } from "../trace/open-calls.js";
import { type Blueprint, type BlueprintRequest, makeBlueprint } from "./blueprint.js";
import { otherEndsOf, parseWithin } from "./call-ends.js";
import { errors } from "./errors.js";
import type { Settings } from "./options.js";

/** The buffer has counters for this many more than the run began with. */
const MOST_ADDED = 8192;
/** Under --max-overhead, each takes 64 KB of it. */
const MOST_ADDED_PACED = 64;

/** In the process, the number of the one that tests the condition of `--within`. The trace counts it with the return. */
export const MATCH_TRACEPOINT = 0;

export type PlanRequest = Omit<BlueprintRequest, "specs">;

export function largestBodyOf(blueprints: readonly Blueprint[]): number {
  const programs = new Set(blueprints.flatMap(({ probes }) => probes.map(({ program }) => program)));
  return [...programs].reduce((most, { fields }) => Math.max(most, layOut(fields).maxSize), 0);
}

/** It never changes: a change makes another. Tracepoints are numbered from 1. */
export class Tracepoints {
  private constructor(
    readonly specs: readonly TracepointSpec[],
    readonly within: CallRules | undefined,
    /** How many the run may come to have. */
    readonly most: number,
    readonly mostAdded: number,
  ) {}

  static of({ tracepoints, specs: parsed, bothEnds, within, stateVariables, maxOverhead }: Settings): Tracepoints {
    const typed = tracepoints.map(parseTracepoint);
    const own = [...typed, ...parsed, ...(bothEnds ? otherEndsOf(typed) : [])];
    const specs = within === undefined ? own : [...own, ...parseWithin(within)];
    checkStateVariables(specs, stateVariables.keys());
    const rules = { entry: own.length + 1, exit: own.length + 2, hasCondition: specs.at(-1)?.condition !== undefined };
    const mostAdded = maxOverhead === undefined ? MOST_ADDED : MOST_ADDED_PACED;
    return new Tracepoints(specs, within === undefined ? undefined : rules, specs.length + mostAdded, mostAdded);
  }

  adding(added: readonly TracepointSpec[], stateVariables: Iterable<string>): Tracepoints {
    if (this.specs.length + added.length > this.most) throw errors.tooManyAdded(this.mostAdded);
    const specs = [...this.specs, ...added];
    checkStateVariables(specs, stateVariables);
    return this.#with(specs);
  }

  enabling(number: number, isEnabled: boolean): Tracepoints {
    const spec = this.specs[number - 1];
    if (!spec) throw errors.noSuchTracepoint(number, this.specs.length);
    if (isEnabled === !spec.isDisabled) return this;
    if (this.isPartOfWithin(number)) throw errors.partOfWithin(number);
    return this.#with(this.specs.with(number - 1, { ...spec, isDisabled: !isEnabled }));
  }

  revising(revise: (spec: TracepointSpec, number: number) => TracepointSpec): Tracepoints {
    return this.#with(this.specs.map((spec, index) => revise(spec, index + 1)));
  }

  isPartOfWithin(number: number): boolean {
    return number === MATCH_TRACEPOINT || number === this.within?.entry || number === this.within?.exit;
  }

  /** The numbers of those that are new, or not as they were. */
  changedSince({ specs }: Tracepoints): number[] {
    return this.specs.flatMap((spec, index) => (spec === specs[index] ? [] : [index + 1]));
  }

  numberInTrace(number: number): number {
    return number === MATCH_TRACEPOINT ? this.within!.exit : number;
  }

  plan(request: PlanRequest): Blueprint {
    const { specs, within } = this;
    if (!within) return makeBlueprint({ ...request, specs });
    // Every call must be seen to end, and after it has been seen whether it matches.
    const exit = specs[within.exit - 1]!;
    const everyExit = { ...exit, condition: undefined };
    const match = { ...exit, collect: [], isDisabled: !within.hasCondition };
    // Only the host knows which snapshots are kept, so it counts them.
    const unlimited = specs.map((spec): TracepointSpec => ({ ...spec, limit: undefined }));
    const blueprint = makeBlueprint({ ...request, specs: [...unlimited.with(within.exit - 1, match), everyExit] });
    const numbers = new Map<TracepointSpec, number>().set(match, MATCH_TRACEPOINT).set(everyExit, within.exit);
    const probes = blueprint.probes.map((it) => ({ ...it, tracepoint: numbers.get(it.spec) ?? it.tracepoint }));
    return { ...blueprint, probes };
  }

  /** A blueprint for each of several programs. The tracepoints of these `numbers` must fit one of them at least. */
  planAcross(requests: readonly Omit<PlanRequest, "isLate">[], numbers: readonly number[]): Blueprint[] {
    const blueprints = requests.map((request) => this.plan({ ...request, isLate: true }));
    const placed = new Set(blueprints.flatMap(({ probes }) => probes.map(({ tracepoint }) => tracepoint)));
    const failures = numbers
      .filter((number) => !placed.has(number))
      .flatMap((number) => requests.flatMap((request) => this.#whyNotPlaced(number, request) ?? []));
    // Where the location matched, the mistake is in the rest.
    const failure = failures.find(({ kind }) => kind !== "location" && kind !== "debug-info") ?? failures[0];
    if (failure) throw failure;
    return blueprints;
  }

  #with(specs: readonly TracepointSpec[]): Tracepoints {
    return new Tracepoints(specs, this.within, this.most, this.mostAdded);
  }

  /** Undefined where it is no mistake that the tracepoint has no site. */
  #whyNotPlaced(number: number, request: Omit<PlanRequest, "isLate">): TracepinError | undefined {
    const specs = this.specs.map((spec, index) => (index + 1 === number ? spec : { ...spec, isDisabled: true }));
    try {
      const { probes } = makeBlueprint({ ...request, specs, isLate: false });
      return probes.length > 0 ? errors.noRoomBesideOthers(number) : undefined;
    } catch (error) {
      if (error instanceof TracepinError) return error;
      throw error;
    }
  }
}
