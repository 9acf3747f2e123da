// Decides which calls `--within` keeps. Snapshots are counted from the start of the run, and a call stands for those
// of its task from its entry to its return. Threads discard most calls that do not match, as x86/codegen/speculation.ts
// describes, and those need nothing here.

import { liveAddress } from "../model/address.js";
import type { MetadataFields } from "../model/collection.js";
import { cached } from "../model/memo.js";
import type { CallRules } from "../model/plan.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import { GOROUTINE_START_FIELDS, isGoroutineLane, laneOf } from "../model/task.js";
import { areOnOneStack } from "../system/maps.js";
import { LiveCalls, type LiveCallVisitor } from "./live-calls.js";
import { threadKey } from "./pack.js";
import { StartedGoroutines } from "./started-goroutines.js";
import { type ChunkRows, slotOf } from "./unpack.js";

/** In the order in which the probes fire. A tracepoint of the user's may be at the entry or the return too. */
const EDGES = { "user-entry": "entry", entry: "entry", "user-exit": "last", exit: "return" } as const;
type Role = keyof typeof EDGES;

/** Frames this far apart may be on the stacks of two coroutines. */
const STACK_GAP = 16 * 1024;
/** For this long, a call that seems abandoned is given the chance to return. */
const GRACE_NS = 200e6;

/** Tells the tasks of all processes apart. */
export type TaskKey = number | string;

export const taskKey = (pid: number, lane: number): TaskKey =>
  isGoroutineLane(lane) ? `${pid} ${lane}` : threadKey(pid, lane);

/** Some snapshots of one task. */
export interface Span {
  readonly task: TaskKey;
  readonly first: number;
  /** Infinity until it is known. */
  last: number;
}

/** A task has gone on above its call, which was abandoned or is in a sleeping coroutine. */
interface Departure {
  readonly time: number;
  /** Where the task went on. */
  readonly frame: number;
  /** Another call has had its frame since, so only a coroutine that copies its stack could resume it. */
  isFrameReused: boolean;
  isOnSameStack?: boolean;
}

export interface WithinCall {
  readonly task: TaskKey;
  readonly pid: number;
  readonly frame: number;
  readonly number: number;
  /** Its first snapshot that is kept only if it returns and matches. */
  first: number;
  /** Without a condition, snapshots are kept as they come, for as long as the task is inside the call. */
  keptSoFar: Span | undefined;
  /** The first snapshot that a tracepoint of the user's has made of its return. */
  userExit: number | undefined;
  departure: Departure | undefined;
  /** Of a goroutine that calls have started: those calls. */
  readonly owners?: ReadonlySet<WithinCall>;
}

export interface Verdicts {
  /** The span grows until its `last` is known. */
  keep(span: Span): void;
  /** This row is of no use, whatever call it is in. */
  skip(row: number): void;
  /** Of a call that was among the `undecided`. */
  decide(call: WithinCall, isMatch: boolean): void;
}

const frameKey = ({ task, frame }: WithinCall): string => `${task} ${frame}`;

export class WithinCalls implements LiveCallVisitor<WithinCall> {
  /** The calls that may yet match. */
  readonly undecided = new Set<WithinCall>();
  readonly #calls = new LiveCalls(this);
  /** By probe. */
  readonly #roles: (Role | undefined)[] = [];
  /** The probes that tell of the start of a goroutine or a coroutine. Their records are no hits. */
  readonly startProbes = new Set<number>();
  readonly #started: StartedGoroutines;
  /** By thread: the lane of its latest hit in Go code. */
  readonly #lanes = new Map<number, number>();
  /** By `frameKey`: the latest call that was left there. */
  readonly #left = new Map<string, WithinCall>();
  /** By process and goroutine's address: the calls that were open in it at its latest entry. */
  readonly #inGoroutine = new Map<string, WithinCall[]>();

  /** `rules` has the numbers of the tracepoints at the function's entry and return. */
  constructor(
    private readonly rules: CallRules,
    private readonly rows: ChunkRows,
    private readonly verdicts: Verdicts,
  ) {
    this.#started = new StartedGoroutines(this.undecided, verdicts);
  }

  addProbes(probes: readonly ProbeDescription[]): void {
    const { entry, exit } = this.rules;
    const placeOf = ({ kind, address }: ProbeDescription): string => `${kind} ${address}`;
    const places = new Set(probes.filter(({ tracepoint }) => [entry, exit].includes(tracepoint)).map(placeOf));
    const roleOf = (probe: ProbeDescription): Role | undefined => {
      const { tracepoint, kind, collection } = probe;
      if (!places.has(placeOf(probe)) || collection.metadata?.callFrame === undefined) return undefined;
      if (tracepoint === exit) return "exit";
      return tracepoint === entry ? "entry" : kind === "return" ? "user-exit" : "user-entry";
    };
    for (const probe of probes) {
      if (probe.tracepoint === entry && probe.kind === "address") this.startProbes.add(this.#roles.length);
      this.#roles.push(roleOf(probe));
    }
    this.#calls.addProbes(probes, (probe) => {
      const role = roleOf(probe);
      return role && EDGES[role];
    });
  }

  /** Takes what `rows` now holds. */
  take(): void {
    for (const turns = this.#calls.take(this.rows); !turns.next().done;);
  }

  /** Asked of each row in turn. A sample, or a hit in C, goes with the goroutine that its thread was last seen to run. */
  laneAt(row: number): number {
    const { pid, tid, goroutine, probe } = this.rows;
    const lane = laneOf(goroutine[row]!, tid[row]!);
    if (this.startProbes.has(probe[row]!)) return lane;
    if (!Number.isNaN(goroutine[row])) this.#lanes.set(threadKey(pid[row]!, tid[row]!), lane);
    else if (this.#lanes.size > 0 && !this.#roles[probe[row]!])
      return this.#lanes.get(threadKey(pid[row]!, tid[row]!)) ?? lane;
    return lane;
  }

  enter(row: number, lane: number): WithinCall {
    const { pid, callFrame, callNumber, firstFrame } = this.rows;
    const [task, first] = [taskKey(pid[row]!, lane), firstFrame + row];
    const call: WithinCall = {
      task,
      pid: pid[row]!,
      frame: callFrame[row]!,
      number: callNumber[row]!,
      first,
      keptSoFar: this.rules.hasCondition ? undefined : { task, first, last: Infinity },
      userExit: undefined,
      departure: undefined,
    };
    if (call.keptSoFar) this.verdicts.keep(call.keptSoFar);
    else this.undecided.add(call);
    const earlier = this.#left.size > 0 ? this.#left.get(frameKey(call)) : undefined;
    if (earlier) earlier.departure!.isFrameReused = true;
    if (isGoroutineLane(lane)) this.#noteGoroutine(call, row);
    if (this.startProbes.size > 0) this.#started.enter(call);
    return call;
  }

  other(row: number): void {
    const { rows } = this;
    const [probe, pid] = [rows.probe[row]!, rows.pid[row]!];
    if (!this.startProbes.has(probe)) return;
    const word = (name: (typeof GOROUTINE_START_FIELDS)[number]): number =>
      rows.number(row, slotOf(rows, probe, GOROUTINE_START_FIELDS.indexOf(name)));
    const taskOf = (name: "id" | "parent"): TaskKey => taskKey(pid, laneOf(word(name), rows.tid[row]!));
    const first = rows.firstFrame + row;
    // A coroutine that was destroyed half way leaves its number to the next at its address.
    for (const call of this.#started.openIn(taskOf("id"))) this.abandon(call, first);
    this.#started.start({ pid, task: taskOf("id"), parent: taskOf("parent"), address: word("address"), first });
  }

  edge(call: WithinCall, row: number): void {
    if (this.#roles[this.rows.probe[row]!] === "user-exit") call.userExit ??= this.rows.firstFrame + row;
  }

  return(call: WithinCall, row: number, lane: number): void {
    const { firstFrame } = this.rows;
    const { task, first, keptSoFar, userExit } = call;
    const isMatch = !this.rules.hasCondition || this.#metadata(row, "isMatch") === 1;
    const [last, returningTask] = [firstFrame + row, taskKey(call.pid, lane)];
    if (keptSoFar) keptSoFar.last = last;
    else if (isMatch) this.verdicts.keep({ task, first, last });
    // Of another thread only the return is kept, and that thread's part of an earlier chunk has been let go.
    const hasUserExit = userExit !== undefined && (returningTask === task || userExit >= firstFrame);
    if (isMatch && returningTask !== task)
      this.verdicts.keep({ task: returningTask, first: hasUserExit ? userExit : last, last });
    if (hasUserExit) this.verdicts.skip(row);
    this.#end(call, isMatch);
  }

  leave(call: WithinCall, row: number): boolean {
    const { time, callFrame, firstFrame } = this.rows;
    if (call.keptSoFar) {
      call.first = firstFrame + row;
      call.keptSoFar.last = call.first - 1;
      call.keptSoFar = undefined;
    }
    call.departure = { time: time[row]!, frame: callFrame[row]!, isFrameReused: false };
    this.#left.set(frameKey(call), call);
    this.undecided.add(call);
    return true;
  }

  /** Gives up the calls that have not returned some time after their frames were used again. */
  expire(now: number): void {
    for (const call of this.undecided)
      if (call.departure?.isFrameReused && now - call.departure.time > GRACE_NS) this.abandon(call);
  }

  /** A coroutine's stack may be an array on its thread's, so this can be wrong. `looksFar` reads the process's mappings. */
  seemsAbandoned({ pid, frame, departure, owners }: WithinCall, now: number, looksFar: boolean): boolean {
    if (owners) return [...owners].every((owner) => this.seemsAbandoned(owner, now, looksFar));
    if (!departure || now - departure.time <= GRACE_NS) return false;
    if (!(Math.abs(departure.frame - frame) >= STACK_GAP)) return true;
    return (
      looksFar && (departure.isOnSameStack ??= areOnOneStack(pid, liveAddress(frame), liveAddress(departure.frame)))
    );
  }

  /** It will not be seen to return. */
  abandon(call: WithinCall, last = this.rows.firstFrame + this.rows.count): void {
    if (call.keptSoFar) call.keptSoFar.last = last;
    this.#calls.forget(call.number);
    this.#end(call, false);
  }

  #end(call: WithinCall, isMatch: boolean): void {
    call.keptSoFar = undefined;
    if (call.departure && this.#left.get(frameKey(call)) === call) this.#left.delete(frameKey(call));
    if (this.undecided.delete(call)) this.verdicts.decide(call, isMatch);
    this.#started.end(call, isMatch);
  }

  #metadata(row: number, name: keyof MetadataFields): number {
    const { rows } = this;
    const probe = rows.probe[row]!;
    return rows.number(row, slotOf(rows, probe, rows.catalogue.probes[probe]!.collection.metadata?.[name]));
  }

  /** A goroutine that recovers from a panic may end with no further hit. Another at its address shows that it has. */
  #noteGoroutine(call: WithinCall, row: number): void {
    const address = this.#metadata(row, "goroutineAddress");
    if (Number.isNaN(address)) return;
    const open = cached(this.#inGoroutine, `${call.pid} ${address}`, () => []);
    if (open[0]?.task !== call.task) for (const ended of open.splice(0)) this.abandon(ended);
    while (open.length > 0 && !open.at(-1)!.keptSoFar && !this.undecided.has(open.at(-1)!)) open.pop();
    open.push(call);
  }
}
