// Pairs entries with returns, through native/host/backward_pass.c and pair.c.

import koffi from "koffi";
import { hostLibrary } from "../system/host-library.js";
import { goroutineOf, NativeRows, type Rows } from "../trace/unpack.js";
import type { CallSite } from "./call-sites.js";

/** As many as DuckDB takes at a time. */
const EVENT_ROOM = 2048;

/**
 * How much earlier than `time - duration` a call's entry may be stamped, in nanoseconds. A return that is finished late
 * takes a later time, so there is much room. With call numbers this bears only on nesting. Format 3 pairs by it, and so
 * has little where an entry could be that of an earlier call.
 */
const SLACK = { whole: 50e6, selective: 20 };

/** Calls as they begin and end, and the snapshots that do neither. `Call` says what most of the columns mean. */
export class CallEvents {
  count = 0;
  readonly room = EVENT_ROOM;
  readonly hasEndingsOnly: boolean;
  /** 1 where a call begins, -1 where one ends, and 0 for a snapshot, which has only a row, a pid and a lane. */
  readonly step = new Int8Array(EVENT_ROOM);
  /** The row that brought the event, or -1 at the end of the trace. */
  readonly row = new Int32Array(EVENT_ROOM);
  readonly site = new Uint32Array(EVENT_ROOM);
  readonly pid = new Uint32Array(EVENT_ROOM);
  readonly tid = new Uint32Array(EVENT_ROOM);
  readonly depth = new Uint32Array(EVENT_ROOM);
  readonly isCrossing = new Uint8Array(EVENT_ROOM);
  readonly isOutermost = new Uint8Array(EVENT_ROOM);
  readonly lane = new Float64Array(EVENT_ROOM);
  readonly start = new Float64Array(EVENT_ROOM);
  readonly end = new Float64Array(EVENT_ROOM);
  readonly duration = new Float64Array(EVENT_ROOM);
  readonly self = new Float64Array(EVENT_ROOM);
  /** Either is NaN where that end of the call has no snapshot. */
  readonly entryFrame = new Float64Array(EVENT_ROOM);
  readonly returnFrame = new Float64Array(EVENT_ROOM);

  constructor({ hasEndingsOnly }: { hasEndingsOnly: boolean }) {
    this.hasEndingsOnly = hasEndingsOnly;
  }
}

const RowsPointer = koffi.pointer(NativeRows);
const EventsPointer = koffi.pointer(
  koffi.struct({
    ...{ room: "uint32_t", hasEndingsOnly: "bool", step: "void *", row: "void *", site: "void *", pid: "void *" },
    ...{ tid: "void *", depth: "void *", isCrossing: "void *", isOutermost: "void *", lane: "void *" },
    ...{ start: "void *", end: "void *", duration: "void *", self: "void *" },
    ...{ entryFrame: "void *", returnFrame: "void *" },
  }),
);
const NativeSite = koffi.struct({
  ...{ function: "uint32_t", space: "uint32_t", slack: "double", isEntry: "bool", isReturn: "bool", isGo: "bool" },
  ...{ isSampled: "bool", hasReturns: "bool", hasAllEntries: "bool", isTraceWhole: "bool" },
});

const native = {
  newBackwardPass: hostLibrary.func("void *new_backward_pass(uint64_t row_count)"),
  scanRowsBackward: hostLibrary.func("scan_rows_backward", "void", ["void *", "void *", RowsPointer]),
  finishBackwardPass: hostLibrary.func("void finish_backward_pass(void *pass, void *sites)"),
  freeBackwardPass: hostLibrary.func("void free_backward_pass(void *pass)"),
  newPairer: hostLibrary.func("void *new_pairer(void *pass)"),
  forkPairer: hostLibrary.func("void *fork_pairer(void *pairer)"),
  pairRows: hostLibrary.func("pair_rows", "uint32_t", ["void *", "void *", RowsPointer, "void *", EventsPointer]),
  endOpenCalls: hostLibrary.func("end_open_calls", "uint32_t", ["void *", "void *", EventsPointer]),
  neededBackwardPass: hostLibrary.func("bool needed_backward_pass(void *pairer)"),
  freePairer: hostLibrary.func("void free_pairer(void *pairer)"),
};

const backwardPasses = new FinalizationRegistry(native.freeBackwardPass);
const pairers = new FinalizationRegistry(native.freePairer);

/** As `CallThread.lane`, of a snapshot with that `callFrame` metadata field. */
export function laneOf({ isGo }: CallSite, word: number, tid: number): number {
  return isGo && !Number.isNaN(word) ? goroutineOf(word) : tid;
}

function slackFor({ probe, function: { entries, returns } }: CallSite, isLossy: boolean): number {
  if (probe.collection.metadata?.callNumber !== undefined) return SLACK.whole;
  if (entries === "none") return 0;
  return isLossy || (entries === "some" && returns === "some") ? SLACK.selective : SLACK.whole;
}

/** A `struct call_site` for each site. */
export function siteTable(sites: readonly CallSite[], isLossy = false, isTraceWhole = false): Buffer {
  const size = koffi.sizeof(NativeSite);
  const table = Buffer.alloc(sites.length * size);
  for (const site of sites) {
    const { index, function: traced, probe, role, isGo } = site;
    koffi.encode(table, index * size, NativeSite, {
      ...{ function: traced.index, space: probe.space, slack: slackFor(site, isLossy), isGo },
      ...{ isEntry: role === "entry", isReturn: role === "return", isSampled: role === "sampled" },
      ...{ hasReturns: traced.returns !== "none", hasAllEntries: traced.entries === "all", isTraceWhole },
    });
  }
  return table;
}

/** Finds which entries will return, and where the calls begin that have no entry. */
export class BackwardPass {
  readonly pointer: unknown;

  constructor(
    private readonly sites: Buffer,
    rowCount: number,
  ) {
    this.pointer = native.newBackwardPass(rowCount);
    backwardPasses.register(this, this.pointer);
  }

  /** From the last chunk to the first. */
  take(rows: Rows): void {
    native.scanRowsBackward(this.pointer, this.sites, rows);
  }

  finish(): void {
    native.finishBackwardPass(this.pointer, this.sites);
  }
}

export class Pairer {
  /** A live run has no backward pass, and its sites grow. */
  constructor(
    public sites: Buffer,
    private readonly backwardPass?: BackwardPass,
    private readonly pointer: unknown = native.newPairer(backwardPass?.pointer ?? null),
  ) {
    pairers.register(this, pointer);
  }

  /** Whether, having no backward pass, it may have paired or nested some calls wrongly. */
  get neededBackwardPass(): boolean {
    return native.neededBackwardPass(this.pointer) as boolean;
  }

  /** A copy that goes on from here by itself. */
  fork(): Pairer {
    return new Pairer(this.sites, this.backwardPass, native.forkPairer(this.pointer));
  }

  /** Gives `events` each time that it has been filled. */
  *take(rows: Rows, events: CallEvents): Generator<CallEvents> {
    for (const next = Uint32Array.of(0); next[0]! < rows.count;) {
      events.count = native.pairRows(this.pointer, this.sites, rows, next, events) as number;
      if (events.count > 0) yield events;
    }
  }

  /** Ends the calls that are still open. */
  *finish(events: CallEvents): Generator<CallEvents> {
    const next = Uint32Array.of(0);
    while ((events.count = native.endOpenCalls(this.pointer, next, events) as number) > 0) yield events;
  }
}
