// Finding fresh pages for the page cache can take longer than all the rest of recording, above all in a virtual machine,
// whose host must first supply them. So while a file's writer is behind, what has reached the disk leaves the cache,
// and its pages are used again. Where the disk is the slower, nothing has reached it, and the cache grows as usual.

import { libc } from "../system/libc.js";

const POSIX_FADV_DONTNEED = 4;
/** A writer with this much still to write is behind, and is taken to stay so for a while. */
const BEHIND = { bytes: 8 << 20, ms: 1000 };
const STEP_BYTES = 4 << 20;
/** One call starts the writing of dirty pages, and only a later one drops them. So each covers several steps. */
const WINDOW_BYTES = 8 * STEP_BYTES;

const fadvise = libc.func("int posix_fadvise(int descriptor, long offset, long size, int advice)");

export class PageRecycler {
  /** Settles when the descriptor is no longer in use. */
  idle = Promise.resolve();
  #behindUntil = 0;
  #nextAt = 0;

  constructor(private readonly descriptor: number) {}

  /** The file has `written` bytes, and `unwritten` more are waiting. */
  tend(written: number, unwritten: number): void {
    if (unwritten > BEHIND.bytes) this.#behindUntil = performance.now() + BEHIND.ms;
    if (written < this.#nextAt || performance.now() > this.#behindUntil) return;
    const start = Math.max(0, written - WINDOW_BYTES);
    this.#nextAt = Infinity;
    this.idle = new Promise((resolve) => {
      fadvise.async(this.descriptor, start, written - start, POSIX_FADV_DONTNEED, () => {
        this.#nextAt = written + STEP_BYTES;
        resolve();
      });
    });
  }
}
