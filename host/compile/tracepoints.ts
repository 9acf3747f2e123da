// The tracepoints of a run at one moment.

import type { CallRules } from "../model/plan.js";
import { otherEndsOf, parseWithin } from "./call-ends.js";
import { errors } from "./errors.js";
import { parseTracepoint, type TracepointSpec } from "./language/tracepoint.js";
import { checkStateVariables } from "./probe/state-variables.js";

/** The buffer has counters for this many more than the run began with. */
const MOST_ADDED = 8192;
/** Under --max-overhead, each takes 64 KB of it. */
const MOST_ADDED_THROTTLED = 64;

/** The options of a run that name its tracepoints. */
interface Given {
  readonly tracepoints: readonly string[];
  readonly specs: readonly TracepointSpec[];
  readonly bothEnds: boolean;
  readonly within?: string | undefined;
  readonly stateVariables: ReadonlyMap<string, bigint>;
  readonly maxOverhead?: number | undefined;
}

let lastRevision = 0;

/** It never changes: a change makes another. Tracepoints are numbered from 1. */
export class Tracepoints {
  private constructor(
    readonly specs: readonly TracepointSpec[],
    readonly within: CallRules | undefined,
    /** How many the run may come to have. */
    readonly most: number,
    readonly mostAdded: number,
    private readonly revision = 0,
  ) {}

  static of({ tracepoints, specs: parsed, bothEnds, within, stateVariables, maxOverhead }: Given): Tracepoints {
    const typed = tracepoints.map(parseTracepoint);
    const own = [...typed, ...parsed, ...(bothEnds ? otherEndsOf(typed) : [])];
    const specs = within === undefined ? own : [...own, ...parseWithin(within)];
    checkStateVariables(specs, stateVariables.keys());
    const rules = { entry: own.length + 1, exit: own.length + 2, hasCondition: specs.at(-1)?.condition !== undefined };
    const mostAdded = maxOverhead === undefined ? MOST_ADDED : MOST_ADDED_THROTTLED;
    return new Tracepoints(specs, within === undefined ? undefined : rules, specs.length + mostAdded, mostAdded);
  }

  adding(added: readonly TracepointSpec[], stateVariables: Iterable<string>): Tracepoints {
    if (this.specs.length + added.length > this.most) throw errors.tooManyAdded(this.mostAdded);
    const specs = [...this.specs, ...added];
    checkStateVariables(specs, stateVariables);
    return this.#with(specs);
  }

  enabling(number: number, isEnabled: boolean): Tracepoints {
    const spec = this.#spec(number);
    return isEnabled === !spec.isDisabled ? this : this.#replacing(number, { ...spec, isDisabled: !isEnabled });
  }

  deleting(number: number): Tracepoints {
    return this.#replacing(number, { ...this.#spec(number), isDisabled: true, isDeleted: true });
  }

  revising(revise: (spec: TracepointSpec, number: number) => TracepointSpec): Tracepoints {
    return this.#with(this.specs.map((spec, index) => revise(spec, index + 1)));
  }

  isPartOfWithin(number: number): boolean {
    return number === this.within?.entry || number === this.within?.exit;
  }

  /** The numbers of those that are new, or not as they were. */
  changedSince({ specs }: Tracepoints): number[] {
    return this.specs.flatMap((spec, index) => (spec === specs[index] ? [] : [index + 1]));
  }

  /** What runs in a process, by the number that its hits are counted under. */
  inProcess(): Map<number, TracepointSpec> {
    const { specs, within } = this;
    if (!within) return new Map(specs.map((spec, index) => [index + 1, spec]));
    // Only the host knows which snapshots are kept, so it counts them.
    const unlimited = new Map(
      specs.map((spec, index): [number, TracepointSpec] => [index + 1, { ...spec, limit: undefined }]),
    );
    unlimited.set(within.entry, { ...specs[within.entry - 1]!, followsGoroutines: true });
    // The run's own return comes after any of the user's, even one that was added later.
    const exit = specs[within.exit - 1]!;
    unlimited.delete(within.exit);
    return unlimited.set(within.exit, { ...exit, recordsMatch: within.hasCondition });
  }

  /** Differs between any two sets of tracepoints of one run. */
  get identity(): string[] {
    return [String(this.revision), ...this.specs.map(({ text }) => text)];
  }

  #spec(number: number): TracepointSpec {
    const spec = this.specs[number - 1];
    if (!spec) throw errors.noSuchTracepoint(number, this.specs.length);
    if (spec.isDeleted) throw errors.deleted(number);
    return spec;
  }

  #replacing(number: number, spec: TracepointSpec): Tracepoints {
    if (this.isPartOfWithin(number)) throw errors.partOfWithin(number);
    return this.#with(this.specs.with(number - 1, spec));
  }

  #with(specs: readonly TracepointSpec[]): Tracepoints {
    return new Tracepoints(specs, this.within, this.most, this.mostAdded, ++lastRevision);
  }
}
