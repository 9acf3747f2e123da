// Gives the shared buffer its pages before the first hits, so that those take no page faults.

import { writev } from "node:fs";
import koffi from "koffi";
import type { LiveAddress } from "../../model/address.js";
import { once } from "../../model/memo.js";
import { libc } from "../../system/libc.js";
import type { SharedBuffer } from "../buffer/shared-buffer.js";

/** The kernel maps the pages around one that is read, this many bytes of them. */
const FAULT_AROUND = 64 * 1024;
/** One call takes no more than this many pieces. */
const IOV_MAX = 1024;

const readProcess = libc.func("long process_vm_readv(int pid, void *to, long, void *from, long count, long flags)");
/** Takes the bytes that are read. */
const sink = Buffer.allocUnsafeSlow(IOV_MAX);

/**
 * Has another thread write zeros to the blocks, while this one loads the code. To populate the mapping would take half as
 * long again, and hold up each thread that maps memory meanwhile. Gives the step that maps them, before which no block may be used.
 */
export function allocateBlocks(buffer: SharedBuffer): () => Promise<unknown> {
  const { blocks, tables } = buffer.layout;
  const count = Math.min(IOV_MAX, Math.floor((tables - blocks) / FAULT_AROUND));
  const zeros = Array<Buffer>(count).fill(Buffer.alloc(FAULT_AROUND));
  const written = (buffer.populated = new Promise((done) => writev(buffer.descriptor, zeros, blocks, done)));
  return once(() => {
    buffer.populate();
    return (buffer.populated = Promise.all([written, buffer.populated]));
  });
}

/** Has another thread read a byte of each stretch, through the process's own mapping at `start`. It is no harm if that fails. */
export async function mapBlocksIn(pid: number, start: LiveAddress, { layout }: SharedBuffer): Promise<void> {
  for (let first = 0; first < layout.tables; first += IOV_MAX * FAULT_AROUND) {
    const count = Math.min(IOV_MAX, Math.ceil((layout.tables - first) / FAULT_AROUND));
    const pieces = new BigUint64Array(2 * count).fill(1n);
    for (let index = 0; index < count; index++) pieces[2 * index] = start + BigInt(first + index * FAULT_AROUND);
    const to = BigUint64Array.of(koffi.address(sink) as bigint, BigInt(count));
    await new Promise((done) => readProcess.async(pid, to, 1, pieces, count, 0, done));
  }
}
