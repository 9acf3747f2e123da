import { hex, type LiveAddress } from "../model/address.js";
import type { SourcePosition } from "../model/location.js";
import { cached, onceEach } from "../model/memo.js";
import { type RawSnapshot, isSampled, type ProbeDescription } from "../model/raw-snapshot.js";
import { layOut, type RecordLayout } from "../model/record-layout.js";
import { firstIndexWhere } from "../model/search.js";
import { capturesOf, placeOf } from "./captures.js";
import type { SiteInfo, StateVariableInfo, TraceInfo, TracepointInfo } from "./info.js";
import {
  type EndNote,
  FLUSH_NS,
  type Misses,
  type Note,
  type ProcessorTime,
  type RunNote,
  type SourceChecksum,
} from "./notes.js";
import type { UnpackedRecord } from "./pack.js";
import { RecordedSymbols } from "./recorded-symbols.js";
import type { Redactor } from "./secrets/redactor.js";
import { ChunkRows } from "./unpack.js";

const NO_MISSES: Misses = { lost: 0, skipped: 0, undecided: 0 };

/** Many probes of a glob have the same fields. */
export const layoutOf = onceEach(layOut);

const siteKeyOf = (tracepoint: number, { address, module }: SiteInfo): string => `${tracepoint} ${address} ${module}`;

function siteInfo({ address, position, module, method, reason }: ProbeDescription): SiteInfo {
  const { function: name = null, file = null, line = null } = position;
  return { address: hex(address), function: name, file, line, module, method, reason };
}

/** The sites of a catalogue's probes. A library that is loaded again, or into several processes, mostly has the same ones. */
class Sites {
  /** By tracepoint. */
  readonly #lists = new Map<
    number,
    { readonly sites: SiteInfo[]; readonly indexes: Map<string, Map<string, number>> }
  >();
  #probeCount = 0;

  /** `probes` grows during a run. */
  constructor(private readonly probes: readonly ProbeDescription[]) {}

  of(tracepoint: number): readonly SiteInfo[] {
    for (; this.#probeCount < this.probes.length; this.#probeCount++) this.#add(this.probes[this.#probeCount]!);
    return this.#lists.get(tracepoint)?.sites ?? [];
  }

  #add(probe: ProbeDescription): void {
    if (probe.kind === "step" || isSampled(probe)) return;
    const { sites, indexes } = cached(this.#lists, probe.tracepoint, () => ({ sites: [], indexes: new Map() }));
    const [site, inModule] = [siteInfo(probe), cached(indexes, probe.module, () => new Map<string, number>())];
    sites[cached(inModule, site.address, () => sites.length)] = site;
  }
}

/** Snapshots of one tracepoint that were lost at some time from `from` to `to`. */
export interface Loss {
  readonly from: number;
  readonly to: number;
  readonly tracepoint: number;
  readonly lost: number;
}

/** The addresses in stacks whose source positions changed during a run, as one library was loaded where another had been. */
class Renamings {
  /** Of the `renamed` notes, which come in the order of time. */
  readonly #times: number[] = [];
  /** By space and address. */
  readonly #changes = new Map<string, { since: number; positions: readonly SourcePosition[] }[]>();

  add({ space, since, positions: renamed }: Extract<Note, { note: "renamed" }>): void {
    this.#times.push(since);
    for (const [address, positions] of renamed)
      cached(this.#changes, `${space} ${address}`, () => []).push({ since, positions });
  }

  /** How many renamings there had been by `time`. */
  eraAt(time: number): number {
    return this.#times.length === 0 ? 0 : firstIndexWhere(this.#times, (since) => since > time);
  }

  /** Undefined where the address had not been renamed by `time`. */
  positionsAt(space: number, address: LiveAddress, time: number): readonly SourcePosition[] | undefined {
    const changes = this.#times.length === 0 ? undefined : this.#changes.get(`${space} ${address}`);
    return changes?.[firstIndexWhere(changes, ({ since }) => since > time) - 1]?.positions;
  }
}

/** What the notes of a trace have said so far. With it, chunks of snapshots become frames. */
export class Catalogue {
  readonly probes: ProbeDescription[] = [];
  readonly layouts: RecordLayout[] = [];
  readonly #positions = new Map<number, Map<LiveAddress, readonly SourcePosition[]>>();
  readonly renamings = new Renamings();
  readonly symbols = new RecordedSymbols();
  readonly losses: Loss[] = [];
  readonly threadNames = new Map<number, string>();
  readonly sources = new Map<string, string>();
  readonly checksums = new Map<string, SourceChecksum>();
  /** Its `tracepoints` include those that were added during the run. */
  readonly run: RunNote;
  end: EndNote | undefined;
  processorTime: ProcessorTime | undefined;
  /** It masks each chunk that is unpacked. */
  redactor: Redactor | undefined;
  /** A tracepoint was added, enabled, disabled or deleted. */
  isSteered = false;
  readonly #tracepoints: string[];
  readonly #disabled = new Set<number>();
  readonly #deleted = new Set<number>();
  /** When each site was withdrawn, by `siteKeyOf`. */
  readonly #withdrawn = new Map<string, number>();
  readonly #sites = new Sites(this.probes);
  #misses: readonly Misses[] = [];
  /** Columns take megabytes, so `framesIn` uses them again. */
  readonly #spareRows: ChunkRows[] = [];

  constructor(run: RunNote) {
    this.#tracepoints = [...run.tracepoints];
    this.run = { ...run, tracepoints: this.#tracepoints };
  }

  get lost(): number {
    return this.#misses.reduce((sum, misses) => sum + misses.lost, 0);
  }

  /** Whether `--max-overhead` has let hits by, or taken sites out. */
  get isSampledDown(): boolean {
    return this.#misses.some(({ unsampled = 0, withdrawn = 0 }) => unsampled + withdrawn > 0);
  }

  absorb(note: Note): void {
    switch (note.note) {
      case "run":
        return;
      case "tracepoint":
        this.isSteered = true;
        if (note.number === this.#tracepoints.length + 1) this.#tracepoints.push(note.text);
        if (note.isEnabled) this.#disabled.delete(note.number);
        else this.#disabled.add(note.number);
        if (note.isDeleted) this.#deleted.add(note.number);
        return;
      case "withdrawn":
        for (const probe of note.probes.flatMap((number) => this.probes[number] ?? []))
          this.#withdrawn.set(siteKeyOf(probe.tracepoint, siteInfo(probe)), note.time);
        return;
      case "processorTime":
        this.processorTime = note;
        return;
      case "threads":
        for (const [tid, name] of note.names) this.threadNames.set(tid, name);
        return;
      case "sources":
        for (const [path, text] of note.files) this.sources.set(path, text);
        return;
      case "checksums":
        for (const [path, checksum] of note.files) this.checksums.set(path, checksum);
        return;
      case "probes":
        // After a damaged note the numbers would be wrong, and snapshots would be read as those of other probes.
        for (const probe of note.first === this.probes.length ? note.probes : []) {
          this.layouts.push(layoutOf(probe.collection.fields));
          this.probes.push(probe);
        }
        return;
      case "positions":
        for (const [address, positions] of note.positions) this.positionsIn(note.space).set(address, positions);
        return;
      case "renamed":
        return this.renamings.add(note);
      case "symbols":
        return this.symbols.add(note);
      case "misses":
        return this.#absorbMisses(note);
      case "end":
        this.#absorbMisses({ ...note, since: Math.max(this.losses.at(-1)?.to ?? 0, note.time - FLUSH_NS) });
        this.end = note;
        return;
    }
  }

  /** For a trace that has been read to its end, before any of its snapshots are used. */
  maskWith(redactor: Redactor): void {
    const run = redactor.note(this.run);
    Object.assign(this.run, run, { tracepoints: Object.assign(this.#tracepoints, run.tracepoints) });
    Object.assign(this.probes, redactor.note({ note: "probes", first: 0, probes: this.probes }).probes);
    this.end &&= redactor.note(this.end);
    this.redactor = redactor;
  }

  positionsIn(space: number): Map<LiveAddress, readonly SourcePosition[]> {
    return cached(this.#positions, space, () => new Map());
  }

  /** The frames of one chunk, leaving out those numbered below `from`. */
  *framesIn(payload: Buffer, from = 0): Generator<RawSnapshot> {
    const rows = this.#spareRows.pop() ?? new ChunkRows(this);
    try {
      const { firstFrame, count } = rows.unpack(payload);
      for (let row = Math.max(0, from - firstFrame); row < count; row++) yield rows.frame(row);
    } finally {
      this.#spareRows.push(rows);
    }
  }

  frameOf(number: number, { probe: index, time, pid, tid, body }: UnpackedRecord): RawSnapshot {
    const probe = this.probes[index]!;
    const captures = capturesOf(probe.collection.fields, this.layouts[index]!, body);
    const positionsAt: RawSnapshot["positionsAt"] = (address) =>
      this.renamings.positionsAt(probe.space, address, time) ?? this.positionsIn(probe.space).get(address) ?? [];
    const { pc, position } = placeOf(probe, captures, positionsAt);
    const symbolAt: RawSnapshot["symbolAt"] = (address) => this.symbols.at(probe.space, time, address);
    return { number, time, pid, tid, probe, pc, position, captures, body, positionsAt, symbolAt };
  }

  /** For a trace that is cut or damaged, whose frames a reader has counted. */
  info({ frames, steps }: Pick<EndNote, "frames" | "steps">, duration: number): TraceInfo {
    const { stop = "cut", variables } = this.end ?? {};
    return this.infoAt({ note: "end", time: duration, stop, misses: this.#misses, frames, steps, variables });
  }

  /** As if the trace ended with this note. */
  infoAt(end: EndNote): TraceInfo {
    const { pid, command, others = [], host, started } = this.run;
    const tracepoints = this.#describeTracepoints(end);
    const total = (name: "frames" | "lost" | "overwritten"): number =>
      tracepoints.reduce((sum, tracepoint) => sum + tracepoint[name], 0);
    return {
      frames: total("frames"),
      lost: total("lost"),
      overwritten: total("overwritten"),
      stop: end.stop,
      pid,
      command,
      processes: [{ pid, command }, ...others],
      host,
      started: new Date(started).toISOString(),
      duration: end.time,
      tracepoints,
      variables: this.#describeVariables(end),
      damage: [],
    };
  }

  #absorbMisses({ since: from, time, misses }: { since: number; time: number; misses: readonly Misses[] }): void {
    misses.forEach((total, index) => {
      const lost = total.lost - (this.#misses[index]?.lost ?? 0);
      if (lost > 0) this.losses.push({ from, to: time, tracepoint: index + 1, lost });
    });
    this.#misses = misses;
  }

  #describeTracepoints(end: EndNote): TracepointInfo[] {
    return this.#tracepoints.map((spec, index) => {
      const {
        lost,
        unhandled,
        skipped,
        undecided,
        overwritten = 0,
        unsampled = 0,
        withdrawn = 0,
      } = end.misses[index] ?? NO_MISSES;
      const [number, frames] = [index + 1, end.frames[index] ?? 0];
      const hits = Math.max(0, frames - (end.steps[index] ?? 0)) + lost + skipped + overwritten;
      const sites = this.#sitesOf(number);
      const counts = {
        hits,
        frames,
        lost,
        ...(unhandled && { unhandled }),
        overwritten,
        undecided,
        unsampled,
        withdrawn,
      };
      const state = {
        enabled: !this.#disabled.has(number),
        ...(this.#deleted.has(number) && { deleted: true as const }),
      };
      return { number, spec, ...state, ...counts, sites };
    });
  }

  #sitesOf(tracepoint: number): SiteInfo[] {
    return this.#sites.of(tracepoint).map((site) => {
      const withdrawnAt = this.#withdrawn.size > 0 ? this.#withdrawn.get(siteKeyOf(tracepoint, site)) : undefined;
      return withdrawnAt === undefined ? site : { ...site, withdrawnAt };
    });
  }

  #describeVariables({ variables: last }: EndNote): StateVariableInfo[] {
    const { variables: first } = this.run;
    return Array.from(new Set([...(first?.keys() ?? []), ...(last?.keys() ?? [])]), (name) => ({
      name,
      initial: String(first?.get(name) ?? 0n),
      value: last?.get(name)?.toString() ?? null,
    }));
  }
}
