// The memory that a run adds to the program. It is mapped by hand, since Frida frees its own when the host goes, while
// threads may still be running in ours.

import { type Kernel, MADV, MAP, NO_DESCRIPTOR, PROT } from "./kernel.js";

interface Mapped {
  readonly start: NativePointer;
  readonly size: number;
}

const READ_WRITE = PROT.READ | PROT.WRITE;
const ANONYMOUS = MAP.PRIVATE | MAP.ANONYMOUS;

export class RunMemory {
  readonly #kernel: Kernel;
  readonly #areas: Mapped[];

  constructor(kernel: Kernel, runtime: Mapped) {
    this.#areas = [runtime];
    this.#kernel = kernel;
  }

  mapBuffer(descriptor: number, size: number, inherited: boolean): NativePointer {
    const start = this.#kernel("mmap", NULL, size, READ_WRITE, MAP.SHARED | MAP.POPULATE, descriptor);
    this.#areas.push({ start, size });
    if (!inherited) this.#kernel("madvise", start, size, MADV.DONTFORK);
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

  /** By default, all that has been mapped through here. */
  unmap(areas: readonly Mapped[] = this.#areas): void {
    for (const { start, size } of areas) this.#kernel("munmap", start, size);
  }
}
