// The calls of a trace file.

import { BackwardPass, CallEvents, Pairer } from "../trace/pairing.js";
import type { TraceFile } from "../trace/trace-file.js";
import { CallSites } from "./call-sites.js";
import { CallStacks } from "./call-stacks.js";
import type { Call, CallVisitor } from "./call.js";
import { Columns, eachChunk, firstRowsOf } from "./columns.js";

/** Pairing calls without the backward pass saves a read of the trace, and is right where calls nest plainly. */
export class OptimisticPass {
  /** The optimistic passes that went wrong, or have not ended. */
  unconfirmed = 0;

  constructor(public isAllowed: boolean) {}

  /** If not, the results must be thrown away. */
  get isValid(): boolean {
    return this.unconfirmed === 0;
  }
}

export class Calls {
  /** Every walk loads its chunks here, so during a visit they are those of the hit. */
  readonly columns: Columns;
  readonly #siteTable: Buffer;
  readonly #backwardPass: BackwardPass;
  /** How many chunks the backward pass has still to take. */
  #chunksToScan: number;

  constructor(
    readonly file: TraceFile,
    readonly sites = new CallSites(file.catalogue),
  ) {
    this.columns = new Columns(file);
    const { isSteered, isSampledDown } = file.catalogue;
    const isWhole = file.lost === 0 && file.damage.length === 0 && !isSteered && !isSampledDown;
    this.#siteTable = this.sites.table({ isLossy: file.lost > 0, isTraceWhole: isWhole });
    this.#backwardPass = new BackwardPass(this.#siteTable, firstRowsOf(file).at(-1)!);
    this.#chunksToScan = this.sites.hasReturns ? file.chunks.length : 0;
  }

  /**
   * A trace with returns is read once before the first walk. This does a chunk of that backward pass, and gives
   * the share that is done, or undefined once all is.
   */
  prepareSome(): number | undefined {
    if (this.#chunksToScan === 0) return undefined;
    const chunk = --this.#chunksToScan;
    this.#backwardPass.take(this.columns.load(chunk));
    if (chunk === 0) this.#backwardPass.finish();
    return 1 - chunk / this.file.chunks.length;
  }

  /**
   * The calls as columns, in the order that they end, which is several times as fast as a walk. An optimistic pass
   * stops at the first sign that it needed the backward pass. `onChunk` sees each chunk.
   */
  *endings(optimistic: OptimisticPass, onChunk?: (columns: Columns) => void): Generator<CallEvents> {
    const isOptimistic = optimistic.isAllowed && this.#mayBeOptimistic();
    const pairer = isOptimistic ? new Pairer(this.#siteTable) : this.#newPairer();
    const wentWrong = (): boolean => isOptimistic && (pairer.neededBackwardPass || this.file.damage.length > 0);
    const events = new CallEvents({ hasEndingsOnly: true });
    optimistic.unconfirmed += Number(isOptimistic);
    for (const columns of eachChunk(this.file)) {
      onChunk?.(columns);
      yield* pairer.take(columns, events);
      if (wentWrong()) return;
    }
    yield* pairer.finish(events);
    if (!wentWrong()) optimistic.unconfirmed -= Number(isOptimistic);
  }

  /** Whether an optimistic pass would save anything, and could tell when it went wrong. */
  #mayBeOptimistic(): boolean {
    const isSelective = this.sites.functions.some(({ entries, returns }) => entries === "some" && returns === "some");
    return this.#chunksToScan > 0 && !isSelective && this.file.lost === 0 && this.file.damage.length === 0;
  }

  #newPairer(): Pairer {
    while (this.prepareSome() !== undefined);
    return new Pairer(this.#siteTable, this.#backwardPass);
  }

  /** A walk from the start, to be taken a chunk at a time. */
  walk<Tag>(visitor: CallVisitor<Tag>): CallWalk<Tag> {
    return new CallWalk(this.columns, new CallStacks(visitor, this.sites.sites, this.#newPairer()), 0);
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
    stacks.take(columns.load(this.chunk++), (row) => columns.frame(row));
    return true;
  }
}
