// Pairs entries with returns, through native/host/backward_pass.c and pair.c.

import koffi from "koffi";
import { metadataOf, type ProbeDescription, type RawSnapshot } from "../model/raw-snapshot.js";
import { lacksGoroutine, laneOf } from "../model/task.js";
import { hostLibrary } from "../system/host-library.js";
import { NativeRows, type Rows } from "./unpack.js";

/** As many as DuckDB takes at a time. */
const EVENT_ROOM = 2048;
const ROWS_A_SWEEP = 1 << 16;

/** Calls as they begin and end, and the snapshots that do neither. `Call` says what most of the columns mean. */
export class CallEvents {
  count = 0;
  readonly room = EVENT_ROOM;
  readonly hasEndingsOnly: boolean;
  /** 1 where a call begins, -1 where one ends, and 0 for a snapshot, which has only a row, pid, lane and number. */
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
  /** The `callNumber` metadata field of the call, or of the call at whose entry or return a snapshot is. */
  readonly number = new Float64Array(EVENT_ROOM);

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
    ...{ entryFrame: "void *", returnFrame: "void *", number: "void *" },
  }),
);
const NativeSite = koffi.struct({
  ...{ function: "uint32_t", space: "uint32_t", slack: "double", isEntry: "bool", isReturn: "bool" },
  ...{ hasGoroutineInWord: "bool", mayRepeat: "bool" },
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
  forgetIdleLanes: hostLibrary.func("void forget_idle_lanes(void *pairer)"),
  freePairer: hostLibrary.func("void free_pairer(void *pairer)"),
};

const backwardPasses = new FinalizationRegistry(native.freeBackwardPass);
const pairers = new FinalizationRegistry(native.freePairer);

const goroutineInWord = hostLibrary.func("double goroutine_in_word(double word)") as (callFrame: number) => number;

/** The lane in which the pairer puts a snapshot. */
export function laneOfSnapshot(snapshot: RawSnapshot): number {
  const goroutine = lacksGoroutine(snapshot.probe)
    ? goroutineInWord(metadataOf(snapshot, "callFrame"))
    : metadataOf(snapshot, "goroutine");
  return laneOf(goroutine, snapshot.tid);
}

/** What the hits of one probe say about calls. `struct call_site` of native/host/calls.h explains the members. */
export interface PairedSite {
  readonly probe: ProbeDescription;
  /** A `point` neither begins nor ends a call, as at a line. The pairer skips a profile's `sampled` rows. */
  readonly role: "entry" | "return" | "point" | "sampled";
  readonly function: number;
  readonly slack: number;
  readonly mayRepeat: boolean;
  readonly hasReturns: boolean;
  readonly hasAllEntries: boolean;
  readonly isTraceWhole: boolean;
}

export function siteTable(sites: readonly PairedSite[]): Buffer {
  const size = koffi.sizeof(NativeSite);
  const table = Buffer.alloc(sites.length * size);
  sites.forEach(({ probe, role, ...rest }, index) => {
    koffi.encode(table, index * size, NativeSite, {
      ...{ ...rest, space: probe.space, hasGoroutineInWord: lacksGoroutine(probe) },
      ...{ isEntry: role === "entry", isReturn: role === "return", isSampled: role === "sampled" },
    });
  });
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
  #rowsUntilSweep = ROWS_A_SWEEP;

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

  /** For a live run, after each `take`. Now and then it forgets the lanes that have no open call, and gives true. */
  sweep(rowsTaken: number): boolean {
    if ((this.#rowsUntilSweep -= rowsTaken) > 0) return false;
    this.#rowsUntilSweep = ROWS_A_SWEEP;
    native.forgetIdleLanes(this.pointer);
    return true;
  }

  /** Ends the calls that are still open. */
  *finish(events: CallEvents): Generator<CallEvents> {
    const next = Uint32Array.of(0);
    while ((events.count = native.endOpenCalls(this.pointer, next, events) as number) > 0) yield events;
  }
}
