// The tracepoints that serve a script.

import type { ProbeScript, TracepointSpec } from "../../compile/language/tracepoint.js";
import type { TracepinError } from "../../model/error.js";
import { count } from "../../model/words.js";
import { isGlob } from "../../symbols/names/patterns.js";
import type { Script } from "./compile.js";
import { inProgram, MAIN_MODULE, matches, type Probe, type ProgramProbe } from "./descriptions.js";
import type { Enabling } from "./enablings.js";
import { errors, ScriptError } from "./errors.js";
import type { Placement } from "./placement.js";
import { SiteCompiler } from "./site-compiler.js";

export interface Tracepoint {
  readonly probe: ProgramProbe;
  readonly spec: TracepointSpec;
}

export interface ScriptPlan {
  readonly tracepoints: readonly Tracepoint[];
  /** These two are filled as sites are compiled. A probe's collection has the number of its placement. */
  readonly placements: readonly Placement[];
  readonly warnings: ReadonlySet<string>;
}

export const siteChooser =
  (probe: ProgramProbe): NonNullable<TracepointSpec["chooseSites"]> =>
  (sites, programName) => {
    const own = sites.filter(({ module }) => probe.module !== MAIN_MODULE || module.name === programName);
    if (probe.family === "usdt") return own.filter(({ position }) => matches(probe.function, position.function ?? ""));
    // An inlined copy has no arguments by number and no return, so it is a probe only where it is all that there is.
    const real = own.filter(({ kind }) => kind !== "inlined");
    return real.length > 0 ? real : own;
  };

function explained(error: TracepinError, { description }: Enabling): TracepinError {
  if (error instanceof ScriptError) return error;
  if (error.kind === "location")
    return errors.noMatch(description.at, description.text, [error.message, ...error.hints]);
  return new ScriptError(error.kind, description.at, error.message, error.hints);
}

export function refuseUnmatched({ byDescription }: Script, isEmpty: (probe: Probe) => boolean): void {
  for (const [{ at, text }, enablings] of byDescription) {
    if (enablings.every(({ probe }) => isEmpty(probe))) throw errors.noMatch(at, text, []);
  }
}

/** With `mayMatchNothing`, no description needs to match anything at the start. */
export function planTracepoints(script: Script, mayMatchNothing: boolean): ScriptPlan {
  const placed = script.enablings.filter((it): it is Enabling & { probe: ProgramProbe } => inProgram(it.probe));
  /** How many sites each had at first. Later choices are about children, and about libraries that they load. */
  const firstSites = new Map<Probe, number>();
  const alone = new Set([...script.byDescription.values()].flatMap((it) => (it.length === 1 ? it : [])));
  const placements: Placement[] = [];
  const warnings = new Set<string>();
  const inspect: ProbeScript["inspect"] = (pid, sitesOf) =>
    script.inspect(
      pid,
      (enabling) => sitesOf(tracepoints[placed.findIndex((it) => it === enabling)]!.spec),
      mayMatchNothing,
    );

  const tracepoints = placed.map((enabling): Tracepoint => {
    const { probe } = enabling;
    const spec: TracepointSpec = {
      text: [probe.provider, probe.module, probe.function, probe.name].join(":"),
      location: probe.location,
      collect: [],
      script: { inspect, compiler: (limits) => new SiteCompiler(script, enabling, limits, placements) },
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
    return { probe, spec };
  });
  return { tracepoints, placements, warnings };
}
