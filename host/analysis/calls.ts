// The calls of a trace file.

import type { TraceFile } from "../trace/trace-file.js";
import { CallSites } from "./call-sites.js";
import { CallStacks } from "./call-stacks.js";
import type { Call, CallVisitor } from "./call.js";
import { Columns } from "./columns.js";
import { Foresight, Pairer, siteTable } from "./pairing.js";
import { firstRowsOf } from "./unpacker.js";

export class Calls {
  readonly sites: CallSites;
  /** Every walk loads its chunks here, so during a visit they are those of the hit. */
  readonly columns: Columns;
  readonly #siteTable: Buffer;
  readonly #foresight: Foresight;
  /** How many chunks the foresight has still to take. */
  #unforeseen: number;

  constructor(readonly file: TraceFile) {
    this.sites = new CallSites(file.catalogue);
    this.columns = new Columns(file);
    this.#siteTable = siteTable(this.sites.sites, file.lost > 0);
    this.#foresight = new Foresight(this.#siteTable, firstRowsOf(file).at(-1)!);
    this.#unforeseen = this.sites.hasReturns ? file.chunks.length : 0;
  }

  /**
   * A trace with returns is read once before the first walk. This does a chunk of that, and gives the share that is
   * done, or undefined once all is.
   */
  prepareSome(): number | undefined {
    if (this.#unforeseen === 0) return undefined;
    const chunk = --this.#unforeseen;
    this.#foresight.take(this.columns.load(chunk, chunk - 1));
    if (chunk === 0) this.#foresight.finish();
    return 1 - chunk / this.file.chunks.length;
  }

  /** For a pass from the start that wants calls as columns, which is several times as fast as a walk. */
  newPairer(): Pairer {
    while (this.prepareSome() !== undefined);
    return new Pairer(this.#siteTable, this.#foresight);
  }

  /** A walk from the start, to be taken a chunk at a time. */
  walk<Tag>(visitor: CallVisitor<Tag>): CallWalk<Tag> {
    return new CallWalk(this.columns, new CallStacks(visitor, this.sites.sites, this.newPairer()), 0);
  }

  visitAll<Tag>(visitor: CallVisitor<Tag>): void {
    for (const walk = this.walk(visitor); walk.step(););
  }
}

export class CallWalk<Tag> {
  constructor(
    private readonly columns: Columns,
    private readonly stacks: CallStacks<Tag>,
    /** The chunk that the next step takes. */
    public chunk: number,
  ) {}

  get open(): Call<Tag>[] {
    return this.stacks.open;
  }

  /** A copy that goes on from here by itself, which is how to come back to a chunk. */
  fork(visitor: CallVisitor<Tag>): CallWalk<Tag> {
    return new CallWalk(this.columns, this.stacks.fork(visitor), this.chunk);
  }

  /** Visits a chunk. A step after the last ends the calls that are still open, and gives false. */
  step(): boolean {
    const { columns, stacks } = this;
    if (this.chunk >= columns.file.chunks.length) {
      stacks.finish();
      return false;
    }
    stacks.take(columns.load(this.chunk, ++this.chunk), (row) => columns.frame(row));
    return true;
  }
}
