// The part of libdw.h that tracepin calls. Every argument is a number: structures are passed in scratch memory that
// both sides can see, which spares koffi a conversion at each of millions of calls.

import koffi from "koffi";
import { once } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { loadLibrary, type Pointer, viewOf } from "../native.js";

export const DWARF_C_READ = 0;

/** The most that libdw writes: a register's unwind rule, of three Dwarf_Op. */
const SLOT_SIZE = 96;
const HALF = 2 ** 32;

/** Room for a Dwarf_Die, a Dwarf_Attribute, a Dwarf_Block, an unwind rule or a number. */
export class DwarfScratch {
  readonly pointer: Pointer = Number(koffi.alloc("uint8_t", SLOT_SIZE));
  readonly #bytes = viewOf(this.pointer, SLOT_SIZE).fill(0);
  readonly #halves = new Uint32Array(this.#bytes.buffer);

  half(index: number): number {
    return this.#halves[index] as number;
  }

  word(index = 0): number {
    const high = this.half(2 * index + 1);
    // V8 boxes a small integer too, where it comes from float arithmetic.
    return high === 0 ? this.half(2 * index) : this.half(2 * index) + high * HALF;
  }

  big(): bigint {
    return this.#bytes.readBigUInt64LE();
  }

  /** Gives the pointer, for a result narrower than a word. */
  cleared(): Pointer {
    this.#halves.fill(0);
    return this.pointer;
  }

  setWord(index: number, value: number): void {
    this.#halves[2 * index] = value >>> 0;
    this.#halves[2 * index + 1] = value / HALF;
  }
}

/** Which word or half of libdw's structures holds each field. */
export const DIE = { address: 0, unit: 1, abbreviation: 2 } as const;
export const ATTRIBUTE = { formHalf: 1, value: 1, unit: 2 } as const;
export const BLOCK = { length: 0, data: 1 } as const;
/** Dwarf_Op, in bytes. */
export const OPERATION = { size: 4 * WORD, code: 0, first: WORD, second: 2 * WORD } as const;

/** What each function returns, and how many arguments it takes. */
const FUNCTIONS = {
  dwarf_begin_elf: ["uintptr_t", 3],
  dwarf_end: ["int", 1],
  dwarf_getelf: ["uintptr_t", 1],
  dwarf_setalt: ["void", 2],
  dwarf_get_units: ["int", 7],
  dwarf_cu_info: ["int", 8],
  dwarf_cu_die: ["uintptr_t", 8],
  dwarf_cu_getdwarf: ["uintptr_t", 1],
  dwarf_offdie: ["uintptr_t", 3],
  dwarf_dieoffset: ["uintptr_t", 1],
  dwarf_cuoffset: ["uintptr_t", 1],
  dwarf_tag: ["int", 1],
  dwarf_getabbrevattr: ["int", 5],
  dwarf_child: ["int", 2],
  dwarf_siblingof: ["int", 2],
  dwarf_ranges: ["intptr_t", 5],
  dwarf_attr: ["uintptr_t", 3],
  dwarf_attr_integrate: ["uintptr_t", 3],
  dwarf_formudata: ["int", 2],
  dwarf_formsdata: ["int", 2],
  dwarf_formaddr: ["int", 2],
  dwarf_formflag: ["int", 2],
  dwarf_formblock: ["int", 2],
  dwarf_formref_die: ["uintptr_t", 2],
  dwarf_getcfi: ["uintptr_t", 1],
  dwarf_getcfi_elf: ["uintptr_t", 1],
  dwarf_cfi_end: ["int", 1],
  dwarf_cfi_addrframe: ["int", 3],
  dwarf_frame_info: ["int", 4],
  dwarf_frame_cfa: ["int", 3],
  dwarf_frame_register: ["int", 5],
} as const;

export type Libdw = Record<keyof typeof FUNCTIONS, (...words: number[]) => number> & {
  dwarf_formstring(attribute: Pointer): string | null;
  dwarf_diename(die: Pointer): string | null;
  dwarf_errmsg(error: number): string | null;
  /** The address of `dwarf_diename`, for C to call. */
  readonly nameFinder: unknown;
  readonly die: DwarfScratch;
  readonly attribute: DwarfScratch;
  readonly results: readonly [DwarfScratch, DwarfScratch, DwarfScratch, DwarfScratch, DwarfScratch];
};

export const libdw = once((): Libdw => {
  const library = loadLibrary("libdw.so.1", "libdw1");
  const functions = Object.entries(FUNCTIONS).map(([name, [result, count]]) => [
    name,
    library.func(name, result, Array<string>(count).fill("uintptr_t")),
  ]);
  return {
    ...(Object.fromEntries(functions) as Record<keyof typeof FUNCTIONS, (...words: number[]) => number>),
    dwarf_formstring: library.func("const char *dwarf_formstring(uintptr_t)"),
    dwarf_diename: library.func("const char *dwarf_diename(uintptr_t)"),
    dwarf_errmsg: library.func("const char *dwarf_errmsg(int)"),
    nameFinder: library.symbol("dwarf_diename"),
    die: new DwarfScratch(),
    attribute: new DwarfScratch(),
    results: [new DwarfScratch(), new DwarfScratch(), new DwarfScratch(), new DwarfScratch(), new DwarfScratch()],
  };
});

export function lastError(): string {
  const LATEST = -1;
  return libdw().dwarf_errmsg(LATEST) ?? "unknown error";
}
