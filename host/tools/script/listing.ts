// `-l`: the probes that a script's descriptions match.

import { resolveSites } from "../../compile/sites/resolve.js";
import { systemCalls } from "../../compile/sites/system-calls.js";
import { TracepinError } from "../../model/error.js";
import { groupBy } from "../../model/memo.js";
import type { Program } from "../../symbols/program.js";
import type { Script } from "./compile.js";
import { fixedNames, inProgram, matches, nameOfSite, type Probe, usdtNamesIn } from "./descriptions.js";
import { errors } from "./errors.js";
import { fullName, type ProbeName } from "./hit.js";
import { siteChooser } from "./tracepoints.js";

export interface Subject {
  readonly pid: number;
  readonly program: Program;
}

function namesOf(probe: Probe, subjects: readonly Subject[]): ProbeName[] {
  if (!inProgram(probe)) return [fixedNames(probe) as ProbeName];
  if (probe.family === "syscall") {
    const names = Array.from(systemCalls().values(), ({ name }) => name).filter((name) =>
      matches(probe.function, name),
    );
    return names.map((name) => nameOfSite(probe, { module: "", position: { function: name } }, 0));
  }
  return subjects.flatMap(({ pid, program }) => {
    if ((probe.pid ?? pid) !== pid) return [];
    try {
      return siteChooser(probe)(resolveSites(program, probe.location), program.modules[0]!.name).map((site) => {
        const usdt = probe.family === "usdt" && usdtNamesIn(site.scope());
        return nameOfSite(probe, { module: site.module.name, position: site.position, ...usdt }, pid);
      });
    } catch (error) {
      if (error instanceof TracepinError && error.kind === "location") return [];
      throw error;
    }
  });
}

export function listProbes({ byDescription, shared }: Script, subjects: readonly Subject[]): ProbeName[] {
  const found = new Map<string, ProbeName>();
  for (const [{ at, text }, enablings] of byDescription) {
    const names = enablings.flatMap(({ probe }) => namesOf(probe, subjects));
    if (names.length === 0 && !shared.options.zdefs) {
      throw shared.hasTarget ? errors.noMatch(at, text, []) : errors.noProcess(at, text);
    }
    // A function's entry and its return go side by side.
    const byFunction = ({ provider, module, function: name }: ProbeName): string => `${provider}:${module}:${name}`;
    for (const name of [...groupBy(names, byFunction).values()].flat()) found.set(fullName(name), name);
  }
  return [...found.values()];
}
