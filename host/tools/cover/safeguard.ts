// Keeps a run's coverage safe from a kill. If the host dies, rescue.ts writes the file from a journal and the shared
// buffer. In case the guardian dies too, the file is also written now and then while the run goes on.

import { closeSync, openSync } from "node:fs";
import { resolve } from "node:path";
import { crc32 } from "node:zlib";
import { BUILT_FILES } from "../../system/built-files.js";
import { CheckpointPace } from "../../system/checkpoint-pace.js";
import { Journal } from "../../system/journal.js";
import type { SharedBuffer } from "../../tracer/buffer/shared-buffer.js";
import { ensureRescue } from "../../tracer/leftovers.js";
import type { Coverage } from "./coverage.js";
import { writeLcov } from "./lcov.js";
import type { ModuleLines } from "./module-lines.js";

export type JournalEntry =
  /** The lcov file, and where the bits are in the buffer. */
  | { readonly kind: "run"; readonly path: string; readonly offset: number; readonly size: number }
  /** It replaces an earlier entry for the same module. */
  | { readonly kind: "module"; readonly lines: ModuleLines }
  /** The buffer is about to be emptied. */
  | { readonly kind: "bits"; readonly tripped: Uint8Array };

const LOOK_MS = 250;

export class Safeguard {
  readonly #journal = new Journal<JournalEntry>();
  /** The checksum of each module's `hadRoom`, as the journal has it. */
  readonly #journalled = new Map<ModuleLines, number>();
  /** The run closes its own descriptor before the file is written. */
  readonly #bufferFile: number;
  readonly #pace = new CheckpointPace();
  readonly #timer = setInterval(() => this.#checkpoint(), LOOK_MS).unref();
  readonly #cancelRescue: () => void;
  /** The checksum of the bits at the last checkpoint. */
  #written: number | undefined;

  constructor(
    private readonly coverage: Coverage,
    private readonly buffer: SharedBuffer,
    private readonly path: string,
  ) {
    this.#journal.append({ kind: "run", path: resolve(path), offset: buffer.layout.tripped, size: coverage.bytes });
    this.noteModules();
    this.#bufferFile = openSync(`/proc/self/fd/${buffer.descriptor}`, "r");
    const descriptors = [this.#bufferFile, this.#journal.descriptor];
    this.#cancelRescue = ensureRescue({ module: BUILT_FILES.coverRescue, descriptors });
  }

  /** After each plan. */
  noteModules(): void {
    for (const lines of this.coverage.lines) {
      const checksum = crc32(lines.hadRoom);
      if (this.#journalled.get(lines) !== checksum) this.#journal.append({ kind: "module", lines });
      this.#journalled.set(lines, checksum);
    }
  }

  /** Before the buffer is closed. */
  leaveBuffer(): void {
    clearInterval(this.#timer);
    this.#journal.append({ kind: "bits", tripped: this.#bits });
  }

  /** Once the file has been written. */
  close(): void {
    this.#cancelRescue();
    this.#journal.close();
    closeSync(this.#bufferFile);
  }

  get #bits(): Uint8Array {
    return this.buffer.tripped.subarray(0, this.coverage.usedBytes);
  }

  #checkpoint(): void {
    if (!this.#pace.isDue) return;
    void this.#pace.take(async () => {
      const checksum = crc32(this.#bits);
      if (checksum === this.#written) return 0;
      this.#written = checksum;
      const tally = this.coverage.tallyOf(this.#bits);
      return (tally.hasRun && (await writeLcov(tally, this.path))) || 0;
    });
  }
}
