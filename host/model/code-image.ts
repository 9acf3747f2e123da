import type { FileAddress, Range } from "./address.js";

export interface Segment {
  readonly address: FileAddress;
  /** The part that the file holds. */
  readonly bytes: Uint8Array;
  readonly executable: boolean;
}

/** That of a restartable sequence. All four are file addresses. */
export interface CriticalSection {
  /** Its `struct rseq_cs`. */
  readonly descriptor: number;
  readonly start: number;
  /** Just after the instruction that commits. */
  readonly end: number;
  /** Where the kernel sends a thread that it has interrupted in the section. */
  readonly abort: number;
}

export interface RestartableSequences {
  readonly sections: readonly CriticalSection[];
  /** What follows the usual signature, and has no descriptor in the file. The program may fill one in as it runs. */
  readonly undescribed: readonly number[];
}

/** Ranges of file addresses, in order and without overlaps. A large module has a hundred thousand functions. */
export interface RangeColumns {
  readonly starts: Float64Array;
  readonly ends: Float64Array;
}

/** What patching needs to know of an ELF file. None of it depends on DWARF. */
export interface CodeImage {
  readonly segments: readonly Segment[];
  /** Every function that unwind data or a sized symbol describes. */
  readonly functions: RangeColumns;
  /** Where code symbols point, since other modules may enter there. In order, and with repeats. */
  readonly entryPoints: Float64Array;
  readonly sequences: RestartableSequences;
  /** An executable segment may hold constants too. */
  isCode(address: number): boolean;
  /** Where exceptions land within one of `functions`. */
  landingPads(within: Range<FileAddress>): readonly FileAddress[];
  /** Plain data that depends on nothing but this image. It may come from an earlier run. */
  indexed<T extends object>(subject: string, compute: () => T): T;
}
