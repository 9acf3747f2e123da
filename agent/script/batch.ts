// The batch of hits at hand. Its arrays are the same for every batch, so generated code can keep them.

import { BATCH, type Batch, COLUMNS } from "../../host/agent/script/protocol.js";
import { HALF_WORD, WORD } from "../../host/model/record-layout.js";
import { Catalogue } from "../../host/trace/catalogue.js";
import { ChunkRows } from "../../host/trace/unpack.js";

export const catalogue = new Catalogue({ note: "run", pid: 0, command: [], host: "", started: 0, tracepoints: [] });

export const rows = new ChunkRows(catalogue);
rows.resize(BATCH.rows);
// A reader of words may look one past the last.
rows.halves = new Uint32Array((BATCH.bodyBytes + WORD) / HALF_WORD);
rows.bytes = Buffer.from(rows.halves.buffer);
rows.view = new DataView(rows.halves.buffer);
rows.count = 0;

export function fillRows({ count, firstFrame }: Batch, data: ArrayBuffer): void {
  let at = 0;
  for (const name of COLUMNS) {
    const size = (name === "start" ? count + 1 : count) * rows[name].BYTES_PER_ELEMENT;
    new Uint8Array(rows[name].buffer).set(new Uint8Array(data, at, size));
    at += size;
  }
  rows.bytes.set(new Uint8Array(data, at));
  rows.count = count;
  rows.firstFrame = firstFrame;
}
