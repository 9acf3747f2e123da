import type { Frame } from "../model/frame.js";
import type { Catalogue } from "../trace/catalogue.js";
import { type CallSite, CallSites } from "./call-sites.js";
import { CallStacks } from "./call-stacks.js";
import { FATE } from "./foresight.js";
import { type Branch, JsonTree, TextTree, type ThreadId, TREE_HEADING, type TreeOptions } from "./tree.js";

function wordIn({ captures }: Frame, field = -1): number {
  const capture = captures[field];
  return capture?.kind === "word" ? Number(capture.value) : NaN;
}

/** The function graph of a run that is going on. A call whose entry is not traced shows only as it returns. */
export class LiveTree {
  readonly #sites: CallSites;
  readonly #sitesByProbe = new Map<Frame["probe"], CallSite>();
  readonly #tree: TextTree | JsonTree;
  readonly #stacks: CallStacks<Branch>;
  readonly #showsOpenCalls: boolean;
  #lines: string[];

  constructor(catalogue: Catalogue, options: TreeOptions & { readonly json?: boolean | undefined }) {
    const emit = (_: ThreadId, line: string): void => void this.#lines.push(line);
    this.#lines = options.json ? [] : [TREE_HEADING];
    this.#sites = new CallSites(catalogue);
    this.#tree = options.json ? new JsonTree(options, emit) : new TextTree(options, emit);
    this.#stacks = new CallStacks(this.#tree, this.#sites.sites);
    this.#showsOpenCalls = !options.minDuration;
  }

  /** The lines that these frames bring, which are safe for a terminal. */
  add(frames: Iterable<Frame>): string[] {
    this.#sites.update();
    for (const site of this.#sites.sites.slice(this.#sitesByProbe.size)) this.#sitesByProbe.set(site.probe, site);
    for (const frame of frames) {
      const { number, time, pid, tid, probe } = frame;
      const { landmarks } = probe.collection;
      const [word, duration] = [wordIn(frame, landmarks?.call), wordIn(frame, landmarks?.duration)];
      const site = this.#sitesByProbe.get(probe)!;
      this.#stacks.take({
        frame: number,
        time,
        pid,
        tid,
        site,
        word,
        duration,
        fate: FATE.unknown,
        snapshot: () => frame,
      });
    }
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
}
