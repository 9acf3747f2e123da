// Reads where the computed jump of a `switch` may go, from the table that gcc or LLVM made for it.

import iced = require("iced-x86");
import { type CodeRange, type CodeSource, type Instruction, withInstructionAt } from "./decode.js";

const { Mnemonic, Register } = iced;

/** Position-independent code keeps offsets from the table's start, and other code keeps addresses. */
const ENTRY_SIZE = { offset: 4, address: 8 } as const;
/** The entry is loaded just before the jump. */
const MOST_INSTRUCTIONS_BETWEEN = 6;
const MOST_CASES = 4096;

interface Table {
  readonly start: number;
  readonly entrySize: number;
}

/** `none`: the jump goes through a fixed slot, and so leaves the function. */
function tableOf(code: CodeSource, instructions: readonly Instruction[], jump: number): Table | "none" | undefined {
  const look = (
    index: number,
  ): Pick<iced.Instruction, "mnemonic" | "op0Register"> & {
    base: iced.Register;
    scale: number;
    displacement: number;
  } =>
    withInstructionAt(code, instructions[index]!.address, (it) => ({
      mnemonic: it.mnemonic,
      op0Register: it.op0Register,
      base: it.memoryBase,
      scale: it.memoryIndex === Register.None ? 0 : it.memoryIndexScale,
      displacement: Number(it.memoryDisplacement),
    }));
  if (look(jump).base === Register.RIP) return "none";
  for (let index = jump; index >= Math.max(0, jump - MOST_INSTRUCTIONS_BETWEEN); index--) {
    const { mnemonic, base, scale, displacement } = look(index);
    if (scale === ENTRY_SIZE.address && base === Register.None && mnemonic !== Mnemonic.Lea)
      return { start: displacement, entrySize: scale };
    if (scale !== ENTRY_SIZE.offset || mnemonic !== Mnemonic.Movsxd) continue;
    // The table's address may have been loaded before a loop.
    const loading = instructions.findLast(
      (it, at) => at < index && it.constant !== undefined && look(at).op0Register === base,
    );
    return loading && { start: loading.constant!, entrySize: scale };
  }
  return undefined;
}

/** By the address of each jump whose targets are known. */
export function readJumpTables(
  code: CodeSource & { readonly loads: readonly CodeRange[] },
  instructions: readonly Instruction[],
): Map<number, number[]> {
  const jumps = instructions.flatMap(({ flow, address }, index) =>
    flow === "indirect-jump" ? { address, table: tableOf(code, instructions, index) } : [],
  );
  const starts = new Set(jumps.length > 0 ? instructions.map((it) => it.address) : []);
  const tableStarts = new Set(jumps.flatMap(({ table }) => (typeof table === "object" ? table.start : [])));
  const targetsIn = ({ start, entrySize }: Table): number[] => {
    if (!code.loads.some((it) => it.start <= start && start < it.end)) return [];
    const { buffer, byteOffset, length } = code.readAt(start, MOST_CASES * entrySize).bytes;
    const entries = new DataView(buffer, byteOffset, length);
    const targets = new Set<number>();
    for (let at = 0; at + entrySize <= length && (at === 0 || !tableStarts.has(start + at)); at += entrySize) {
      const target =
        entrySize === ENTRY_SIZE.offset ? start + entries.getInt32(at, true) : Number(entries.getBigUint64(at, true));
      if (!starts.has(target)) break;
      targets.add(target);
    }
    return [...targets];
  };
  return new Map(
    jumps.flatMap(({ address, table }): [number, number[]][] => {
      const targets = typeof table === "object" ? targetsIn(table) : [];
      return table === "none" || targets.length > 1 ? [[address, targets]] : [];
    }),
  );
}
