// The runtime's table of modules, by which it finds unwind data.

import type { Module } from "../debuginfo/module.js";
import { MODULE } from "../generated/layout.js";
import { advance, type LiveAddress } from "../model/address.js";
import { packStruct, packWord } from "./struct.js";

const [INDEX_VERSION, DW_EH_PE_UDATA8] = [1, 0x04];

/**
 * gcc links a static program without an `.eh_frame_hdr`, and musl-gcc any program. This stands in for it, with whole
 * addresses since it lies far from the code.
 */
function missingIndexOf(module: Module): Buffer | undefined {
  const functions = module.unwindIndex === undefined ? module.unwound() : [];
  if (functions.length === 0) return undefined;
  const header = Buffer.of(INDEX_VERSION, DW_EH_PE_UDATA8, DW_EH_PE_UDATA8, DW_EH_PE_UDATA8);
  const rows = functions.flatMap(({ start, description }) => [module.live(start), module.live(description)]);
  return Buffer.concat([header, packWord(0n), packWord(BigInt(functions.length)), ...rows.map(packWord)]);
}

export class ModuleTable {
  readonly size: number;
  readonly #indexes: readonly (Buffer | undefined)[];

  constructor(readonly modules: readonly Module[]) {
    this.#indexes = modules.map(missingIndexOf);
    this.size = this.#indexes.reduce((sum, index) => sum + MODULE.size + (index?.length ?? 0), 0);
  }

  bytesAt(start: LiveAddress): Buffer {
    let next = advance(start, this.modules.length * MODULE.size);
    const rows = this.modules.map(({ range, unwindIndex = 0n }, number) => {
      const index = this.#indexes[number];
      const row = packStruct(MODULE, { ...range, unwind_index: index ? next : unwindIndex });
      next = advance(next, index?.length ?? 0);
      return row;
    });
    return Buffer.concat([...rows, ...this.#indexes.filter((index) => index !== undefined)]);
  }
}
