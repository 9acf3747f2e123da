// Names for addresses in the code of the traced processes, as D spells them.

import { hex, liveAddress } from "../../model/address.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { CodeName, Symboliser } from "../../symbols/symboliser.js";
import { bytesOf } from "./strings.js";

export type { CodeName };

export class CodeNames {
  constructor(private readonly symboliser?: Symboliser) {}

  /** `frame` says which process it is in. */
  at(frame: RawSnapshot | undefined, word: bigint): CodeName {
    if (!frame) return {};
    const address = liveAddress(word);
    const name = this.symboliser?.symbolAt(frame.probe.space, address) ?? {};
    if (name.function !== undefined) return name;
    const module = name.module ?? (address === frame.probe.address ? frame.probe.module : undefined);
    return { module, function: frame.positionsAt(address).at(-1)?.function };
  }
}

/** ``libc.so.6`malloc+0x1f``, with as much of it as is known. */
export function codeText({ module, function: name, offset }: CodeName, address: bigint): string {
  const place = name === undefined ? hex(address) : `${name}${offset ? `+${hex(offset)}` : ""}`;
  return bytesOf(module === undefined ? place : `${module}\`${place}`);
}
