import { ByteReader } from "../byte-reader.js";
import { ADDRESS_SIZE, OP } from "./constants.js";
import type { Unit } from "./unit.js";

/**
 * One step of a DWARF expression. Operations that mean the same share a code: every constant is `constu`, every
 * register `regx` or `bregx`, and GNU's extensions have their standard names.
 */
export interface Operation {
  readonly code: number;
  /** The operation's offset in the expression, and that of the next operation. */
  readonly start: number;
  readonly end: number;
  /** A register, a size, a distance or an entry's offset. */
  readonly number: number;
  /** A constant, an address or an offset. */
  readonly value: bigint;
  readonly bytes?: Buffer | undefined;
}

export interface DwarfExpression {
  readonly operations: readonly Operation[];
  /** The unit that its offsets refer to; none for unwind data. */
  readonly unit?: Unit;
}

type Decoded = Partial<Pick<Operation, "code" | "number" | "value" | "bytes">>;

const STANDARD_CODES: Partial<Record<number, number>> = {
  [OP.gnuPushTlsAddress]: OP.formTlsAddress,
  [OP.gnuImplicitPointer]: OP.implicitPointer,
  [OP.gnuEntryValue]: OP.entryValue,
  [OP.gnuConstType]: OP.constType,
  [OP.gnuRegvalType]: OP.regvalType,
  [OP.gnuDerefType]: OP.derefType,
  [OP.gnuConvert]: OP.convert,
  [OP.gnuReinterpret]: OP.reinterpret,
  [OP.gnuAddrIndex]: OP.addrx,
  [OP.gnuConstIndex]: OP.constx,
};

/** Folds the operations that carry their operand in their code. */
export function foldShortForm(code: number, offset: () => bigint): Decoded | undefined {
  if (code >= OP.lit0 && code <= OP.lit31) return { code: OP.constu, value: BigInt(code - OP.lit0) };
  if (code >= OP.reg0 && code <= OP.reg31) return { code: OP.regx, number: code - OP.reg0 };
  if (code >= OP.breg0 && code <= OP.breg31) return { code: OP.bregx, number: code - OP.breg0, value: offset() };
  return undefined;
}

function readOperands(code: number, reader: ByteReader, unit: Unit): Decoded {
  if (code >= OP.const1u && code <= OP.const8s) {
    // The constants come in pairs of doubling size, the signed one second.
    const size = 1 << ((code - OP.const1u) >> 1);
    const bits = reader.big(size);
    return { code: OP.constu, value: (code - OP.const1u) & 1 ? BigInt.asIntN(8 * size, bits) : bits };
  }
  const referenceSize = unit.version === 2 ? ADDRESS_SIZE : unit.offsetSize;
  switch (code) {
    case OP.addr:
      return { value: reader.big(ADDRESS_SIZE) };
    case OP.addrx:
    case OP.constx:
      return { code: code === OP.addrx ? OP.addr : OP.constu, value: BigInt(unit.indexedAddress(reader.uleb())) };
    case OP.constu:
    case OP.consts:
      return { code: OP.constu, value: reader.bigLeb(code === OP.consts) };
    case OP.plusUconst:
    case OP.fbreg:
      return { value: reader.bigLeb(code === OP.fbreg) };
    case OP.pick:
    case OP.derefSize:
      return { number: reader.u8() };
    case OP.bra:
    case OP.skip:
      return { number: reader.signed(2) };
    case OP.regx:
    case OP.piece:
    case OP.convert:
    case OP.reinterpret:
      return { number: reader.uleb() };
    case OP.bregx:
    case OP.bitPiece:
      return { number: reader.uleb(), value: reader.bigLeb(code === OP.bregx) };
    case OP.implicitValue:
    case OP.entryValue:
      return { bytes: reader.take(reader.uleb()) };
    case OP.implicitPointer:
      return { number: reader.unsigned(referenceSize), value: reader.bigLeb(true) };
    case OP.gnuVariableValue:
      return { number: reader.unsigned(referenceSize) };
    case OP.call4:
    case OP.gnuParameterRef:
      return { number: reader.u32() };
    // In these three, `number` is the type.
    case OP.constType:
      return { number: reader.uleb(), bytes: reader.take(reader.u8()) };
    case OP.regvalType:
      return { value: reader.bigLeb(false), number: reader.uleb() };
    case OP.derefType:
      return { value: reader.big(1), number: reader.uleb() };
    default:
      return foldShortForm(code, () => reader.bigLeb(true)) ?? {};
  }
}

/**
 * The result shares no memory with `bytes`. An unknown operation is taken to have no operands: what follows it is
 * never used, since evaluation stops there.
 */
export function decodeExpression(bytes: Buffer, unit: Unit): DwarfExpression {
  const reader = new ByteReader(bytes, unit.session.path);
  const operations: Operation[] = [];
  while (!reader.atEnd) {
    const start = reader.position;
    const written = reader.u8();
    const code = STANDARD_CODES[written] ?? written;
    const operands = readOperands(code, reader, unit);
    operations.push({
      code: operands.code ?? code,
      start,
      end: reader.position,
      number: operands.number ?? 0,
      value: operands.value ?? 0n,
      bytes: operands.bytes && Buffer.from(operands.bytes),
    });
  }
  return { operations, unit };
}
