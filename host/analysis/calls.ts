// The calls of a trace file.

import type { Frame } from "../model/frame.js";
import type { TraceFile } from "../trace/trace-file.js";
import { type CallSite, CallSites } from "./call-sites.js";
import { CallStacks } from "./call-stacks.js";
import type { Call, CallVisitor, Hit } from "./call.js";
import { Columns } from "./columns.js";
import { type Fate, FATE, Foresight } from "./foresight.js";

class RowHit implements Hit {
  frame = NaN;
  time = NaN;
  pid = 0;
  tid = 0;
  word = NaN;
  duration = NaN;
  fate: Fate = FATE.alone;

  constructor(
    public site: CallSite,
    private readonly columns: Columns,
  ) {}

  snapshot(): Frame {
    return this.columns.frame(this.frame - this.columns.firstFrame);
  }
}

export class Calls {
  readonly sites: CallSites;
  /** Every walk loads its chunks here, so during a visit they are those of the hit. */
  readonly columns: Columns;
  readonly foresight = new Foresight();
  readonly #preparation: Generator<number, void>;

  constructor(readonly file: TraceFile) {
    this.sites = new CallSites(file.catalogue);
    this.columns = new Columns(file);
    this.#preparation = this.foresight.survey(this.columns, this.sites);
  }

  /**
   * A trace with returns is read once before the first walk. This does a chunk of that, and gives the share that is
   * done, or undefined once all is.
   */
  prepareSome(): number | undefined {
    return this.#preparation.next().value ?? undefined;
  }

  /** A walk from the start, to be taken a chunk at a time. */
  walk<Tag>(visitor: CallVisitor<Tag>): CallWalk<Tag> {
    while (this.prepareSome() !== undefined);
    const stacks = new CallStacks(visitor, this.sites.sites, (pid, lane) => this.foresight.openingsOf(pid, lane));
    return new CallWalk(this, stacks, 0);
  }

  /**
   * Visits all without foresight, which is twice as fast. It stops, and gives false, at the first sign that foresight
   * would have told otherwise; what the visitor has gathered is then of no use.
   */
  tryVisitAll<Tag>(visitor: CallVisitor<Tag>): boolean {
    const isSelective = this.sites.functions.some(({ entries, returns }) => entries === "some" && returns === "some");
    if (isSelective || this.file.lost > 0) return false;
    const stacks = new CallStacks(visitor, this.sites.sites);
    for (let chunk = 0; chunk < this.file.chunks.length && !stacks.lackedForesight; chunk++) {
      const columns = this.columns.load(chunk);
      visitChunk(this.sites, columns, new Uint8Array(columns.count).fill(FATE.unknown), stacks);
    }
    if (stacks.lackedForesight || this.file.damage.length > 0) return false;
    stacks.finish();
    return true;
  }

  visitAll<Tag>(visitor: CallVisitor<Tag>): void {
    for (const walk = this.walk(visitor); walk.step(););
  }
}

export class CallWalk<Tag> {
  constructor(
    private readonly calls: Calls,
    private readonly stacks: CallStacks<Tag>,
    /** The chunk that the next step takes. */
    public chunk: number,
  ) {}

  get open(): Call<Tag>[] {
    return this.stacks.open;
  }

  /** A copy that goes on from here by itself, which is how to come back to a chunk. */
  fork(visitor: CallVisitor<Tag>): CallWalk<Tag> {
    return new CallWalk(this.calls, this.stacks.fork(visitor), this.chunk);
  }

  /** Visits a chunk. A step after the last ends the calls that are still open, and gives false. */
  step(): boolean {
    const { calls, stacks } = this;
    if (this.chunk >= calls.file.chunks.length) {
      stacks.finish();
      return false;
    }
    const columns = calls.columns.load(this.chunk++);
    const fates = calls.foresight.fates[columns.chunk] ?? new Uint8Array(columns.count).fill(FATE.alone);
    visitChunk(calls.sites, columns, fates, stacks);
    return true;
  }
}

function visitChunk<Tag>({ sites }: CallSites, columns: Columns, fates: Uint8Array, stacks: CallStacks<Tag>): void {
  const { count, firstFrame, probe, time, pid, tid } = columns;
  const hit = new RowHit(sites[0]!, columns);
  for (let row = 0; row < count; row++) {
    const site = (hit.site = sites[probe[row]!]!);
    hit.frame = firstFrame + row;
    hit.time = time[row]!;
    hit.pid = pid[row]!;
    hit.tid = tid[row]!;
    hit.word = columns.number(row, site.call);
    hit.duration = columns.number(row, site.duration);
    hit.fate = fates[row] as Fate;
    stacks.take(hit);
  }
}
