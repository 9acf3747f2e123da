import type { ElfFile } from "../elf/elf-file.js";
import { copyOf, free, NULL, type Pointer } from "../native.js";
import { covers, type Span } from "../span.js";
import { OP } from "./constants.js";
import { libdw, OPERATION } from "./libdw.js";
import { type Expression, foldShortForm, type Operation } from "./operations.js";
import type { DwarfSession } from "./session.js";

/** How to work out the canonical frame address, over a stretch of code. */
export interface FrameRule extends Span {
  readonly expression: Expression;
}

/** Reads libdw's Dwarf_Op. Unwind rules use only operations whose operands are plain numbers, and no branch. */
function readOperation(bytes: Buffer, index: number): Operation {
  const at = index * OPERATION.size;
  const code = bytes.readUInt8(at + OPERATION.code);
  const first = bytes.readBigInt64LE(at + OPERATION.first);
  const value = code === OP.bregx ? bytes.readBigInt64LE(at + OPERATION.second) : first;
  const isConstant = code >= OP.const1u && code <= OP.consts;
  const short = foldShortForm(code, () => first);
  return {
    code: short?.code ?? (isConstant ? OP.constu : code),
    start: index,
    end: index + 1,
    number: short?.number ?? Number(first),
    value: short?.value ?? value,
    bytes: undefined,
  };
}

function ruleIn(table: Pointer, address: number): FrameRule | undefined {
  const api = libdw();
  const [found, start, end, operations, count] = api.results;
  if (table === NULL || api.dwarf_cfi_addrframe(table, address, found.pointer) !== 0) return undefined;
  const frame = found.word();
  try {
    api.dwarf_frame_info(frame, start.pointer, end.pointer, NULL);
    if (api.dwarf_frame_cfa(frame, operations.pointer, count.pointer) !== 0 || count.word() === 0) return undefined;
    const bytes = copyOf(operations.word(), count.word() * OPERATION.size);
    const expression = { operations: Array.from({ length: count.word() }, (_, index) => readOperation(bytes, index)) };
    // After DW_CFA_restore_state, libdw gives the start of the remembered row.
    return { start: address, end: end.word(), expression };
  } finally {
    free()(frame);
  }
}

/** A module's call frame information: `.eh_frame`, and `.debug_frame` for code built without that. */
export class CallFrames {
  #table: Pointer | undefined;
  #latest: FrameRule | undefined;

  constructor(
    private readonly file: ElfFile,
    private readonly dwarf: () => DwarfSession | undefined,
  ) {}

  /** The rule that holds from `address` on. */
  ruleAt(address: number): FrameRule | undefined {
    if (this.#latest && covers(this.#latest, address)) return this.#latest;
    const { handle } = this.file;
    this.#table ??= libdw().dwarf_getcfi_elf(handle);
    this.#latest = ruleIn(this.#table, address) ?? ruleIn(libdw().dwarf_getcfi(this.dwarf()?.handle ?? NULL), address);
    return this.#latest;
  }

  close(): void {
    if (this.#table) libdw().dwarf_cfi_end(this.#table);
    this.#table = undefined;
  }
}
