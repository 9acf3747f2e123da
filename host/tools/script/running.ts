// Feeds the interpreter from a session: its frames, or the clock alone where it will have none.

import { setTimeout as sleep } from "node:timers/promises";
import { NS_A_MS } from "../../model/time.js";
import type { Symboliser } from "../../symbols/symboliser.js";
import type { Session } from "../../tracer/session.js";
import type { Script } from "./compile.js";
import { Interpreter } from "./interpreter.js";
import { Processes } from "./processes.js";
import type { Plan } from "./tracepoints.js";

const LONGEST_SLEEP_MS = 3_600_000;
/** One batch can print without bound, as where each hit calls `printa`. */
const MOST_UNWRITTEN = 1 << 20;

export interface Sink {
  /** False where the reader has gone. */
  write(printed: { data: string; aside: string }): Promise<boolean>;
  warn(message: string): void;
}

export class ScriptRun {
  readonly #interpreter: Interpreter;
  readonly #processes: Processes;
  #isRead = true;

  constructor(
    private readonly script: Script,
    private readonly plan: Plan,
    private readonly sink: Sink,
    private readonly session: Session,
    symboliser?: Symboliser,
  ) {
    const { pids, epoch } = session;
    const nameOf = (space: number): string | undefined => session.nameOf(space);
    this.#processes = new Processes({ pids, epoch, symboliser, nameOf });
    this.#interpreter = new Interpreter(script, plan, this.#processes, (it) => sink.warn(it), session.state);
  }

  /** Until the script exits, or the run ends. BEGIN has run by the time that this returns its promise. */
  async run(): Promise<void> {
    const { session, plan } = this;
    try {
      this.#interpreter.begin();
      const hasFrames = plan.tracepoints.some(({ clauses }) => clauses.length > 0);
      await (hasFrames ? this.#followFrames() : this.#followClock());
      const endTime = this.#now;
      // What was gathered is printed even if the run has failed. Its owner reports that.
      await session.stop().catch(() => undefined);
      this.#interpreter.end(endTime);
      await this.#flush();
    } finally {
      this.#processes.run.symboliser?.files.close();
    }
  }

  get #now(): number {
    return Number(process.hrtime.bigint() - this.#processes.run.epoch);
  }

  /** Says whether to go on. */
  async #flush(): Promise<boolean> {
    const printed = this.script.shared.output.take();
    this.#isRead &&= await this.sink.write(printed);
    return this.#isRead && !this.#interpreter.hasExited;
  }

  async #followFrames(): Promise<void> {
    const { session } = this;
    const interpreter = this.#interpreter;
    const { output } = this.script.shared;
    if (!(await this.#flush())) return;
    for await (const frames of session.batches()) {
      for (const frame of frames) {
        interpreter.hit(frame);
        if (interpreter.hasExited || (output.size > MOST_UNWRITTEN && !(await this.#flush()))) return;
      }
      interpreter.advance(session.time);
      if (!(await this.#flush())) return;
    }
  }

  async #followClock(): Promise<void> {
    const ending = new AbortController();
    const { signal } = ending;
    const end = (): void => ending.abort();
    this.session.finished.then(end, end);
    while ((await this.#flush()) && !signal.aborted) {
      const wait = Math.min(LONGEST_SLEEP_MS, (this.#interpreter.nextTick - this.#now) / NS_A_MS);
      await sleep(Math.max(0, wait), undefined, { signal }).catch(() => undefined);
      if (!signal.aborted) this.#interpreter.advance(this.#now);
    }
  }
}
