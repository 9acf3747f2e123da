import { metadataOf, type RawSnapshot } from "../model/raw-snapshot.js";
import type { Catalogue } from "../trace/catalogue.js";
import { Pairer, siteTable } from "../trace/pairing.js";
import { Rows } from "../trace/unpack.js";
import { CallSites } from "./call-sites.js";
import { CallStacks } from "./call-stacks.js";
import { type Branch, JsonTree, TextTree, type ThreadId, TREE_HEADING, type TreeOptions } from "./tree.js";

const LONGEST_RUN = 1024;

/** The function graph of a run that is going on. A call whose entry is not traced shows only as it returns. */
export class LiveTree {
  readonly #sites: CallSites;
  readonly #probeNumbers = new Map<RawSnapshot["probe"], number>();
  readonly #pairer = new Pairer(siteTable([]));
  readonly #rows = new Rows();
  readonly #tree: TextTree | JsonTree;
  readonly #stacks: CallStacks<Branch>;
  readonly #showsOpenCalls: boolean;
  #lines: string[];

  constructor(catalogue: Catalogue, options: TreeOptions & { readonly json?: boolean | undefined }) {
    const emit = (_: ThreadId, line: string): void => void this.#lines.push(line);
    this.#lines = options.json ? [] : [TREE_HEADING];
    this.#sites = new CallSites(catalogue);
    this.#tree = options.json ? new JsonTree(options, emit) : new TextTree(options, emit);
    this.#stacks = new CallStacks(this.#tree, this.#sites.sites, this.#pairer);
    this.#showsOpenCalls = !options.minDuration;
  }

  /** The lines that these frames bring, which are safe for a terminal. */
  add(frames: Iterable<RawSnapshot>): string[] {
    this.#takeNewProbes();
    const run: RawSnapshot[] = [];
    for (const frame of frames) {
      if (run.length === LONGEST_RUN || frame.number !== (run.at(-1)?.number ?? NaN) + 1) this.#take(run.splice(0));
      run.push(frame);
    }
    this.#take(run);
    // A call that blocks should be seen while it does.
    if (this.#showsOpenCalls && this.#tree instanceof TextTree)
      for (const call of this.#stacks.open) this.#tree.open(call);
    return this.#lines.splice(0);
  }

  /** The lines that close the calls that are still open. */
  end(): string[] {
    this.#stacks.finish();
    return this.#lines.splice(0);
  }

  #takeNewProbes(): void {
    const { sites } = this.#sites;
    this.#sites.update();
    if (sites.length === this.#probeNumbers.size) return;
    for (const { probe, index } of sites.slice(this.#probeNumbers.size)) this.#probeNumbers.set(probe, index);
    // Hits that were lost or passed over are told of only later.
    this.#pairer.sites = this.#sites.table({ isLossy: true, isTraceWhole: false });
  }

  /** The snapshots' numbers have no gaps. */
  #take(frames: readonly RawSnapshot[]): void {
    const rows = this.#rows;
    rows.resize(frames.length);
    rows.firstFrame = frames[0]?.number ?? 0;
    frames.forEach((frame, row) => {
      rows.time[row] = frame.time;
      rows.probe[row] = this.#probeNumbers.get(frame.probe)!;
      rows.pid[row] = frame.pid;
      rows.tid[row] = frame.tid;
      rows.callFrame[row] = metadataOf(frame, "callFrame");
      rows.callNumber[row] = metadataOf(frame, "callNumber");
      rows.duration[row] = metadataOf(frame, "duration");
      rows.goroutine[row] = metadataOf(frame, "goroutine");
    });
    this.#stacks.take(rows, (row) => frames[row]!);
    if (this.#pairer.sweep(rows.count)) this.#stacks.forgetIdleThreads();
  }
}
