// Chooses the sites at which the two tools are compared.

import fc from "fast-check";
import { hex, type LiveAddress } from "../../../host/model/address.js";
import { groupBy } from "../../../host/model/memo.js";
import type { Program } from "../../../host/symbols/program.js";
import type { ScopeLocation } from "../../../host/symbols/scope/site-scope.js";
import type { Site } from "../../../host/symbols/site.js";

export interface Sample {
  readonly module: string;
  /** The source files whose lines and functions are sampled. */
  readonly files: readonly string[];
}

export interface SampledSite {
  readonly kind: "entry" | "line" | "address";
  /** As a tracepoint names it. */
  readonly location: string;
  readonly address: LiveAddress;
  readonly isInlined: boolean;
  /** Of a line: later rows of the line table have the same address. */
  readonly isBeforeLastView: boolean;
}

const SEED = 4;

const whereOf = (site: Site) => (site as Site & { where: ScopeLocation }).where;

/** Statements, and the entries of the functions that hold them. A line that has one site is traced by its number. */
export function sampleSites(program: Program, { files, module }: Sample, count: number): SampledSite[] {
  const statements = files.flatMap((file) => program.resolve({ kind: "everyLine", file, module }));
  const lineOf = ({ position }: Site) => `${position.file?.replace(/^.*\.\.\//, "")}:${position.line}`;
  const byLine = groupBy(statements, lineOf);
  const entries = new Set(statements.flatMap((it) => it.functionEntry() ?? []));
  const candidates = [...statements, ...entries];
  const shuffle = fc.shuffledSubarray(candidates, { minLength: candidates.length });
  const chosen = new Map<LiveAddress, SampledSite>();
  for (const candidate of fc.sample(shuffle, { seed: SEED, numRuns: 1 })[0]) {
    const line = typeof candidate === "bigint" ? undefined : candidate;
    // GDB stops at a branch whichever way it goes, so its first stop need not be this line's first hit.
    if (line?.when) continue;
    const address = program.image.live(statements[0].module, line?.address ?? (candidate as Site["address"]));
    const [site] = program.resolve({ kind: "address", address });
    const { parameters, locals } = site.scope();
    if (chosen.has(address) || parameters.length + locals.length === 0) continue;
    const { copy, point } = whereOf(site);
    const isEntry = site.address === site.functionEntry();
    // Without views, a line has the scope of its address.
    const hasViews = !isEntry && copy?.unit.marksStatements();
    const isLine = hasViews && line && byLine.get(lineOf(line))!.length === 1 && whereOf(line).copy === copy;
    const lastView = site.module.debugInfo()!.rowAt(point.address)?.view ?? 0;
    chosen.set(address, {
      kind: isEntry ? "entry" : isLine ? "line" : "address",
      location: isLine ? `${module}!${lineOf(line)}` : `*${hex(address)}`,
      address,
      isInlined: copy?.caller !== undefined,
      isBeforeLastView: (isLine ? whereOf(line).point.view : point.view) < lastView,
    });
    if (chosen.size === count) break;
  }
  return [...chosen.values()];
}
