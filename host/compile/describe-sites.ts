// How the sites of a location would be patched, and which variables each has.

import { hex } from "../model/address.js";
import { TracepinError } from "../model/error.js";
import type { TracepointLocation } from "../model/location.js";
import type { PatchMethod } from "../model/raw-snapshot.js";
import type { Program } from "../symbols/program.js";
import { isSignalled, nameOf } from "./compiled-probes.js";
import { errors } from "./errors.js";
import { SitePlanner } from "./patch-requests.js";
import { usePrinters } from "./printers/printers.js";
import { describeScope, type VariableDescription } from "./probe/compile.js";
import { doubtsBySite } from "./sites/doubts.js";
import { resolveSites } from "./sites/resolve.js";

export interface SiteDescription {
  readonly address: string;
  readonly function: string | null;
  readonly file: string | null;
  readonly line: number | null;
  readonly module: string;
  /** Null where the site cannot be patched at all. */
  readonly method: PatchMethod | null;
  readonly reason: string;
  readonly variables: readonly VariableDescription[];
  /** Why its hits may not be one for each call, or for each execution of its line. */
  readonly warnings?: readonly string[];
  /** Where there is no debug information: what would bring it. */
  readonly advice?: readonly string[];
}

/** The methods are those that a run with this one tracepoint would use. */
export function* describeSites(program: Program, location: TracepointLocation): Generator<SiteDescription> {
  usePrinters(program);
  const sites = resolveSites(program, location);
  const planner = new SitePlanner();
  if (sites.some(isSignalled))
    throw new TracepinError("usage", `\`${location.kind}:\` is at no one place in the code, so it has no scope`);
  for (const site of sites) planner.addSite(site);
  const plan = planner.plan("auto");
  const doubts = doubtsBySite(sites);
  for (const site of sites) {
    const outcome = plan.outcomeOf(site);
    if (outcome.kind === "no-instruction" && site === sites[0] && site.kind === "address")
      throw errors.noInstruction(nameOf(site), outcome.reason);
    const { function: name = null, file = null, line = null } = site.position;
    const scope = site.scope();
    const warnings = doubts.get(site) ?? [];
    yield {
      address: hex(program.image.live(site.module, site.address)),
      function: name,
      file,
      line,
      module: site.module.name,
      method: outcome.kind === "placed" ? outcome.method : null,
      reason: outcome.reason,
      variables: describeScope(scope),
      ...(warnings.length > 0 && { warnings }),
      advice: scope.debugInfoAdvice?.(),
    };
  }
}
