// Gives the shared buffer its pages before the first hits, so that those take no page faults.

import { writev } from "node:fs";
import koffi from "koffi";
import type { LiveAddress } from "../../model/address.js";
import { once } from "../../model/memo.js";
import { libc } from "../../system/libc.js";
import { trimHeap } from "../../system/v8-flags.js";
import type { BufferLayout, SharedBuffer } from "../buffer/shared-buffer.js";

/** The kernel maps the pages around one that is read, this many bytes of them. */
const FAULT_AROUND = 64 * 1024;
/** One call takes no more than this many pieces. */
const IOV_MAX = 1024;

const readProcess = libc.func("long process_vm_readv(int pid, void *to, long, void *from, long count, long flags)");
/** Takes the bytes that are read. */
const sink = Buffer.allocUnsafeSlow(IOV_MAX);

/** The arguments of each `process_vm_readv` that it takes to read a byte of every stretch before the tables. */
function* touchingReads(pid: number, start: bigint, { tables }: BufferLayout): Generator<unknown[]> {
  for (let first = 0; first < tables; first += IOV_MAX * FAULT_AROUND) {
    const count = Math.min(IOV_MAX, Math.ceil((tables - first) / FAULT_AROUND));
    const pieces = new BigUint64Array(2 * count).fill(1n);
    for (let index = 0; index < count; index++) pieces[2 * index] = start + BigInt(first + index * FAULT_AROUND);
    yield [pid, BigUint64Array.of(koffi.address(sink) as bigint, BigInt(count)), 1, pieces, count, 0];
  }
}

/**
 * Has another thread write zeros to the blocks, while this one loads the code. To populate the mapping would take half as
 * long again, and hold up each thread that maps memory meanwhile. Gives the step that maps them, before which no block may be used.
 */
export function allocateBlocks(buffer: SharedBuffer): () => Promise<unknown> {
  const { descriptor, layout, cells } = buffer;
  const count = Math.floor((layout.tables - layout.blocks) / FAULT_AROUND);
  const zeros = Array<Buffer>(count).fill(Buffer.alloc(FAULT_AROUND));
  buffer.populated = new Promise((done) => writev(descriptor, zeros, layout.blocks, done));
  return once(async () => {
    await buffer.populated;
    // By now V8 has freed the files that planning read, and their pages would add to the buffer's at the peak.
    trimHeap();
    for (const read of touchingReads(process.pid, koffi.address(cells) as bigint, layout)) readProcess(...read);
  });
}

/** Has another thread map the pages in the process, whose own mapping is at `start`. It is no harm if that fails. */
export async function mapBlocksIn(pid: number, start: LiveAddress, { layout }: SharedBuffer): Promise<void> {
  for (const read of touchingReads(pid, start, layout)) await new Promise((done) => readProcess.async(...read, done));
}
