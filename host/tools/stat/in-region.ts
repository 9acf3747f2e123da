// Counts threads only while they are in a region. Tracepoints mark its edges, so the program is patched.

import { Readable } from "node:stream";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { contains, type LiveAddress, type Range } from "../../model/address.js";
import { cached } from "../../model/memo.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { count } from "../../model/words.js";
import { LaunchedProgram } from "../../process/launch.js";
import { attach, traceLaunched } from "../../start.js";
import { isEvent, type PerfEvent } from "../../system/perf/events.js";
import { inheritance, type OpenOnThreads } from "../../system/perf/open.js";
import { findThread, readLink } from "../../system/proc.js";
import { type CallEdge, LiveCalls, type LiveCallVisitor } from "../../trace/live-calls.js";
import { ChunkRows } from "../../trace/unpack.js";
import { snapshotOf } from "../../trace/values/snapshot.js";
import { type LaunchOptions, settle, startOf } from "../../tracer/options.js";
import type { LaunchedSession, Session } from "../../tracer/session.js";
import { Activity, isSampledWhole, type ThreadRecord } from "./activity.js";
import { type Count, type Counted, type Counting, type CountRequest, onProcesses, type Readout } from "./counts.js";
import type { Measure } from "./measures.js";
import { type Amounts, type OpenPass, SLOT, ThreadPasses, weightSlot } from "./passes.js";
import type { CountedRegion, Edge } from "./region.js";

// Hits can come faster than they are counted, and a thread that waited for that would have other counts. So they leave
// the shared buffer at once, and wait here, where they are packed into a few bytes each.

/** A batch has up to 256 KB. Past this many, the shared buffer is left to fill. */
const MOST_BATCHES = 1024;
/** While batches come closer together than this, emptying the buffer takes all the time that there is. */
const LULL_MS = 3;

interface Batch {
  readonly payload: Buffer | undefined;
  /** As in `RegionCounters.reach`. Undefined after a loss, since a thread that seems to stay inside may have left. */
  readonly reached: number | undefined;
}

/** Until the run has ended, and all its hits have been read. */
async function feed(session: Session, reader: RegionCounters): Promise<void> {
  let hasGrown = false;
  async function* arrivals(): AsyncGenerator<Batch> {
    let known = 0;
    for await (const { payload } of session.batches()) {
      const { time } = session;
      hasGrown = true;
      yield { payload, reached: time > known && session.status().lost === 0 ? time : undefined };
      known = time;
    }
  }
  async function giveWay(): Promise<void> {
    await nextTurn();
    while (hasGrown) {
      hasGrown = false;
      await sleep(LULL_MS);
    }
  }

  const batches: AsyncIterable<Batch> = Readable.from(arrivals(), { highWaterMark: MOST_BATCHES });
  for await (const { payload, reached } of batches) {
    await giveWay();
    for (const turns = reader.take(payload); !turns.next().done;) await giveWay();
    if (reached !== undefined) reader.reach(reached);
  }
}

// Merges the hits at a region's edges with the kernel's records, by time. Both are stamped where they happen, on one
// clock, so it does not matter how far behind the host is.

const CALL_EDGES: Partial<Record<Edge, CallEdge>> = { entry: "entry", match: "last", exit: "return" };

/** The events that records of scheduling cannot stand for. */
function sampledEventsOf(measures: readonly Measure[]): PerfEvent[] {
  return measures.flatMap(({ event, figure }) => (event && !figure && !isEvent(event, "task-clock") ? [event] : []));
}

/** The stack pointer that the thread goes on with, or 0 where it could not be read. */
function stackAfterUnwinding(hits: ChunkRows, row: number): number {
  const [value] = Object.values(snapshotOf(hits.frame(row)).values);
  return typeof value === "number" || typeof value === "bigint" ? Number(value) : 0;
}

/** Times are nanoseconds since `activity.origin`. */
class RegionCounters {
  readonly #sampled: readonly PerfEvent[];
  readonly #total: Amounts;
  readonly #threads = new Map<number, ThreadPasses>();
  readonly #hits: ChunkRows;
  readonly #calls = new LiveCalls(this.#visitor());
  /** By space. */
  readonly #ownMemory = new Map<number, readonly Range<LiveAddress>[]>();
  /** A hit has the id by which its thread knows itself. These are ours, where the process has a pid namespace. */
  readonly #outerIds: Map<string, number | undefined> | undefined;
  /** When the session's time was 0. */
  readonly #start: number;
  #time: number;
  #due: number;
  #unseenEnds = 0;

  constructor(
    readonly session: Session,
    readonly activity: Activity,
    readonly region: CountedRegion,
    readonly request: CountRequest,
  ) {
    this.#hits = new ChunkRows(session.catalogue);
    this.#sampled = sampledEventsOf(request.measures);
    this.#total = Array<number>(weightSlot(this.#sampled.length)).fill(0);
    this.#time = this.#start = Number(session.epoch - activity.origin);
    this.#due = this.#start + (request.interval?.length ?? Infinity);
    const sharesOurIds = session.pids.every((pid) => readLink(pid, "ns/pid") === readLink(process.pid, "ns/pid"));
    this.#outerIds = sharesOurIds ? undefined : new Map();
  }

  /** All the hits in `payload` have happened by now. It pauses after every few thousand. */
  *take(payload: Buffer | undefined): Generator<void> {
    this.activity.gather();
    this.#ownMemory.clear();
    if (!payload) return;
    const hits = this.#hits.unpack(payload);
    const { probes } = this.session.catalogue;
    this.#calls.addProbes(probes.slice(this.#calls.probeCount), (probe) => CALL_EDGES[this.#edgeOf(probe)]);
    // To the pairer, an unwinding is a hit just above the frames that it leaves.
    for (let row = 0; row < hits.count; row++)
      if (this.#edgeAt(row) === "unwinding") hits.callFrame[row] = stackAfterUnwinding(hits, row) + 1;
    yield* this.#calls.take(hits);
  }

  /** No hit before this time of the run is missing, or still to come. */
  reach(timeOfRun: number): void {
    const time = this.#start + timeOfRun;
    const { interval } = this.request;
    for (; this.#due < time; this.#due += interval!.length) {
      this.#noteRecordsUntil(this.#due);
      interval!.show(this.read());
    }
    this.#noteRecordsUntil(time);
  }

  dropOpenPasses(): void {
    for (const thread of this.#threads.values()) thread.exitAll(undefined);
  }

  read(): Readout {
    const amounts = this.#total.slice();
    for (const thread of this.#threads.values()) thread.addOpenPasses(amounts, this.#time);
    return {
      elapsed: this.#time - this.#start,
      counts: this.request.measures.map((measure) => this.#countOf(measure, amounts)),
      region: { passes: amounts[SLOT.passes]!, time: amounts[SLOT.time]! },
    };
  }

  get warnings(): string[] {
    const unseen = [...this.#threads.values()].reduce((sum, { unseenEnds }) => sum + unseenEnds, this.#unseenEnds);
    const unknown = [...(this.#outerIds?.values() ?? [])].filter((tid) => tid === undefined).length;
    return [
      unseen > 0 && `the counts leave out ${count(unseen, "call")} whose end was not seen, as among coroutines`,
      unknown > 0 && `the counts leave out ${count(unknown, "thread")} that ended too soon to be identified`,
    ].filter((warning) => warning !== false);
  }

  #countOf({ event, figure }: Measure, amounts: Amounts): Count | undefined {
    if (!event && !figure) return undefined;
    const source = figure ? -1 : this.#sampled.indexOf(event!);
    if (source < 0) return { ...this.activity.schedulingCoverage(), raw: amounts[SLOT[figure ?? "running"]]! };
    const [raw, samples] = amounts.slice(weightSlot(source));
    const coverage = this.activity.sampleCoverage(source);
    return { ...coverage, raw: raw!, samples: isSampledWhole(event!) ? undefined : samples };
  }

  #noteRecordsUntil(time: number): void {
    for (let record; (record = this.activity.next(time));) this.#noteRecord(record);
    this.#time = Math.max(this.#time, time);
  }

  #noteRecord(record: ThreadRecord): void {
    const { kind, tid, time } = record;
    const thread = this.#threadOf(tid);
    if (kind === "sample" && this.#isOwnMemory(thread, record.address)) return;
    thread.note(record);
    if (kind === "executed" || kind === "ended") thread.exitAll(time);
    if (kind !== "ended") return;
    this.#unseenEnds += thread.unseenEnds;
    this.#threads.delete(tid);
  }

  #edgeOf({ tracepoint }: ProbeDescription): Edge {
    return this.region.edges[tracepoint - 1]![0];
  }

  #edgeAt(row: number): Edge {
    return this.#edgeOf(this.session.catalogue.probes[this.#hits.probe[row]!]!);
  }

  /** Moves on to the time of a hit, and gives its thread where that can be identified. */
  #reachHit(row: number): ThreadPasses | undefined {
    const hits = this.#hits;
    this.reach(hits.time[row]!);
    const [pid, inner] = [hits.pid[row]!, hits.tid[row]!];
    const tid = this.#outerIds ? cached(this.#outerIds, `${pid} ${inner}`, () => findThread(pid, inner)) : inner;
    const thread = tid === undefined ? undefined : this.#threadOf(tid);
    if (thread) thread.space = this.session.catalogue.probes[hits.probe[row]!]!.space;
    return thread;
  }

  /** Counts follow threads, so a call that returns on another has no end that counts. */
  #exit(pass: OpenPass | undefined, row: number, isSeen: boolean): void {
    const thread = this.#reachHit(row);
    pass?.thread.exit(pass, isSeen && thread === pass.thread ? this.#time : undefined);
  }

  #visitor(): LiveCallVisitor<OpenPass | undefined> {
    return {
      enter: (row) => this.#reachHit(row)?.enter(this.#time),
      edge: (pass, row) => {
        if (this.#reachHit(row) === pass?.thread && pass) pass.counts = true;
      },
      return: (pass, row) => this.#exit(pass, row, true),
      leave: (pass, row) => {
        this.#exit(pass, row, this.#edgeAt(row) === "unwinding");
        return false;
      },
      other: (row) => {
        const [thread, edge] = [this.#reachHit(row), this.#edgeAt(row)];
        if (edge === "to") thread?.exitAll(this.#time);
        else if (edge === "from" && !thread?.isInside) thread?.enter(this.#time);
      },
    };
  }

  /** A hit may be the first to touch a page of the buffer, or of the table of open calls. */
  #isOwnMemory({ space }: ThreadPasses, address: LiveAddress): boolean {
    if (space === undefined) return false;
    return cached(this.#ownMemory, space, () => this.session.memoryIn(space)).some((area) => contains(area, address));
  }

  #threadOf(tid: number): ThreadPasses {
    let thread = this.#threads.get(tid);
    if (!thread) this.#threads.set(tid, (thread = new ThreadPasses(this.#total, this.region.hasCondition)));
    return thread;
  }
}

const AGENT_UNUSED = "--agent is not used on a new program: it would take the first page faults of malloc and libc";
const TOO_FAST =
  "the hits came faster than tracepin could take them; --on-full wait counts all, and its waits count as wakeups";

/** A warning, where the edges themselves would weigh on the times. */
function trapsAmong({ sites }: Session, { edges }: CountedRegion): string[] {
  const own = sites.filter((_, index) => edges[index]![0] !== "unwinding").flat();
  const traps = new Set(own.filter(({ method }) => method === "trap").map(({ address }) => address));
  if (traps.size === 0) return [];
  return [`the region's edges have ${count(traps.size, "trap")}; a hit of one adds microseconds to the times`];
}

async function follow(counters: RegionCounters, warnings: string[]): Promise<Counted> {
  const { session } = counters;
  const known = session.warnings.length;
  await feed(session, counters);
  const { stop, lost, tracepoints } = await session.finished;
  if (lost > 0) counters.dropOpenPasses();
  if (stop === "buffer-full") warnings.push(TOO_FAST);
  else if (lost > 0)
    warnings.push(`${count(lost, "hit")} at the region's edges were lost, so the counts are not exact`);
  for (const { spec, undecided } of tracepoints.filter(({ undecided }) => undecided > 0))
    warnings.push(`the condition of \`${spec}\` could not be evaluated ${count(undecided, "time")}`);
  warnings.push(...session.warnings.slice(known), ...counters.warnings);
  return { stop, reading: counters.read() };
}

/** The events come first, so that no hit is without them, and so that a refusal leaves the process untouched. */
async function start(
  region: CountedRegion,
  request: CountRequest,
  openOnThreads: OpenOnThreads,
  arm: () => Promise<Session | LaunchedSession>,
): Promise<Counting> {
  const flags = inheritance(request.options.followForks ?? false);
  const sampled = sampledEventsOf(request.measures);
  const activity = new Activity({ wantsSwitches: true, sampled, flags }, openOnThreads);
  const session = await arm().catch((error: unknown) => {
    activity.rings.close();
    throw error;
  });
  const warnings = [...session.warnings, ...trapsAmong(session, region)];
  if (request.options.agent && "command" in request.target) warnings.push(AGENT_UNUSED);
  const finished = follow(new RegionCounters(session, activity, region, request), warnings).finally(async () => {
    await session.stop().catch(() => undefined);
    activity.rings.close();
  });
  const stop = (): Promise<Counted> => session.stop().then(() => finished);
  const exitStatus = "exitStatus" in session ? (): Promise<number> => session.exitStatus() : undefined;
  return { pid: session.pid, pids: session.pids, warnings, finished, stop, exitStatus };
}

export async function countInRegion(region: CountedRegion, request: CountRequest): Promise<Counting> {
  const { target } = request;
  const options: LaunchOptions = { ...request.options, tracepoints: [], specs: region.edges.map(([, spec]) => spec) };
  const settings = settle(options);
  if ("pids" in target)
    return start(region, request, onProcesses(target.pids, settings.followForks), () => attach(target.pids, options));
  const launching = { ...options, agent: false, early: true };
  const program = new LaunchedProgram(target.command, settings, startOf(settle(launching)));
  const arm = (): Promise<LaunchedSession> => traceLaunched(program, launching);
  // An audit library may have started threads.
  return start(region, request, onProcesses([program.pid], false), arm).catch((error: unknown) => {
    program.discard();
    throw error;
  });
}
