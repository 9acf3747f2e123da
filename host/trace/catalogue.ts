import { hex, type LiveAddress } from "../model/address.js";
import type { Frame, ProbeDescription } from "../model/frame.js";
import type { SourcePosition } from "../model/location.js";
import { layOut, type RecordLayout } from "../model/record-layout.js";
import { capturesOf, placeOf } from "./captures.js";
import type { SiteInfo, TraceInfo } from "./info.js";
import type { Misses, Note, RunNote } from "./notes.js";
import { SnapshotDecoder } from "./snapshot-decoder.js";

const NO_MISSES: Misses = { lost: 0, skipped: 0, undecided: 0 };

function siteInfo({ address, position, module, method, reason }: ProbeDescription): SiteInfo {
  const { function: name = null, file = null, line = null } = position;
  return { address: hex(address), function: name, file, line, module, method, reason };
}

/** What the notes of a trace have said so far. With it, chunks of snapshots become frames. */
export class Catalogue {
  readonly probes: ProbeDescription[] = [];
  readonly layouts: RecordLayout[] = [];
  readonly #positions = new Map<number, Map<LiveAddress, readonly SourcePosition[]>>();
  end: Extract<Note, { note: "end" }> | undefined;
  #misses: readonly Misses[] = [];

  constructor(readonly run: RunNote) {}

  get lost(): number {
    return this.#misses.reduce((sum, misses) => sum + misses.lost, 0);
  }

  absorb(note: Note): void {
    switch (note.note) {
      case "run":
        return;
      case "probes":
        // After a damaged note the numbers would be wrong, and snapshots would be read as those of other probes.
        for (const probe of note.first === this.probes.length ? note.probes : []) {
          this.layouts.push(layOut(probe.collection.fields));
          this.probes.push(probe);
        }
        return;
      case "positions":
        for (const [address, positions] of note.positions) this.positionsIn(note.space).set(address, positions);
        return;
      case "misses":
        this.#misses = note.misses;
        return;
      case "end":
        this.#misses = note.misses;
        this.end = note;
        return;
    }
  }

  positionsIn(space: number): Map<LiveAddress, readonly SourcePosition[]> {
    if (!this.#positions.has(space)) this.#positions.set(space, new Map());
    return this.#positions.get(space)!;
  }

  /** The frames of one chunk, leaving out those numbered below `from`. */
  *framesIn(payload: Buffer, from = 0): Generator<Frame> {
    const decoder = new SnapshotDecoder(payload, this.layouts);
    while (decoder.next()) {
      if (decoder.frame < from) continue;
      const probe = this.probes[decoder.probe]!;
      const captures = capturesOf(probe.collection.fields, this.layouts[decoder.probe]!, decoder.body());
      const { frame: number, time, pid, tid } = decoder;
      const positionsAt: Frame["positionsAt"] = (address) => this.positionsIn(probe.space).get(address) ?? [];
      yield { number, time, pid, tid, probe, ...placeOf(probe, captures, positionsAt), captures, positionsAt };
    }
  }

  /** `frames` is by tracepoint. */
  info(frames: readonly number[], duration: number): TraceInfo {
    const { pid, command, host, started } = this.run;
    const tracepoints = this.run.tracepoints.map((spec, index) => {
      const { lost, skipped, undecided } = this.#misses[index] ?? NO_MISSES;
      const kept = frames[index] ?? 0;
      const sites: SiteInfo[] = [];
      return { number: index + 1, spec, hits: kept + lost + skipped, frames: kept, lost, undecided, sites };
    });
    // A library that is loaded again, or into several processes, mostly has the same sites.
    const distinct = new Map(
      this.probes.map((probe) => [`${probe.tracepoint} ${probe.address} ${probe.module}`, probe]),
    );
    for (const probe of distinct.values()) tracepoints[probe.tracepoint - 1]?.sites.push(siteInfo(probe));
    return {
      frames: tracepoints.reduce((sum, tracepoint) => sum + tracepoint.frames, 0),
      lost: this.lost,
      stop: this.end?.stop ?? "cut",
      pid,
      command,
      host,
      started: new Date(started).toISOString(),
      duration,
      tracepoints,
    };
  }
}
