// The registers as GDB numbers them and lays them out, and the target description that tells it so.

import { WORD } from "../../../model/record-layout.js";
import type { WordRegister } from "../../../model/registers.js";
import { type Term, register } from "../../../model/term.js";

export interface GdbRegister {
  readonly name: string;
  readonly size: number;
  readonly type: string;
  readonly feature: string;
  /** The byte offset in a register block that has every register. */
  readonly offset: number;
  /** The terms for the register's words, lowest first. None where a probe cannot read the register. */
  readonly terms: readonly Term[];
}

type Row = readonly [name: string, size: number, type: string, terms?: readonly Term[]];

const names = (list: string): string[] => list.split(" ");
const word =
  (type: string, size = WORD) =>
  (name: string): Row => [name, size, type, [register(name as WordRegister)]];
const unread = (name: string): Row => [name, 4, "int32"];
const bank = (length: number, row: (index: number) => Row): Row[] => Array.from({ length }, (_, index) => row(index));
const halves = (op: "vector" | "x87", index: number): Term[] => [0, 1].map((half) => ({ op, index, word: half }));

const FEATURES: Record<string, readonly Row[]> = {
  core: [
    ...names("rax rbx rcx rdx rsi rdi").map(word("int64")),
    ...names("rbp rsp").map(word("data_ptr")),
    ...names("r8 r9 r10 r11 r12 r13 r14 r15").map(word("int64")),
    ["rip", WORD, "code_ptr"],
    word("eflags", 4)("eflags"),
    ...names("cs ss ds es fs gs").map(unread),
    ...bank(8, (index) => [`st${index}`, 10, "i387_ext", halves("x87", index)]),
    ...names("fctrl fstat ftag fiseg fioff foseg fooff fop").map(unread),
  ],
  sse: [...bank(16, (index) => [`xmm${index}`, 16, "vec128", halves("vector", index)]), unread("mxcsr")],
  linux: [["orig_rax", WORD, "int"]],
  segments: [word("int")("fs_base"), ["gs_base", WORD, "int"]],
};

/** The bit number of each flag in eflags. */
// prettier-ignore
export const FLAG_BITS = {
  CF: 0, PF: 2, AF: 4, ZF: 6, SF: 7, TF: 8, IF: 9, DF: 10, OF: 11, NT: 14, RF: 16, VM: 17, AC: 18, ID: 21,
};
// prettier-ignore
const LANES = [
  ["v4_float", "ieee_single", 4], ["v2_double", "ieee_double", 2], ["v16_int8", "int8", 16], ["v8_int16", "int16", 8],
  ["v4_int32", "int32", 4], ["v2_int64", "int64", 2],
] as const;

const laneLines = (suffix: string, share: number): string[] =>
  LANES.map(([name, type, count]) => `<vector id="${name}${suffix}" type="${type}" count="${count * share}"/>`);
const laneFields = (suffix: string): string[] =>
  LANES.map(([name]) => `<field name="${name}" type="${name}${suffix}"/>`);

/** The type of a vector register whose upper half is filler. Its lanes end at the middle, and a bit-field gives it its size. */
const LOWER_HALF = "vec128_low";

const TYPES: Record<string, readonly string[]> = {
  core: [
    '<flags id="eflags" size="4">',
    ...Object.entries(FLAG_BITS).map(([name, bit]) => `<field name="${name}" start="${bit}" end="${bit}"/>`),
    "</flags>",
  ],
  sse: [
    ...laneLines("", 1),
    '<union id="vec128">',
    ...laneFields(""),
    '<field name="uint128" type="uint128"/>',
    "</union>",
    ...laneLines("_low", 1 / 2),
    '<struct id="uint128_low" size="16"><field name="low" start="0" end="63" type="uint64"/></struct>',
    `<union id="${LOWER_HALF}">`,
    ...laneFields("_low"),
    '<field name="uint128" type="uint128_low"/>',
    "</union>",
  ],
};

const sizeOfAll = (registers: readonly { readonly size: number }[]): number =>
  registers.reduce((sum, { size }) => sum + size, 0);

/** By their numbers in packets and bytecode, which are gdbserver's too. */
export const REGISTERS: readonly GdbRegister[] = Object.entries(FEATURES)
  .flatMap(([feature, rows]) => rows.map(([name, size, type, terms = []]) => ({ name, size, type, feature, terms })))
  .map((row, number, rows) => ({ ...row, offset: sizeOfAll(rows.slice(0, number)) }));

export const REGISTER_BLOCK_SIZE = sizeOfAll(REGISTERS);
export const PC = REGISTERS.find(({ name }) => name === "rip")!;
export const ARCHITECTURE = "i386:x86-64";
export const OS_ABI = "GNU/Linux";

export type Registers = ReadonlySet<GdbRegister>;

export const ALL_REGISTERS: Registers = new Set(REGISTERS);
export const NO_REGISTERS: Registers = new Set();

export const isX87 = ({ terms }: GdbRegister): boolean => terms[0]?.op === "x87";

/** A bit for each register, by its number. */
export function maskOf(registers: Registers): bigint {
  return [...registers].reduce((mask, it) => mask | (1n << BigInt(REGISTERS.indexOf(it))), 0n);
}

const X87_INTEGER_BIT = { byte: 7, mask: 0x80 };

function unfilledBlock(): Buffer {
  const block = Buffer.alloc(REGISTER_BLOCK_SIZE, Buffer.from("deadbeef", "hex").reverse());
  for (const { offset } of REGISTERS.filter(isX87)) block[offset + X87_INTEGER_BIT.byte]! &= ~X87_INTEGER_BIT.mask;
  return block;
}

/** A block in which nothing was collected. Its filler is no valid address, and in the x87's registers no valid number. */
export const UNFILLED = unfilledBlock();

/** One word of a register. */
export interface Slot {
  readonly register: GdbRegister;
  readonly offset: number;
  readonly size: number;
}

const keyOf = (term: Term): string =>
  term.op === "register" ? term.register : "word" in term ? `${term.op} ${term.index} ${term.word}` : "";

const SLOTS = new Map(
  REGISTERS.flatMap((owner) =>
    owner.terms.map((term, index): [string, Slot] => [
      keyOf(term),
      { register: owner, offset: owner.offset + index * WORD, size: Math.min(WORD, owner.size - index * WORD) },
    ]),
  ),
);

export const slotOf = (term: Term): Slot | undefined => SLOTS.get(keyOf(term));

/** GDB takes this for -1, which says that a register is in no block. */
export const NO_REGISTER_NUMBER = 0xffffffff;

/**
 * In lines of XML. GDB calls every register but those `shown` unavailable. A nameless register, which GDB never lists,
 * follows each of those and keeps its place in the block. Of the `halved` vector registers, GDB shows the lower half.
 */
export function targetDescription(shown: Registers, halved: Registers): string[] {
  const linesOf = (it: GdbRegister): string[] => {
    const type = halved.has(it) ? LOWER_HALF : it.type;
    const line = (name: string, number: number): string =>
      `<reg name="${name}" bitsize="${it.size * 8}" type="${type}" regnum="${number}"/>`;
    const number = REGISTERS.indexOf(it);
    return shown.has(it) ? [line(it.name, number)] : [line(it.name, NO_REGISTER_NUMBER), line("", number)];
  };
  return [
    '<?xml version="1.0"?>',
    '<!DOCTYPE target SYSTEM "gdb-target.dtd">',
    "<target>",
    `<architecture>${ARCHITECTURE}</architecture>`,
    `<osabi>${OS_ABI}</osabi>`,
    ...Object.keys(FEATURES).flatMap((feature) => [
      `<feature name="org.gnu.gdb.i386.${feature}">`,
      ...(TYPES[feature] ?? []),
      ...REGISTERS.filter((it) => it.feature === feature).flatMap(linesOf),
      "</feature>",
    ]),
    "</target>",
  ];
}
