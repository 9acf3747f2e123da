// Counts and times by function.

import { groupBy } from "../model/memo.js";
import type { TracedCalls } from "./call-paths.js";
import type { CallSites, TracedFunction } from "./call-sites.js";
import { type Calls, OptimisticPass } from "./calls.js";
import { type Columns, eachChunk } from "./columns.js";
import { Distribution } from "./distribution.js";
import type { CallEvents } from "../trace/pairing.js";
import type { CallPath, StackTable } from "./stack-table.js";

const PERCENTILES = { min: 0, p50: 50, p90: 90, p99: 99, max: 100 } as const;

/** What `report --json` prints. Times are in nanoseconds, and null where none is known. */
export interface FunctionReport extends Record<keyof typeof PERCENTILES, number | null> {
  readonly function: string;
  readonly calls: number;
  /** A call within another of the same function adds nothing. */
  readonly total: number | null;
  readonly self: number | null;
  /** Snapshots, of any kind. */
  readonly hits: number;
  /** Calls of which the start or the end was not seen. The totals have the part that was, and percentiles nothing. */
  readonly incomplete: number;
  readonly module: string;
  readonly callers?: readonly CallerReport[];
}

export interface CallerReport {
  /** Null where nothing tells. */
  readonly function: string | null;
  readonly calls: number;
  readonly percent: number;
  readonly total: number | null;
}

class Tally {
  calls = 0;
  hits = 0;
  total = 0;
  self = 0;
  readonly durations = new Distribution();
}

class Tallies {
  /** By function. */
  readonly all: (Tally | undefined)[] = [];
  readonly #bySite: Tally[] = [];
  readonly #hitsBySite: Float64Array;
  readonly #hasFixedPlaces: boolean;

  constructor(private readonly sites: CallSites) {
    this.#hitsBySite = new Float64Array(sites.sites.length);
    this.#hasFixedPlaces = sites.sites.every(({ hasVaryingPc, role }) => !hasVaryingPc || role === "sampled");
  }

  addCalls({ count, site, start, end, duration, self, isOutermost }: CallEvents): void {
    for (let at = 0; at < count; at++) {
      const tally = (this.#bySite[site[at]!] ??= this.#of(this.sites.sites[site[at]!]!.function));
      const isTimed = !Number.isNaN(duration[at]);
      tally.calls++;
      tally.self += self[at]!;
      if (isOutermost[at]) tally.total += isTimed ? duration[at]! : end[at]! - start[at]!;
      if (isTimed) tally.durations.add(duration[at]!);
    }
  }

  addHits(columns: Columns): void {
    const { count, probe } = columns;
    const hits = this.#hitsBySite;
    for (let row = 0; row < count; row++) hits[probe[row]!]!++;
    for (let row = 0; !this.#hasFixedPlaces && row < count; row++) {
      const { hasVaryingPc, role } = this.sites.sites[probe[row]!]!;
      if (hasVaryingPc && role !== "sampled") this.#of(this.sites.functionOfRow(columns, row)).hits++;
    }
  }

  /** Where no return is traced, nothing was paired, and each entry is a call. */
  finish(): this {
    const { sites, hasReturns } = this.sites;
    for (const site of sites) {
      const hits = this.#hitsBySite[site.index]!;
      if (hits === 0 || site.hasVaryingPc || site.role === "sampled") continue;
      this.#of(site.function).hits += hits;
      if (!hasReturns && site.role === "entry") this.#of(site.function).calls += hits;
    }
    return this;
  }

  #of({ index }: TracedFunction): Tally {
    return (this.all[index] ??= new Tally());
  }
}

/** In the quickest way that the trace allows. */
function talliesOf(calls: Calls, optimistic = new OptimisticPass(true)): Tallies {
  const tallies = new Tallies(calls.sites);
  const addHits = (columns: Columns): void => tallies.addHits(columns);
  if (calls.sites.hasReturns) for (const ended of calls.endings(optimistic, addHits)) tallies.addCalls(ended);
  else for (const columns of eachChunk(calls.file)) addHits(columns);
  return optimistic.isValid ? tallies.finish() : talliesOf(calls, new OptimisticPass(false));
}

function reportOf(traced: TracedFunction, { calls, hits, total, self, durations }: Tally): FunctionReport {
  const isTimed = traced.returns !== "none";
  const [min = null, p50 = null, p90 = null, p99 = null, max = null] = durations.percentiles(
    Object.values(PERCENTILES),
  );
  return {
    function: traced.name,
    calls,
    total: isTimed ? total : null,
    self: isTimed ? self : null,
    ...{ p50, p90, p99, min, max },
    hits,
    incomplete: isTimed ? calls - durations.count : 0,
    module: traced.module,
  };
}

/** The calls of a function by caller, or its other snapshots where it has no calls. */
function callersOf(paths: readonly CallPath<TracedCalls>[], { returns }: TracedFunction): CallerReport[] {
  const hasCalls = paths.some(({ data }) => data!.calls > 0);
  const sums = new Map<string | null, { calls: number; total: number }>();
  let all = 0;
  for (const path of paths) {
    const calls = hasCalls ? path.data!.calls : path.count;
    const name = path.parent!.frame.function || null;
    const sum = sums.get(name) ?? { calls: 0, total: 0 };
    if (calls > 0) sums.set(name, { calls: sum.calls + calls, total: sum.total + path.data!.total });
    all += calls;
  }
  return Array.from(sums, ([name, { calls, total }]) => ({
    function: name,
    calls,
    percent: Math.round((1000 * calls) / all) / 10,
    total: returns === "none" ? null : total,
  })).sort((a, b) => b.calls - a.calls);
}

/** The functions that were hit, the costliest first. Given the table of `CallPaths`, each has its `callers`. */
export function reportFunctions(calls: Calls, table?: StackTable<TracedCalls>): FunctionReport[] {
  const tallies = talliesOf(calls);
  const paths = groupBy(table?.walk() ?? [], ({ data }) => data?.function);
  const reports = calls.sites.functions.flatMap((traced) => {
    const tally = tallies.all[traced.index];
    if (!tally) return [];
    return { ...reportOf(traced, tally), ...(table && { callers: callersOf(paths.get(traced) ?? [], traced) }) };
  });
  return reports.sort((a, b) => (b.total ?? -1) - (a.total ?? -1) || b.hits - a.hits);
}

/** A function's name, with its module where the report has another of that name. */
export function labelsOf(reports: readonly FunctionReport[]): string[] {
  const counts = new Map<string, number>();
  for (const { function: name } of reports) counts.set(name, (counts.get(name) ?? 0) + 1);
  return reports.map(({ function: name, module }) =>
    counts.get(name) === 1 ? name : module === "syscall" ? `syscall:${name}` : `${module}!${name}`,
  );
}

export interface Comparison {
  readonly function: string;
  readonly old: FunctionReport | null;
  readonly new: FunctionReport | null;
}

/** Functions are matched by name, so two builds need not have one file name. The greatest change comes first. */
export function compareReports(before: readonly FunctionReport[], after: readonly FunctionReport[]): Comparison[] {
  const [olds, news] = [before, after].map(
    (reports) => new Map(labelsOf(reports).map((label, at) => [label, reports[at]!])),
  );
  const change = (row: Comparison, key: "total" | "hits"): number =>
    Math.abs((row.new?.[key] ?? 0) - (row.old?.[key] ?? 0));
  return [...new Set([...olds!.keys(), ...news!.keys()])]
    .map((label) => ({ function: label, old: olds!.get(label) ?? null, new: news!.get(label) ?? null }))
    .sort((a, b) => change(b, "total") - change(a, "total") || change(b, "hits") - change(a, "hits"));
}
