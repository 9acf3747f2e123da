/** What a pass keeps for each thread. */
export class ByThread<State extends { readonly pid: number; readonly tid: number }> {
  readonly all: State[] = [];
  /** A thread id is used again, in time, by another process. */
  readonly #byTid = new Map<number, State[]>();
  #last: State | undefined;

  constructor(private readonly create: (pid: number, tid: number) => State) {}

  get(pid: number, tid: number): State {
    const last = this.#last;
    if (last?.tid === tid && last.pid === pid) return last;
    const namesakes = this.#byTid.get(tid) ?? [];
    for (const state of namesakes) if (state.pid === pid) return (this.#last = state);
    const state = this.create(pid, tid);
    this.#byTid.set(tid, [...namesakes, state]);
    this.all.push(state);
    return (this.#last = state);
  }
}
