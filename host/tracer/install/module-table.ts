// The runtime's table of modules, by which it finds unwind data.

import { MODULE } from "../../generated/layout.js";
import { advance, type LiveAddress } from "../../model/address.js";
import type { CopiedFrames, LoadedModule, ProgramFacts } from "../../model/plan.js";
import { WORD } from "../../model/record-layout.js";
import { packStruct } from "../../system/struct.js";

const [INDEX_VERSION, DW_EH_PE_UDATA8] = [1, 0x04];
const INDEX_HEADER = Buffer.of(INDEX_VERSION, DW_EH_PE_UDATA8, DW_EH_PE_UDATA8, DW_EH_PE_UDATA8);
const ROW_SIZE = 2 * WORD;
/** In a frame description entry, after its length and its link. */
const START_FIELD = 8;
const NO_FRAMES: CopiedFrames = { bytes: new Uint8Array(), functions: [] };

/** Stands in for a `.eh_frame_hdr`, with whole addresses since it lies far from the code. Copied frames follow it. */
class WrittenIndex {
  readonly size: number;

  /** `loaded` has each function's start and its description, for those that the module's `.eh_frame` describes. */
  constructor(
    private readonly loaded: readonly number[],
    private readonly copied: CopiedFrames,
    private readonly bias: bigint,
  ) {
    // The first row holds the section's address and the count.
    const rows = 1 + loaded.length / 2 + copied.functions.length;
    this.size = INDEX_HEADER.length + rows * ROW_SIZE + copied.bytes.length;
  }

  bytesAt(address: LiveAddress): Buffer {
    const { loaded, copied, bias } = this;
    const frames = Buffer.from(copied.bytes);
    const framesAddress = advance(address, this.size - frames.length);
    const rows: [start: bigint, description: bigint][] = [];
    for (let at = 0; at < loaded.length; at += 2)
      rows.push([BigInt(loaded[at]!) + bias, BigInt(loaded[at + 1]!) + bias]);
    for (const { start, offset } of copied.functions) {
      frames.writeBigUInt64LE(BigInt(start) + bias, offset + START_FIELD);
      rows.push([BigInt(start) + bias, advance(framesAddress, offset)]);
    }
    if (frames.length > 0) rows.sort(([a], [b]) => Number(a - b));
    const words = BigUint64Array.from([0n, BigInt(rows.length), ...rows.flat()]);
    return Buffer.concat([INDEX_HEADER, new Uint8Array(words.buffer), frames]);
  }
}

export class ModuleTable {
  readonly size: number;
  /** The address of each module's own, or one that is to be written. */
  readonly #indexes: readonly (WrittenIndex | bigint)[];

  constructor(
    readonly modules: readonly LoadedModule[],
    { unwindIndexes, copiedFrames }: ProgramFacts,
  ) {
    this.#indexes = modules.map(({ key, bias }) => {
      const [index, copied] = [unwindIndexes.get(key)!, copiedFrames.get(key)];
      if (typeof index === "number") return BigInt(index) + bias;
      return index.length > 0 || copied ? new WrittenIndex(index, copied ?? NO_FRAMES, bias) : 0n;
    });
    const written = this.#indexes.filter((index) => typeof index !== "bigint");
    this.size = written.reduce((sum, { size }) => sum + size, modules.length * MODULE.size);
  }

  bytesAt(start: LiveAddress): Buffer {
    let next = advance(start, this.modules.length * MODULE.size);
    const written: Buffer[] = [];
    const rows = this.modules.map(({ range }, number) => {
      const index = this.#indexes[number]!;
      if (typeof index === "bigint") return packStruct(MODULE, { ...range, unwind_index: index });
      const row = packStruct(MODULE, { ...range, unwind_index: next });
      written.push(index.bytesAt(next));
      next = advance(next, index.size);
      return row;
    });
    return Buffer.concat([...rows, ...written]);
  }
}
