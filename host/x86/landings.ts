// Finds, without decoding a whole module, every place where control may arrive from afar. It reads each byte as if an
// instruction or a table began there, so it finds too many and never too few; one too many only costs a lower rung.

import type { CodeImage, Segment } from "../model/code-image.js";

const CALL_REL32 = 0xe8;
const JMP_REL32 = 0xe9;
const TWO_BYTE_OPCODE = 0x0f;
const JCC_REL32 = 0x80;
const CONDITION_MASK = 0x0f;
const LEA = 0x8d;
const MODRM_RIP_RELATIVE = 0x05;
const MODRM_REGISTER_MASK = 0x38;
const DISPLACEMENT = 4;
const POINTER = 8;

const MAY_PRECEDE_DISPLACEMENT = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(
    byte === CALL_REL32 ||
      byte === JMP_REL32 ||
      (byte & ~CONDITION_MASK) === JCC_REL32 ||
      (byte & ~MODRM_REGISTER_MASK) === MODRM_RIP_RELATIVE,
  ),
);

interface View {
  readonly start: number;
  readonly end: number;
  readonly data: DataView;
  readonly segment: Segment;
}

function viewOf(segment: Segment): View {
  const { buffer, byteOffset, byteLength } = segment.bytes;
  const start = Number(segment.address);
  return { start, end: start + byteLength, data: new DataView(buffer, byteOffset, byteLength), segment };
}

export class Landings {
  readonly #views: readonly View[];
  readonly #start: number;
  readonly #end: number;
  readonly #marks: Uint8Array;

  constructor(image: CodeImage) {
    this.#views = image.segments.map(viewOf);
    const code = this.#views.filter((view) => view.segment.executable);
    this.#start = Math.min(...code.map((view) => view.start));
    this.#end = Math.max(...code.map((view) => view.end));
    this.#marks = new Uint8Array(Math.ceil((this.#end - this.#start) / 8));

    for (const address of image.entryPoints) this.#mark(Number(address));
    const addressesTaken = new Set<number>();
    for (const view of code) this.#scanCode(view, addressesTaken);
    for (const view of this.#views) this.#scanPointers(view);
    this.#scanJumpTables(addressesTaken);
  }

  has(address: number): boolean {
    const offset = address - this.#start;
    return ((this.#marks[offset >>> 3] ?? 0) & (1 << (offset & 7))) !== 0;
  }

  #isCode(address: number): boolean {
    return address >= this.#start && address < this.#end;
  }

  #mark(address: number): void {
    const offset = address - this.#start;
    if (this.#isCode(address)) this.#marks[offset >>> 3]! |= 1 << (offset & 7);
  }

  #scanCode({ start, data, segment: { bytes } }: View, addressesTaken: Set<number>): void {
    for (let field = 2; field + DISPLACEMENT <= bytes.length; field++) {
      const last = bytes[field - 1]!;
      if (!MAY_PRECEDE_DISPLACEMENT[last]) continue;
      const beforeLast = bytes[field - 2]!;
      const branches =
        last === CALL_REL32 ||
        last === JMP_REL32 ||
        (beforeLast === TWO_BYTE_OPCODE && (last & ~CONDITION_MASK) === JCC_REL32);
      const takesAddress = beforeLast === LEA && (last & ~MODRM_REGISTER_MASK) === MODRM_RIP_RELATIVE;
      if (!branches && !takesAddress) continue;
      const displacement = data.getInt32(field, true);
      const target = start + field + DISPLACEMENT + displacement;
      // Zero is common in other instructions' operands. A true branch to the next one is seen when it is decoded.
      if (displacement !== 0) this.#mark(target);
      if (takesAddress) addressesTaken.add(target);
    }
  }

  /** Absolute jump tables and tables of labels. In a file that is relocated, the addends of its relocations count. */
  #scanPointers({ start, data }: View): void {
    for (let offset = (POINTER - (start % POINTER)) % POINTER; offset + POINTER <= data.byteLength; offset += POINTER) {
      this.#mark(data.getUint32(offset, true) + data.getUint32(offset + DISPLACEMENT, true) * 2 ** 32);
    }
  }

  /** Position-independent code takes a table's address, and adds an entry to it. */
  #scanJumpTables(addressesTaken: ReadonlySet<number>): void {
    const tables = new Set([...addressesTaken].filter((table) => this.#isCode(this.#tableEntry(table, table))));
    for (const table of tables) {
      for (let entry = table; entry === table || !tables.has(entry); entry += DISPLACEMENT) {
        const target = this.#tableEntry(table, entry);
        if (!this.#isCode(target)) break;
        this.#mark(target);
      }
    }
  }

  #tableEntry(table: number, entry: number): number {
    const view = this.#views.find(({ start, end }) => entry >= start && entry + DISPLACEMENT <= end);
    return view ? table + view.data.getInt32(entry - view.start, true) : NaN;
  }
}
