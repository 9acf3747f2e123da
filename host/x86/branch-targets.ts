import koffi from "koffi";
import type { CodeImage } from "../model/code-image.js";
import { hostLibrary } from "../system/host-library.js";

const Segment = koffi.struct({ bytes: "void *", start: "uint64_t", size: "uint64_t", executable: "bool" });
// prettier-ignore
const markBranchTargets = hostLibrary.func("mark_branch_targets", "bool", [
  koffi.pointer(Segment), "size_t", "void *", "uint64_t", "uint64_t",
]);

/** Every place in a module where control may arrive from afar, and some more. native/host/branch_targets.c finds them. */
export class BranchTargets {
  readonly #start: number;
  /** A bit for each address. */
  readonly #marks: Uint8Array;

  constructor(image: CodeImage) {
    const segments = image.segments.map(({ bytes, address, executable }) => {
      return { bytes, start: Number(address), size: bytes.length, executable };
    });
    const code = segments.filter(({ executable }) => executable);
    this.#start = Math.min(...code.map(({ start }) => start));
    const size = Math.max(...code.map(({ start, size }) => start + size)) - this.#start;
    this.#marks = new Uint8Array(Math.ceil(size / 8));

    if (!markBranchTargets(segments, segments.length, this.#marks, this.#start, size)) throw new Error("out of memory");
    for (const address of image.entryPoints) {
      const offset = Number(address) - this.#start;
      if (offset >= 0 && offset < size) this.#marks[offset >>> 3]! |= 1 << (offset & 7);
    }
  }

  has(address: number): boolean {
    const offset = address - this.#start;
    return ((this.#marks[offset >>> 3] ?? 0) & (1 << (offset & 7))) !== 0;
  }
}
