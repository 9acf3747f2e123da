// What the hits of each probe say about calls.

import { outline } from "../compile/language/splitting.js";
import { hex } from "../model/address.js";
import type { SourcePosition } from "../model/location.js";
import { type RawSnapshot, isSampled, type ProbeDescription } from "../model/raw-snapshot.js";
import type { Catalogue } from "../trace/catalogue.js";
import { type PairedSite, siteTable } from "../trace/pairing.js";
import type { Columns } from "./columns.js";

export interface TracedFunction {
  /** From 0, in `CallSites.functions`. */
  readonly index: number;
  readonly name: string;
  readonly module: string;
  /** Its name, as `syscall:read` or `libc.so.6!read` where that is needed to tell it from another. */
  readonly label: string;
  /** The position of the function's entry, if the entry is traced. */
  position: SourcePosition;
  /** Whether any tracepoint records its entries, and whether one records them all. */
  entries: Coverage;
  returns: Coverage;
}

type Coverage = "none" | "some" | "all";

export interface CallSite {
  /** Indexes the catalogue's probes. */
  readonly index: number;
  readonly probe: ProbeDescription;
  readonly function: TracedFunction;
  role: PairedSite["role"];
  /** The site is a point only because another tracepoint at its site stands for the call. */
  isDuplicate: boolean;
  readonly hasStack: boolean;
  /** A watch, a step or a signal: each hit has its own address. */
  readonly hasVaryingPc: boolean;
}

const ENTRY_KINDS = new Set(["call", "inlined", "syscall", "plt"]);
const SELECTIVE_CLAUSE = /\s(if|every)\b/;
/** `syscall:read`, `plt:read` and `read` are three things, of which one may hold the next. */
const PROVIDER = /^\s*(?:\S+!)?(syscall|plt):/;

/**
 * How much earlier than `time - duration` a call's entry may be stamped, in nanoseconds. A return that is finished late
 * takes a later time, so there is much room. With call numbers this bears only on nesting. Format 3 pairs by it, and so
 * has little where an entry could be that of an earlier call.
 */
const SLACK = { whole: 50e6, selective: 20 };

function slackFor({ probe, function: { entries, returns } }: CallSite, isLossy: boolean): number {
  if (probe.collection.metadata?.callNumber !== undefined) return SLACK.whole;
  if (entries === "none") return 0;
  return isLossy || (entries === "some" && returns === "some") ? SLACK.selective : SLACK.whole;
}

function roleOf({ kind }: ProbeDescription): CallSite["role"] {
  return kind === "return" ? "return" : ENTRY_KINDS.has(kind) ? "entry" : "point";
}

export class CallSites {
  readonly functions: TracedFunction[] = [];
  /** By probe. */
  readonly sites: CallSite[] = [];
  readonly #functionsByKey = new Map<string, TracedFunction>();
  readonly #labels = new Set<string>();
  readonly #sitesByPlace = new Map<string, { site: CallSite; isSelective: boolean }[]>();

  constructor(readonly catalogue: Catalogue) {
    this.update();
  }

  get hasReturns(): boolean {
    return this.functions.some(({ returns }) => returns !== "none");
  }

  /** For the pairer. */
  table({ isLossy, isTraceWhole }: { isLossy: boolean; isTraceWhole: boolean }): Buffer {
    return siteTable(
      this.sites.map((site) => {
        const { index, entries, returns } = site.function;
        return {
          ...{ probe: site.probe, role: site.role, function: index, slack: slackFor(site, isLossy), mayRepeat: false },
          ...{ hasReturns: returns !== "none", hasAllEntries: entries === "all", isTraceWhole },
        };
      }),
    );
  }

  /** Takes in the probes that a live run has gained. */
  update(): void {
    const { catalogue } = this;
    for (let index = this.sites.length; index < catalogue.probes.length; index++) {
      const probe = catalogue.probes[index]!;
      const spec = catalogue.run.tracepoints[probe.tracepoint - 1] ?? "";
      const { metadata, fields } = probe.collection;
      const site: CallSite = {
        index,
        probe,
        function: this.#functionOf(probe, probe.position.function ?? hex(probe.address), PROVIDER.exec(spec)?.[1]),
        role: isSampled(probe) ? "sampled" : roleOf(probe),
        isDuplicate: false,
        hasStack: fields.some(({ kind }) => kind === "stack"),
        hasVaryingPc: metadata?.pc !== undefined,
      };
      this.sites.push(site);
      if (site.role === "entry" || site.role === "return") this.#cover(site, SELECTIVE_CLAUSE.test(outline(spec)));
    }
  }

  /** The site's function, or the function at the hit's pc where the site has no one address. */
  functionAt(hit: { readonly site: CallSite; snapshot(): RawSnapshot }): TracedFunction {
    if (!hit.site.hasVaryingPc) return hit.site.function;
    const { probe, position, pc } = hit.snapshot();
    return this.#functionOf(probe, position.function ?? hex(pc), undefined);
  }

  functionOfRow(columns: Columns, row: number): TracedFunction {
    return this.functionAt({ site: this.sites[columns.probe[row]!]!, snapshot: () => columns.frame(row) });
  }

  #functionOf(probe: ProbeDescription, name: string, provider: string | undefined): TracedFunction {
    // One system call is made from several modules.
    const module = provider === "syscall" ? provider : probe.module;
    const key = JSON.stringify([provider, module, name]);
    let found = this.#functionsByKey.get(key);
    if (!found) {
      const plain = provider ? `${provider}:${name}` : name;
      const label = this.#labels.has(plain) ? `${module}!${plain}` : plain;
      this.#labels.add(label);
      found = {
        index: this.functions.length,
        name,
        module,
        label,
        position: probe.position,
        entries: "none",
        returns: "none",
      };
      this.#functionsByKey.set(key, found);
      this.functions.push(found);
    }
    return found;
  }

  /** Where several tracepoints share a site, one that takes every hit stands for the call, so that it counts once. */
  #cover(site: CallSite, isSelective: boolean): void {
    const side = site.role === "entry" ? "entries" : "returns";
    const isCut = (this.catalogue.end?.misses[site.probe.tracepoint - 1]?.skipped ?? 0) > 0;
    if (side === "entries" && site.function.entries === "none") site.function.position = site.probe.position;
    if (site.function[side] !== "all") site.function[side] = isSelective || isCut ? "some" : "all";

    const place = [side, site.function.index, site.probe.space, site.probe.address].join();
    const earlier = this.#sitesByPlace.get(place) ?? [];
    this.#sitesByPlace.set(place, [...earlier, { site, isSelective }]);
    const rivals = earlier.filter((other) => other.site.probe.tracepoint !== site.probe.tracepoint);
    const isOutdone = rivals.some((other) => !other.isSelective && !other.site.isDuplicate);
    const duplicates = isOutdone ? [site] : isSelective ? [] : rivals.map((other) => other.site);
    for (const duplicate of duplicates) Object.assign(duplicate, { role: "point", isDuplicate: true });
  }
}
