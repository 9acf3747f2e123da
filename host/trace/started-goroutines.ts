// The goroutines or C++ coroutines that were started inside the calls of `--within`, and those that they start. Each shares the fate of
// the calls that were open when its line of descent left them.

import { cached } from "../model/memo.js";
import type { Span, TaskKey, Verdicts, WithinCall } from "./within-calls.js";

/** While it is undecided, it stands among the calls that are. */
interface Started extends WithinCall {
  /** The calls of which one must match. */
  readonly owners: Set<WithinCall>;
  /** Its last snapshot, once it is known to have ended. */
  last: number;
}

export interface GoroutineStart {
  readonly pid: number;
  readonly task: TaskKey;
  readonly parent: TaskKey;
  readonly address: number;
  /** The snapshot that tells of it. */
  readonly first: number;
}

export class StartedGoroutines {
  /** By task: its calls that have not ended. */
  readonly #open = new Map<TaskKey, Set<WithinCall>>();
  /** Those that may be running, and are kept or undecided. */
  readonly #byTask = new Map<TaskKey, Started>();
  /** By process and address. Go uses an ended goroutine's memory again, which is the only sign of its end. */
  readonly #byAddress = new Map<string, Started>();
  readonly #byOwner = new Map<WithinCall, Started[]>();

  constructor(
    private readonly undecided: Set<WithinCall>,
    private readonly verdicts: Verdicts,
  ) {}

  enter(call: WithinCall): void {
    cached(this.#open, call.task, () => new Set()).add(call);
  }

  openIn(task: TaskKey): WithinCall[] {
    return [...(this.#open.get(task) ?? [])];
  }

  start({ pid, task, parent, address, first }: GoroutineStart): void {
    const place = `${pid} ${address}`;
    this.#endAt(place, first);
    const [calls, above] = [[...(this.#open.get(parent) ?? [])], this.#byTask.get(parent)];
    const isKept = [...calls, above].some((it) => it?.keptSoFar);
    const owners = new Set(isKept ? [] : [...calls.filter(({ departure }) => !departure), ...(above?.owners ?? [])]);
    if (!isKept && owners.size === 0) return;
    const started: Started = {
      ...{ task, pid, first, last: Infinity, owners, frame: NaN, number: NaN },
      ...{ keptSoFar: undefined, userExit: undefined, departure: undefined },
    };
    this.#byTask.set(task, started);
    this.#byAddress.set(place, started);
    if (isKept) this.#keep(started);
    else this.undecided.add(started);
    for (const owner of owners) cached(this.#byOwner, owner, () => []).push(started);
  }

  end(call: WithinCall, isMatch: boolean): void {
    const open = this.#open.get(call.task);
    if (open?.delete(call) && open.size === 0) this.#open.delete(call.task);
    for (const started of this.#byOwner.get(call) ?? []) {
      if (!started.owners.delete(call) || (!isMatch && started.owners.size > 0)) continue;
      started.owners.clear();
      if (isMatch) this.#keep(started);
      else this.#byTask.delete(started.task);
      if (this.undecided.delete(started)) this.verdicts.decide(started, isMatch);
    }
    this.#byOwner.delete(call);
  }

  #keep(started: Started): void {
    const span: Span = { task: started.task, first: started.first, last: started.last };
    started.keptSoFar = span;
    this.verdicts.keep(span);
  }

  #endAt(place: string, last: number): void {
    const ended = this.#byAddress.get(place);
    if (!ended) return;
    ended.last = last;
    if (ended.keptSoFar) ended.keptSoFar.last = last;
    this.#byAddress.delete(place);
    this.#byTask.delete(ended.task);
  }
}
