// The memory that a run adds to the program. It is mapped by hand, since Frida frees its own when the host goes, while
// threads may still be running in ours.

import { F_ADD_SEALS, F_SEAL_SHRINK, type Kernel, MADV, MAP, MFD, NO_DESCRIPTOR, PROT } from "./kernel.js";

interface Mapped {
  readonly start: NativePointer;
  readonly size: number;
}

const READ_WRITE = PROT.READ | PROT.WRITE;
const ANONYMOUS = MAP.PRIVATE | MAP.ANONYMOUS;

export class RunMemory {
  readonly #kernel: Kernel;
  readonly #areas: Mapped[];
  #buffer: Mapped | undefined;

  constructor(kernel: Kernel, runtime: Mapped) {
    this.#areas = [runtime];
    this.#kernel = kernel;
  }

  createBufferFile(size: number): number {
    const name = Memory.allocUtf8String("tracepin");
    const descriptor = this.#kernel("memfd_create", name, MFD.CLOEXEC | MFD.ALLOW_SEALING).toInt32();
    this.#kernel("ftruncate", descriptor, size);
    // Touching a page that was cut off would kill whichever side did it.
    this.#kernel("fcntl", descriptor, F_ADD_SEALS, F_SEAL_SHRINK);
    return descriptor;
  }

  mapBuffer(descriptor: number, size: number): NativePointer {
    const start = this.#kernel("mmap", NULL, size, READ_WRITE, MAP.SHARED | MAP.POPULATE, descriptor);
    this.#areas.push((this.#buffer = { start, size }));
    this.#kernel("madvise", start, size, MADV.DONTFORK);
    this.#kernel("madvise", start, size, MADV.DONTDUMP);
    this.#kernel("close", descriptor);
    return start;
  }

  map(size: number, places: readonly NativePointer[], use: "code" | "data"): NativePointer {
    const protection = use === "code" ? PROT.READ | PROT.EXEC : READ_WRITE;
    const [place = NULL, ...others] = places;
    const flags = ANONYMOUS | (place.isNull() ? 0 : MAP.FIXED_NOREPLACE);
    try {
      const start = this.#kernel("mmap", place, size, protection, flags, NO_DESCRIPTOR);
      this.#areas.push({ start, size });
      return start;
    } catch (error) {
      if (others.length === 0) throw error;
      return this.map(size, others, use);
    }
  }

  /** Gives back the buffer's pages, and leaves something harmless for a thread that is still writing a record. */
  emptyBuffer(): void {
    if (!this.#buffer) return;
    const { start, size } = this.#buffer;
    this.#kernel("mmap", start, size, READ_WRITE, ANONYMOUS | MAP.FIXED | MAP.NORESERVE, NO_DESCRIPTOR);
  }

  unmapAll(): void {
    for (const { start, size } of this.#areas) this.#kernel("munmap", start, size);
  }
}
