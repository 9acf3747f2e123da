// The memory that `copyin` and `alloca` give out, for the length of one firing.

import { faults } from "./errors.js";

const MAX_SCRATCH_BYTES = 1 << 20;

/** Copies get addresses that no program has, and none twice, so a stale pointer reads nothing. */
const FIRST_ADDRESS = 0xffff_8000_0000_0000n;
let nextAddress = FIRST_ADDRESS;

/** Zeros after a copy end a string in it. Scripts often store that zero themselves. */
const SLACK = 8;

interface Block {
  readonly address: bigint;
  readonly bytes: Buffer;
  readonly origin: bigint | undefined;
}

export const isScratch = (address: bigint): boolean => address >= FIRST_ADDRESS && address < nextAddress;

export class Scratch {
  readonly #blocks: Block[] = [];
  #used = 0;

  /** `origin` is the address in the program of what the block is to hold. */
  allocate(size: bigint, origin?: bigint): bigint {
    this.#used += Number(size) + SLACK;
    if (size < 0n || this.#used > MAX_SCRATCH_BYTES) throw faults.noScratch(MAX_SCRATCH_BYTES);
    const block = { address: nextAddress, bytes: Buffer.alloc(Number(size) + SLACK), origin };
    nextAddress += BigInt(block.bytes.length);
    this.#blocks.push(block);
    return block.address;
  }

  /** From `address` to the end of its block, which has `size` bytes at least. */
  from(address: bigint, size = 0): Buffer {
    const block = this.#blockAt(address);
    const bytes = block.bytes.subarray(Number(address - block.address));
    if (bytes.length < size) throw faults.badAddress(address + BigInt(bytes.length));
    return bytes;
  }

  write(address: bigint, bytes: Uint8Array): void {
    if (!isScratch(address)) throw faults.notScratch(address);
    this.from(address, bytes.length).set(bytes);
  }

  /** The address in the program that a pointer into a copy stands for. */
  originOf(address: bigint): bigint {
    if (!isScratch(address)) return address;
    const block = this.#blockAt(address);
    return (block.origin ?? block.address) + (address - block.address);
  }

  #blockAt(address: bigint): Block {
    const block = this.#blocks.findLast((it) => it.address <= address);
    if (!block || address - block.address >= block.bytes.length) throw faults.badAddress(address);
    return block;
  }
}
