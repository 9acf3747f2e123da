// The runtime's table of modules, by which it finds unwind data.

import { MODULE } from "../../generated/layout.js";
import { advance, type LiveAddress } from "../../model/address.js";
import type { LoadedModule, ProgramFacts } from "../../model/plan.js";
import { packStruct } from "../../system/struct.js";

const [INDEX_VERSION, DW_EH_PE_UDATA8] = [1, 0x04];

/** Stands in for a missing `.eh_frame_hdr`, with whole addresses since it lies far from the code. */
function indexOf(addresses: readonly number[], bias: bigint): Buffer {
  const header = Buffer.of(INDEX_VERSION, DW_EH_PE_UDATA8, DW_EH_PE_UDATA8, DW_EH_PE_UDATA8);
  const words = [0n, BigInt(addresses.length / 2), ...addresses.map((address) => BigInt(address) + bias)];
  return Buffer.concat([header, new Uint8Array(BigUint64Array.from(words).buffer)]);
}

export class ModuleTable {
  readonly size: number;
  /** The address of each module's own, or one that is to be written. */
  readonly #indexes: readonly (Buffer | bigint)[];

  constructor(
    readonly modules: readonly LoadedModule[],
    { unwindIndexes }: ProgramFacts,
  ) {
    this.#indexes = modules.map(({ key, bias }) => {
      const index = unwindIndexes.get(key)!;
      return typeof index === "number" ? BigInt(index) + bias : index.length > 0 ? indexOf(index, bias) : 0n;
    });
    this.size = this.#written.reduce((sum, { length }) => sum + length, modules.length * MODULE.size);
  }

  get #written(): Buffer[] {
    return this.#indexes.filter((index) => typeof index !== "bigint");
  }

  bytesAt(start: LiveAddress): Buffer {
    let next = advance(start, this.modules.length * MODULE.size);
    const rows = this.modules.map(({ range }, number) => {
      const index = this.#indexes[number]!;
      if (typeof index === "bigint") return packStruct(MODULE, { ...range, unwind_index: index });
      const row = packStruct(MODULE, { ...range, unwind_index: next });
      next = advance(next, index.length);
      return row;
    });
    return Buffer.concat([...rows, ...this.#written]);
  }
}
