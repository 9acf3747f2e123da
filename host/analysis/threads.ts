import type { CallSite } from "./call-sites.js";

/** A call's word in Go is the goroutine's address, shifted, less the depth of its stack. The address is aligned. */
const GOROUTINE = { scale: 2 ** 15, alignment: 32 };

/** What a call runs on: a thread, by its id, or a goroutine, which moves between threads, by its address. */
export function laneOf(site: CallSite, word: number, tid: number): number {
  if (!site.isGo || Number.isNaN(word)) return tid;
  return Math.ceil(word / (GOROUTINE.scale * GOROUTINE.alignment)) * GOROUTINE.alignment;
}

/** What a pass keeps for each thread, or each lane. */
export class ByThread<State> {
  readonly all: State[] = [];
  readonly #byPid = new Map<number, Map<number, State>>();
  #last: State | undefined;
  #lastPid = NaN;
  #lastLane = NaN;

  constructor(private readonly create: (pid: number, lane: number) => State) {}

  get(pid: number, lane: number): State {
    if (lane === this.#lastLane && pid === this.#lastPid) return this.#last!;
    return this.#find(pid, lane);
  }

  #find(pid: number, lane: number): State {
    let lanes = this.#byPid.get(pid);
    if (!lanes) this.#byPid.set(pid, (lanes = new Map<number, State>()));
    let state = lanes.get(lane);
    if (state === undefined) {
      lanes.set(lane, (state = this.create(pid, lane)));
      this.all.push(state);
    }
    this.#lastPid = pid;
    this.#lastLane = lane;
    return (this.#last = state);
  }
}
