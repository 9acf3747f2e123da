import koffi from "koffi";

/** `struct rows` of native/host/rows.h. */
export const NativeRows = koffi.struct({
  ...{ count: "uint32_t", firstFrame: "double", firstRow: "uint64_t", time: "void *", probe: "void *" },
  ...{ pid: "void *", tid: "void *", call: "void *", duration: "void *", start: "void *", bytes: "void *" },
});

/** Consecutive snapshots, as columns. Only the first `count` items of each mean anything. */
export class Rows {
  count = 0;
  firstFrame = 0;
  /** How many rows the trace has before these. It is less than `firstFrame` where frames are missing. */
  firstRow = 0;
  time = new Float64Array(0);
  /** Indexes the catalogue's probes. */
  probe = new Uint32Array(0);
  pid = new Uint32Array(0);
  tid = new Uint32Array(0);
  /** The landmarks of those names, which are exact below 2^53. NaN where a row has none. */
  call = new Float64Array(0);
  duration = new Float64Array(0);
  /** The word at which each row's body starts, and then that at which the last ends. */
  start = new Uint32Array(1);
  /** The bodies. */
  bytes = Buffer.alloc(0);

  /** What the columns held may be lost. Pages that are never written cost nothing, so there is room to spare. */
  resize(count: number): void {
    this.count = count;
    if (count <= this.time.length) return;
    const room = 2 * count;
    this.time = new Float64Array(room);
    this.probe = new Uint32Array(room);
    this.pid = new Uint32Array(room);
    this.tid = new Uint32Array(room);
    this.call = new Float64Array(room);
    this.duration = new Float64Array(room);
    this.start = new Uint32Array(room + 1);
  }
}
