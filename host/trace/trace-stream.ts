import { CHUNK_HEADER_SIZE, findHeaderIn, isIntact, parseChunkHeader, PREAMBLE_SIZE, readSummary } from "./chunk.js";
import { checkPreamble, ReadState } from "./read-state.js";
import { ChunkRows } from "./unpack.js";

/** Takes bytes from a stream in amounts of the reader's choosing. */
class Intake {
  /** Of the first byte that has not been dropped. */
  offset = 0;
  #held = Buffer.alloc(0);

  constructor(private readonly pieces: AsyncIterator<Buffer>) {}

  /** At least `size` bytes, unless the stream ends first. */
  async peek(size: number): Promise<Buffer> {
    const parts: Buffer[] = [this.#held];
    for (let length = this.#held.length; length < size;) {
      const piece = await this.pieces.next();
      if (piece.done) break;
      parts.push(piece.value);
      length += piece.value.length;
    }
    if (parts.length > 1) this.#held = Buffer.concat(parts);
    return this.#held;
  }

  drop(size: number): void {
    this.#held = this.#held.subarray(size);
    this.offset += size;
  }
}

/** A trace that is read once, as it arrives. Only one chunk is held at a time. */
export class TraceStream {
  readonly contents: ReadState;
  readonly #intake: Intake;

  constructor(
    private readonly name: string,
    pieces: AsyncIterable<Buffer>,
  ) {
    this.contents = new ReadState(name);
    this.#intake = new Intake(pieces[Symbol.asyncIterator]());
  }

  /** Each sound chunk of snapshots in turn, in the same rows. */
  async *chunks(): AsyncGenerator<ChunkRows> {
    let rows: ChunkRows | undefined;
    const { contents } = this;
    const intake = this.#intake;
    checkPreamble(this.name, await intake.peek(PREAMBLE_SIZE));
    intake.drop(PREAMBLE_SIZE);
    for (let bytes; (bytes = await intake.peek(CHUNK_HEADER_SIZE)).length >= CHUNK_HEADER_SIZE;) {
      const header = parseChunkHeader(bytes);
      if (!header) {
        contents.markDamaged(intake.offset);
        await this.#skipToHeader();
        continue;
      }
      intake.drop(CHUNK_HEADER_SIZE);
      const { offset } = intake;
      const payload = (await intake.peek(header.length)).subarray(0, header.length);
      if (payload.length < header.length) return;
      intake.drop(header.length);
      if (!isIntact(header, payload)) contents.markDamaged(offset);
      else if (header.kind === "NOTE") contents.absorb(payload, offset);
      else if (header.kind === "SNAP") {
        contents.expectSnapshots();
        const summary = contents.decoded(offset, () => readSummary(payload));
        if (!summary || !contents.admit(summary, header.length, offset)) continue;
        const unpacked = contents.decoded(offset, () => (rows ??= new ChunkRows(contents.catalogue)).unpack(payload));
        if (unpacked) yield unpacked;
      }
    }
  }

  async #skipToHeader(): Promise<void> {
    for (let bytes; (bytes = await this.#intake.peek(CHUNK_HEADER_SIZE)).length >= CHUNK_HEADER_SIZE;) {
      const found = findHeaderIn(bytes);
      this.#intake.drop(found ?? bytes.length - (CHUNK_HEADER_SIZE - 1));
      if (found !== undefined) return;
    }
  }
}
