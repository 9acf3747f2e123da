// Hands one script the hits that have been diverted for it, in batches, and counts what becomes of each.

import { WORD } from "../../model/record-layout.js";
import { ChunkRows } from "../../trace/unpack.js";
import type { Diversion } from "../../tracer/buffer/diversion.js";
import { BATCH, type Batch, COLUMNS, type NewProbe, type News, pack } from "./protocol.js";

/** So that the script has the next at hand when it ends one. */
const BATCHES_UNDER_WAY = 3;

export class Delivery {
  readonly #rows: ChunkRows;
  #nextRow = 0;
  /** The probes of the hits that have been sent and not yet taken, by batch. */
  readonly #underWay: Uint32Array[] = [];
  readonly #knownProbes = new Set<number>();
  #knownNotes = 0;

  /** `idOf` gives the script's own number for a tracepoint, unless it was an earlier script's. */
  constructor(
    private readonly hits: Diversion,
    private readonly idOf: (tracepoint: number) => number | undefined,
    private readonly send: (batch: Batch, data: Buffer) => void,
  ) {
    this.#rows = new ChunkRows(hits.catalogue);
  }

  /** As of the last `advance`. */
  get isIdle(): boolean {
    return this.#underWay.length === 0;
  }

  advance(): void {
    const rows = this.#rows;
    while (this.#underWay.length < BATCHES_UNDER_WAY) {
      if (this.#nextRow === rows.count) {
        const payload = this.hits.next();
        if (!payload) return;
        rows.unpack(payload);
        this.#nextRow = 0;
      }
      const first = this.#nextRow;
      const [most, lastWord] = [Math.min(rows.count, first + BATCH.rows), rows.start[first]! + BATCH.bodyBytes / WORD];
      while (this.#nextRow < most && rows.start[this.#nextRow + 1]! <= lastWord) this.#nextRow++;
      this.#sendRows(first, this.#nextRow);
    }
  }

  /** The script has come to so many more. Those at the `late` probes were no longer held by then. */
  noteTaken(count: number, late: readonly number[]): void {
    for (let left = count; left > 0 && this.#underWay[0];) {
      const probes = this.#underWay.shift()!;
      this.#count(probes.subarray(0, left), "handled");
      if (left < probes.length) this.#underWay.unshift(probes.subarray(left));
      left -= probes.length;
    }
    this.#count(late, "handled", -1);
    this.#count(late, "lost");
  }

  /** Gives how many hits the script will now never see. */
  abandon(): number {
    const unseen = [...this.#underWay.splice(0), this.#rows.probe.subarray(this.#nextRow, this.#rows.count)];
    this.#nextRow = this.#rows.count;
    for (const probes of unseen) this.#count(probes, "lost");
    return unseen.reduce((sum, probes) => sum + probes.length, this.hits.dropAll());
  }

  #count(probes: ArrayLike<number>, outcome: "handled" | "lost", sign = 1): void {
    for (let start = 0, end = 0; start < probes.length; start = end) {
      while (end < probes.length && probes[end] === probes[start]) end++;
      this.hits.count(this.hits.catalogue.probes[probes[start]!]!.tracepoint, outcome, sign * (end - start));
    }
  }

  #newsFor(probes: Uint32Array): News | undefined {
    const { catalogue, notes } = this.hits;
    const added: NewProbe[] = [];
    for (let row = 0; row < probes.length; row++) {
      const probe = probes[row]!;
      if ((row > 0 && probe === probes[row - 1]) || this.#knownProbes.has(probe)) continue;
      this.#knownProbes.add(probe);
      const description = catalogue.probes[probe]!;
      added.push({
        number: probe,
        description,
        id: this.idOf(description.tracepoint),
        isHeld: this.hits.isHeld(probe),
      });
    }
    const news = { probes: added, notes: notes.slice(this.#knownNotes) };
    this.#knownNotes = notes.length;
    return added.length + news.notes.length > 0 ? news : undefined;
  }

  #sendRows(first: number, end: number): void {
    const rows = this.#rows;
    const firstWord = rows.start[first]!;
    const columns = COLUMNS.map((name) =>
      name === "start"
        ? rows.start.subarray(first, end + 1).map((word) => word - firstWord)
        : rows[name].subarray(first, end),
    );
    const parts = columns.map(({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength));
    const data = Buffer.concat([...parts, rows.bytes.subarray(firstWord * WORD, rows.start[end]! * WORD)]);
    const probes = rows.probe.slice(first, end);
    const news = this.#newsFor(probes);
    this.#underWay.push(probes);
    this.send({ count: end - first, firstFrame: rows.firstFrame + first, news: news && pack(news) }, data);
  }
}
