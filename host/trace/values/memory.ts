import { BYTE_BITS, WORD_BITS } from "../../compile/expression/types.js";
import type { Capture, Field } from "../../model/probe.js";
import { reasons } from "./errors.js";

/** In place of something that a snapshot cannot give. */
export class Absence {
  constructor(
    readonly why: string,
    readonly unreadableAt?: bigint,
  ) {}
}

export const NOT_COLLECTED = new Absence(reasons.notCollected);
const unreadableAt = (address: bigint): Absence => new Absence(reasons.unreadable(address), address);

/** The bytes that are known, and why those after them are not, if they were wanted. */
export interface KnownBytes {
  readonly bytes: Uint8Array;
  readonly rest?: Absence;
}

/** Up to this many bytes fit a number, and bigints are slow. */
const NUMBER_BYTES = 4;

export function littleEndian(bytes: Uint8Array, start: number, size: number): bigint {
  if (size > NUMBER_BYTES) {
    const high = littleEndian(bytes, start + NUMBER_BYTES, size - NUMBER_BYTES);
    return littleEndian(bytes, start, NUMBER_BYTES) | (high << BigInt(NUMBER_BYTES * BYTE_BITS));
  }
  let value = 0;
  for (let index = start + size - 1; index >= start; index--) value = (value << BYTE_BITS) | (bytes[index] ?? 0);
  return BigInt(value >>> 0);
}

/** The memory of one snapshot. Where captures overlap the first counts, as it does for the probe itself. */
export class CapturedMemory {
  constructor(
    private readonly captures: readonly Capture[],
    private readonly fields: readonly Field[],
  ) {}

  word(address: bigint, size: number): bigint | Absence {
    for (const capture of this.captures) {
      if (capture.kind !== "memory" || address < capture.address) continue;
      const offset = Number(address - capture.address);
      if (offset + size <= capture.bytes.length) return littleEndian(capture.bytes, offset, size);
    }
    const { bytes, rest } = this.text(address, size, false);
    return rest ?? littleEndian(bytes, 0, size);
  }

  /** Up to `size` bytes. Where `terminated`, a zero byte ends them, and is left out. */
  text(address: bigint, size: number, terminated: boolean): KnownBytes {
    const parts: Uint8Array[] = [];
    const joined = (): Uint8Array => (parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts));
    for (let done = 0; done < size;) {
      const next = address + BigInt(done);
      const part = this.#longestFrom(next, size - done);
      if (!part) return { bytes: joined(), rest: this.#whyNot(next) };
      const end = terminated ? part.indexOf(0) : -1;
      parts.push(end < 0 ? part : part.subarray(0, end));
      if (end >= 0) break;
      done += part.length;
    }
    return { bytes: joined() };
  }

  #longestFrom(address: bigint, size: number): Uint8Array | undefined {
    let longest: Uint8Array | undefined;
    for (const capture of this.captures) {
      if (capture.kind !== "memory" || address < capture.address) continue;
      const offset = Number(address - capture.address);
      const length = Math.min(size, capture.bytes.length - offset);
      if (length > (longest?.length ?? 0)) longest = capture.bytes.subarray(offset, offset + length);
    }
    return longest;
  }

  #whyNot(address: bigint): Absence {
    for (const [index, capture] of this.captures.entries()) {
      if (capture.kind !== "memory" || !capture.faulted) continue;
      const field = this.fields[index];
      const wanted = field?.kind === "block" ? field.size : field?.kind === "span" ? field.limit : 0;
      const offset = Number(BigInt.asUintN(WORD_BITS, address - capture.address));
      const { length } = capture.bytes;
      if (offset === length || (offset > length && offset < wanted)) {
        return unreadableAt(capture.address + BigInt(length));
      }
    }
    return NOT_COLLECTED;
  }
}
