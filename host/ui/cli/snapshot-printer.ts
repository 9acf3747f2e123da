import type { RowPicker } from "../../analysis/selection.js";
import { write } from "../../command/streams.js";
import { ByteWriter, codeOf } from "../../model/byte-writer.js";
import { tuneV8ForValues } from "../../system/v8-flags.js";
import type { ChunkRows } from "../../trace/unpack.js";
import { type Machine, machineOver } from "../../trace/values/machine.js";
import { type SnapshotWriter, writeSnapshotJson, writeSnapshotText } from "../../trace/values/snapshot.js";

const BATCH_BYTES = 1 << 20;
const NEWLINE = codeOf("\n");

/** Prints snapshots on stdout, for `dump` and `trace`. */
export class SnapshotPrinter {
  readonly #out = new ByteWriter();
  readonly #write: SnapshotWriter;

  constructor(
    private readonly picker: RowPicker,
    { json }: { readonly json?: boolean },
  ) {
    tuneV8ForValues();
    this.#write = json ? writeSnapshotJson : writeSnapshotText;
  }

  /** The snapshot goes out at the next `flush`. */
  add(machine: Machine): void {
    this.#write(this.#out, machine);
    this.#out.byte(NEWLINE);
  }

  /** These two give false where the reader has gone, as `head` does. */
  async flush(): Promise<boolean> {
    return this.#out.length === 0 || write(this.#out.lend());
  }

  async print(rows: ChunkRows): Promise<boolean> {
    const machine = machineOver(rows);
    for (let row = 0; row < rows.count;) {
      row = this.#fill(machine, row);
      if (!(await this.flush())) return false;
    }
    return true;
  }

  /** Gives the row to go on from. */
  #fill(machine: Machine, row: number): number {
    for (; this.#out.length < BATCH_BYTES; row = machine.row + 1) {
      if (!this.picker.seek(machine, row)) return machine.rows!.count;
      this.add(machine);
    }
    return row;
  }
}
