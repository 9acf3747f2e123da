import { type CallVisitor, type Hit } from "../../analysis/call.js";
import { Calls } from "../../analysis/calls.js";
import { type Columns, eachChunk } from "../../analysis/columns.js";
import type { Selection } from "../../analysis/selection.js";
import type { Piece } from "../../command/output-file.js";
import type { TraceFile } from "../../trace/trace-file.js";

/** An exporter gives one of these for each chunk at least, so that progress is seen and signals are heard. */
export type { Piece };

/** What is exported. */
export class ExportSource {
  #calls: Calls | undefined;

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

  /** Visits the calls, and after each chunk gives what `take` has made of them. The last call has no chunk. */
  *visit<Tag>(visitor: CallVisitor<Tag>, take: (columns: Columns | undefined) => Piece = () => ""): Generator<Piece> {
    const walk = this.calls.walk(visitor);
    for (let hasMore = true; hasMore;) {
      hasMore = walk.step();
      yield take(hasMore ? this.calls.columns : undefined);
      this.onProgress(walk.chunk / this.file.chunks.length);
    }
  }

  /** During a visit. */
  has(hit: Hit | undefined): boolean {
    return hit !== undefined && this.selection.has(this.calls.columns, hit.frame);
  }
}
