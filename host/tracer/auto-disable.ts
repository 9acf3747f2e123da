// Takes out the sites that pass --max-overhead even when their hits only go by. Threads report those.

import type { TracepointSpec } from "../compile/language/tracepoint.js";
import type { Tracepoints } from "../compile/tracepoints.js";
import { OVERRUNS, NATIVE } from "../generated/layout.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import { CELL } from "./buffer/shared-buffer.js";
import { changeTracepoints, liftProbes, type RunUnderWay } from "./change.js";

/** Long enough for over-budget reports to name nearly all the hot sites of a tracepoint that has thousands. */
const HEARING_MS = 250;
const FEW_SITES = 16;
/** After a change, threads are in debt for a while yet. */
const RESPITE_MS = 250;
/** A new plan takes seconds for a large glob, so it waits until lifting answers less than this share of the over-budget reports. */
const WORTH_LIFTING = 0.5;

/** A function's returns go together, since what costs most is the entry probe of the call that they share. */
function siteKey(spec: TracepointSpec, module: string, name: string | undefined, address: bigint): string {
  return `${module} ${name} ${spec.location.returns ? "" : address}`;
}

const keyOfProbe = (spec: TracepointSpec, { module, position, address, image }: ProbeDescription): string =>
  siteKey(spec, module, position.function, address - (image?.bias ?? 0n));

function without(spec: TracepointSpec, probes: readonly ProbeDescription[]): TracepointSpec {
  const keys = new Set(probes.map((probe) => keyOfProbe(spec, probe)));
  return {
    ...spec,
    withdrawn: (spec.withdrawn ?? 0) + keys.size,
    chooseSites: (sites, programName) =>
      (spec.chooseSites?.(sites, programName) ?? sites).filter(
        ({ module, position, address }) => !keys.has(siteKey(spec, module.name, position.function, address)),
      ),
  };
}

export class AutoDisabler {
  readonly #overruns: Int32Array;
  #hearingSince: number | undefined;
  #deafUntil = 0;

  constructor(readonly run: RunUnderWay) {
    const { cells, layout } = run.installer.buffer;
    this.#overruns = cells.subarray(layout.overruns / CELL, (layout.overruns + OVERRUNS.size) / CELL);
  }

  /** Does nothing until enough has been heard. */
  async answerOverruns(): Promise<void> {
    const named = this.#heard();
    if (named.length === 0) return;
    try {
      await this.#takeOut(named);
    } finally {
      this.#overruns.fill(0);
      this.#hearingSince = undefined;
      this.#deafUntil = performance.now() + RESPITE_MS;
    }
  }

  /** The number of a probe for each over-budget report. */
  #heard(): number[] {
    const now = performance.now();
    if (now < this.#deafUntil) {
      Atomics.store(this.#overruns, OVERRUNS.count / CELL, 0);
      return [];
    }
    const count = Math.min(Atomics.load(this.#overruns, OVERRUNS.count / CELL) >>> 0, NATIVE.KEPT_OVERRUNS);
    if (count === 0) return [];
    this.#hearingSince ??= now;
    const { probes } = this.run.recorder.catalogue;
    if (probes.length > FEW_SITES && now - this.#hearingSince < HEARING_MS) return [];
    const named = Array.from(this.#overruns.subarray(OVERRUNS.probes / CELL).subarray(0, count), (it) => it - 1);
    return named.filter((number) => number in probes);
  }

  async #takeOut(named: readonly number[]): Promise<void> {
    const { installer, recorder } = this.run;
    const lifted = await liftProbes(this.run, new Set(named));
    recorder.noteChange((installer.tracepoints = this.#tracepointsWithout(lifted)), []);
    this.#note(lifted);

    const left = named.filter((number) => !lifted.has(number));
    if (left.length <= (1 - WORTH_LIFTING) * named.length) return;
    const tracepoints = this.#tracepointsWithout(new Set(left));
    await changeTracepoints(this.run, tracepoints, tracepoints.changedSince(installer.tracepoints));
    this.#note(new Set(left));
  }

  #note(numbers: ReadonlySet<number>): void {
    if (numbers.size === 0) return;
    const { installer, recorder } = this.run;
    const keys = recorder.catalogue.probes.map((probe) => {
      const spec = installer.tracepoints.specs[probe.tracepoint - 1];
      return spec && `${probe.tracepoint} ${keyOfProbe(spec, probe)}`;
    });
    const gone = new Set(Array.from(numbers, (number) => keys[number]));
    const probes = keys.flatMap((key, number) => (gone.has(key) ? [number] : []));
    recorder.note({ note: "withdrawn", time: recorder.now, probes });
  }

  #tracepointsWithout(numbers: ReadonlySet<number>): Tracepoints {
    const probes = Array.from(numbers, (number) => this.run.recorder.catalogue.probes[number]!);
    return this.run.installer.tracepoints.revising((spec, number) => {
      const own = probes.filter(({ tracepoint }) => tracepoint === number);
      return own.length > 0 ? without(spec, own) : spec;
    });
  }
}
