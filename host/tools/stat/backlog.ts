// Hits can come faster than they are counted, and a thread that waited for that would have other counts. So they leave
// the shared buffer at once, and wait here, where they are packed into a few bytes each.

import { Readable } from "node:stream";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { ChunkRows } from "../../trace/unpack.js";
import type { Session } from "../../tracer/session.js";

/** A batch has up to 256 KB. Past this many, the shared buffer is left to fill. */
const MOST_BATCHES = 1024;
/** The shared buffer is emptied between turns, which take a millisecond or so. */
const HITS_A_TURN = 4096;
/** While batches come closer together than this, emptying the buffer takes all the time that there is. */
const LULL_MS = 3;

interface Batch {
  readonly payload: Buffer | undefined;
  /** As in `HitReader.reach`. Undefined after a loss, since a thread that seems to stay inside may have left. */
  readonly reached: number | undefined;
}

export interface HitReader {
  /** All that is given until its next call has happened by now. */
  beginBatch(): void;
  add(hits: ChunkRows, row: number): void;
  /** No hit before this time of the run is missing, or still to come. */
  reach(time: number): void;
}

export class Backlog {
  #hasGrown = false;

  constructor(readonly session: Session) {}

  /** Until the run has ended, and all its hits have been read. */
  async feed(reader: HitReader): Promise<void> {
    const batches: AsyncIterable<Batch> = Readable.from(this.#arrivals(), { highWaterMark: MOST_BATCHES });
    const hits = new ChunkRows(this.session.catalogue);
    let read = 0;
    for await (const { payload, reached } of batches) {
      await this.#giveWay();
      reader.beginBatch();
      const count = payload ? hits.unpack(payload).count : 0;
      for (let row = 0; row < count; row++) {
        reader.add(hits, row);
        if (++read % HITS_A_TURN === 0) await this.#giveWay();
      }
      if (reached !== undefined) reader.reach(reached);
    }
  }

  async *#arrivals(): AsyncGenerator<Batch> {
    const { session } = this;
    let known = 0;
    for await (const { payload } of session.batches()) {
      const { time } = session;
      this.#hasGrown = true;
      yield { payload, reached: time > known && session.status().lost === 0 ? time : undefined };
      known = time;
    }
  }

  async #giveWay(): Promise<void> {
    await nextTurn();
    while (this.#hasGrown) {
      this.#hasGrown = false;
      await sleep(LULL_MS);
    }
  }
}
