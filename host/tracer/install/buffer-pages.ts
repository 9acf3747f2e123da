// Gives the shared buffer its pages before the first hit, so that no hit takes a page fault.

import { writev } from "node:fs";
import { advance, type LiveAddress } from "../../model/address.js";
import { once } from "../../model/memo.js";
import type { ProcessMemory } from "../../system/process-memory.js";
import type { SharedBuffer } from "../buffer/shared-buffer.js";

/** The kernel maps the pages around one that is read, this many bytes of them. */
const FAULT_AROUND = 64 * 1024;
/** One call writes no more than this many pieces. */
const IOV_MAX = 1024;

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

/** `start` is where the process has the buffer. */
export function mapBlocksIn(memory: ProcessMemory, start: LiveAddress, { layout }: SharedBuffer): void {
  for (let offset = 0; offset < layout.tables; offset += FAULT_AROUND) memory.read(advance(start, offset), 1);
}
