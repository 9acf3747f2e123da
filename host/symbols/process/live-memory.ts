import { liveAddress } from "../../model/address.js";
import { ProcessMemory } from "../../system/process-memory.js";

const WORD_SIZE = 8;

/** A process's memory, where there is a process and it may be read. Elsewhere every read gives nothing. */
export class LiveMemory {
  #memory: ProcessMemory | undefined;

  readonly hasProcess: boolean;

  constructor(pid: number | undefined) {
    this.hasProcess = pid !== undefined;
    try {
      this.#memory = pid === undefined ? undefined : new ProcessMemory(pid, "r");
    } catch {
      // Files alone answer most questions, and reading them takes less permission.
    }
  }

  get isLive(): boolean {
    return this.#memory !== undefined;
  }

  read(address: bigint, size: number): Buffer {
    return this.#memory?.read(liveAddress(address), size) ?? Buffer.alloc(0);
  }

  word(address: bigint): bigint | undefined {
    const bytes = this.read(address, WORD_SIZE);
    return bytes.length === WORD_SIZE ? bytes.readBigUInt64LE() : undefined;
  }

  close(): void {
    this.#memory?.close();
    this.#memory = undefined;
  }
}
