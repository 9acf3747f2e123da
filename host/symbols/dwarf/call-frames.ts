import { ABI, REGISTER } from "../../x86/index.js";
import type { ElfFile } from "../elf/elf-file.js";
import { copyOf, free, NULL, type Pointer } from "../native.js";
import { covers, type Span } from "../span.js";
import { OP } from "./constants.js";
import { libdw, OPERATION } from "./libdw.js";
import { type DwarfExpression, foldShortForm, type Operation } from "./operations.js";
import type { DwarfSession } from "./session.js";

/** One row of the unwind table: how to get from a frame to its caller's, over a stretch of code. */
export interface UnwindRow extends Span {
  /** Gives the canonical frame address. */
  readonly cfa: DwarfExpression;
  /** The kernel made the frame, and its "caller" is the code that a signal interrupted. */
  readonly isSignal: boolean;
  /** Where the caller's registers are, by their DWARF numbers. The outermost frame has no rule for `rip`. */
  readonly registers?: ReadonlyMap<number, DwarfExpression>;
}

const SAVED_BY_CALLS = [...ABI.calleeSaved, REGISTER.rip];
const SAVED_BY_SIGNALS = Array.from({ length: REGISTER.rip + 1 }, (_, number) => number);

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

function readExpression(operations: Pointer, length: number): DwarfExpression {
  const bytes = copyOf(operations, length * OPERATION.size);
  return { operations: Array.from({ length }, (_, index) => readOperation(bytes, index)) };
}

/** A register that is undefined, or keeps its value, gets no rule. */
function readRegisterRules(frame: Pointer, isSignal: boolean): Map<number, DwarfExpression> {
  const { dwarf_frame_register, results } = libdw();
  const [room, operations, count] = results;
  const rules = new Map<number, DwarfExpression>();
  for (const register of isSignal ? SAVED_BY_SIGNALS : SAVED_BY_CALLS) {
    const isRead = dwarf_frame_register(frame, register, room.pointer, operations.pointer, count.pointer) === 0;
    if (isRead && count.word() > 0) rules.set(register, readExpression(operations.word(), count.word()));
  }
  return rules;
}

function rowIn(table: Pointer, address: number, withRegisters: boolean): UnwindRow | undefined {
  const api = libdw();
  const [found, signal, end, operations, count] = api.results;
  if (table === NULL || api.dwarf_cfi_addrframe(table, address, found.pointer) !== 0) return undefined;
  const frame = found.word();
  try {
    api.dwarf_frame_info(frame, NULL, end.pointer, signal.cleared());
    if (api.dwarf_frame_cfa(frame, operations.pointer, count.pointer) !== 0 || count.word() === 0) return undefined;
    const [cfa, isSignal] = [readExpression(operations.word(), count.word()), signal.word() !== 0];
    // After DW_CFA_restore_state, libdw gives the start of the remembered row.
    const row = { start: address, end: end.word(), cfa, isSignal };
    return withRegisters ? { ...row, registers: readRegisterRules(frame, isSignal) } : row;
  } finally {
    free()(frame);
  }
}

/** A module's call frame information: `.eh_frame`, and `.debug_frame` for code built without that. */
export class CallFrames {
  #table: Pointer | undefined;
  #latest: UnwindRow | undefined;

  constructor(
    private readonly file: ElfFile,
    private readonly dwarf: () => DwarfSession | undefined,
  ) {}

  /** The row that holds from `address` on. Its registers take several times as long to read as its frame address. */
  rowAt(address: number, withRegisters = false): UnwindRow | undefined {
    const latest = this.#latest;
    if (latest && covers(latest, address) && (latest.registers || !withRegisters)) return latest;
    const { handle } = this.file;
    this.#table ??= libdw().dwarf_getcfi_elf(handle);
    return (this.#latest =
      rowIn(this.#table, address, withRegisters) ??
      rowIn(libdw().dwarf_getcfi(this.dwarf()?.handle ?? NULL), address, withRegisters));
  }

  close(): void {
    if (this.#table) libdw().dwarf_cfi_end(this.#table);
    this.#table = undefined;
  }
}
