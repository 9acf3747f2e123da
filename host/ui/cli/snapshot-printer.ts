import type { RowPicker } from "../../analysis/selection.js";
import { write } from "../../command/streams.js";
import { ByteWriter, codeOf } from "../../model/byte-writer.js";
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
    this.#write = json ? writeSnapshotJson : writeSnapshotText;
  }

  /** False where the reader has gone, as `head` does. */
  async print(rows: ChunkRows): Promise<boolean> {
    const machine = machineOver(rows);
    for (let row = 0; row < rows.count;) {
      row = this.#fill(machine, row);
      if (this.#out.length > 0 && !(await write(this.#out.lend()))) return false;
    }
    return true;
  }

  /** Gives the row to go on from. */
  #fill(machine: Machine, row: number): number {
    const out = this.#out;
    for (; out.length < BATCH_BYTES; row = machine.row + 1) {
      if (!this.picker.seek(machine, row)) return machine.rows!.count;
      this.#write(out, machine);
      out.byte(NEWLINE);
    }
    return row;
  }
}
