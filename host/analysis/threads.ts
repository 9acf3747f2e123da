/** What a pass keeps for each thread, or each lane. */
export class ByThread<State> {
  all: State[] = [];
  readonly #byPid = new Map<number, Map<number, State>>();
  #last: State | undefined;
  #lastPid = NaN;
  #lastLane = NaN;

  constructor(private readonly create: (pid: number, lane: number) => State) {}

  get(pid: number, lane: number): State {
    if (lane === this.#lastLane && pid === this.#lastPid) return this.#last!;
    return this.#find(pid, lane);
  }

  keepOnly(isWanted: (state: State) => boolean): void {
    for (const lanes of this.#byPid.values())
      for (const [lane, state] of lanes) if (!isWanted(state)) lanes.delete(lane);
    this.all = this.all.filter(isWanted);
    this.#lastLane = NaN;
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
