import { closeSync, openSync, readSync, writeSync } from "node:fs";
import type { LiveAddress } from "../model/address.js";
import { unlessFailed } from "./errno.js";

/** Another process's memory. Using it does not stop the process. */
export class ProcessMemory {
  readonly descriptor: number;

  constructor(pid: number, access: "r" | "r+") {
    this.descriptor = openSync(`/proc/${pid}/mem`, access);
  }

  /** Gives fewer bytes, or none, where the memory ends. */
  read(address: LiveAddress, size: number): Buffer {
    const bytes = Buffer.allocUnsafeSlow(size);
    return bytes.subarray(0, unlessFailed(() => readSync(this.descriptor, bytes, 0, size, address)) ?? 0);
  }

  /** Writes even where the process itself may only read. */
  write(address: LiveAddress, bytes: Uint8Array): void {
    const written = writeSync(this.descriptor, bytes, 0, bytes.length, Number(address));
    if (written !== bytes.length) throw new Error("the process's memory ended in the middle of a write");
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
