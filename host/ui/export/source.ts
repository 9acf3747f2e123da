import type { CallVisitor, Hit } from "../../analysis/call.js";
import { Calls } from "../../analysis/calls.js";
import { type Columns, eachChunk } from "../../analysis/columns.js";
import { eventName } from "../../analysis/event-names.js";
import type { Selection } from "../../analysis/selection.js";
import type { Piece } from "../../command/output-file.js";
import { ByteWriter } from "../../model/byte-writer.js";
import { count } from "../../model/words.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { type HitPlace, type Machine, machineOver } from "../../trace/values/machine.js";

const PIECE_BYTES = 1 << 20;

/** What is exported. An exporter gives a piece for each chunk at least, so that progress and signals are seen. */
export class ExportSource {
  #calls: Calls | undefined;
  #machine: Machine | undefined;

  constructor(
    readonly file: TraceFile,
    readonly selection: Selection,
    /** Takes the share that is done. */
    readonly onProgress: (share: number) => void,
  ) {}

  get calls(): Calls {
    return (this.#calls ??= new Calls(this.file));
  }

  *chunks(): Generator<Columns> {
    for (const columns of eachChunk(this.file)) {
      yield columns;
      this.onProgress((columns.chunk + 1) / this.file.chunks.length);
    }
  }

  /** Has `write` write each chosen snapshot, and gives the bytes. */
  *rowByRow(write: (out: ByteWriter, machine: Machine) => void): Generator<Buffer> {
    const out = new ByteWriter();
    for (const columns of this.chunks()) {
      const [machine, rows] = [machineOver(columns), this.selection.rowsOf(columns)];
      for (let at = 0; at < rows.length; at++) {
        write(out, machine.moveTo(rows[at]!));
        if (out.length >= PIECE_BYTES) yield out.lend();
      }
      yield out.lend();
    }
  }

  /** Visits the calls, and after each chunk gives what `take` has made of them. The last call has no chunk. */
  *visit<Tag>(visitor: CallVisitor<Tag>, take: (columns: Columns | undefined) => Piece = () => ""): Generator<Piece> {
    const walk = this.calls.walk(visitor);
    for (let hasMore = true; hasMore;) {
      hasMore = walk.step();
      yield take(hasMore ? this.calls.columns : undefined);
      this.onProgress(walk.chunk / this.file.chunks.length);
    }
  }

  processName(pid: number): string {
    const { run } = this.file.catalogue;
    return ([run, ...(run.others ?? [])].find((each) => each.pid === pid) ?? run).command.join(" ");
  }

  eventName(place: HitPlace): string {
    return eventName(this.file.catalogue, place);
  }

  get losses(): { time: number; name: string }[] {
    return this.file.catalogue.losses.map(({ to, lost, tracepoint }) => ({
      time: to,
      name: `lost ${count(lost, "snapshot")} of tracepoint ${tracepoint}`,
    }));
  }

  /** During a visit, a machine at the hit. */
  machineAt(hit: Hit): Machine {
    const { columns } = this.calls;
    return (this.#machine ??= machineOver(columns)).moveTo((hit.frame - columns.firstFrame) | 0);
  }

  /** During a visit. */
  has(hit: Hit | undefined): boolean {
    return hit !== undefined && this.selection.has(this.calls.columns, hit.frame);
  }
}
