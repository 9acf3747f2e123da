import type { FileAddress, Range } from "./address.js";

export interface Segment {
  readonly address: FileAddress;
  /** The part that the file holds. */
  readonly bytes: Uint8Array;
  readonly executable: boolean;
}

/** What patching needs to know of an ELF file. None of it depends on DWARF. */
export interface CodeImage {
  readonly segments: readonly Segment[];
  /** Every function that unwind data or a sized symbol describes: sorted, and without overlaps. */
  readonly functions: readonly Range<FileAddress>[];
  /** Where code symbols point, since other modules may enter there. */
  readonly entryPoints: readonly FileAddress[];
  /** Where exceptions land within one of `functions`. */
  landingPads(within: Range<FileAddress>): readonly FileAddress[];
}
