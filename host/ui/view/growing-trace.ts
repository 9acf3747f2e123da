// Follows a trace whose run is going on. A file is read as it was when it was opened, so a longer one is opened afresh.

import { statSync } from "node:fs";
import { unlessFailed } from "../../system/errno.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { ViewedTrace } from "./viewed-trace.js";

interface Version {
  readonly trace: ViewedTrace;
  /** The answers that are reading it, and one more while it is the newest. At none its file is closed. */
  users: number;
}

/** A circular run replaces its file at each checkpoint. Undefined for what is no file. */
function stampOf(path: string): string | undefined {
  const status = unlessFailed(() => statSync(path));
  return status?.isFile() ? `${status.ino} ${status.size} ${status.mtimeMs}` : undefined;
}

function isSameRun({ catalogue: { run: a } }: TraceFile, { catalogue: { run: b } }: TraceFile): boolean {
  return a.started === b.started && a.pid === b.pid;
}

function extentOf({ frameCount, chunks, probes, lost, catalogue }: TraceFile): string {
  return [frameCount, chunks.at(-1)?.lastTime, probes.length, lost, catalogue.end?.time].join();
}

export class GrowingTrace {
  #newest: Version;
  #stamp: string | undefined;
  /** Each look at the file waits for the one before. */
  #catchingUp = Promise.resolve();

  /** The file of `first` stays its owner's to close. */
  constructor(
    first: ViewedTrace,
    private readonly reopen: () => Promise<TraceFile>,
  ) {
    this.#newest = { trace: first, users: Infinity };
  }

  get damage(): string[] {
    return this.#newest.trace.file.damage;
  }

  catchUp(): Promise<void> {
    return (this.#catchingUp = this.#catchingUp.then(() => this.#takeInNews()));
  }

  async use(work: (newest: ViewedTrace) => Promise<void>): Promise<void> {
    const version = this.#newest;
    version.users++;
    await work(version.trace).finally(() => this.#release(version));
  }

  close(): void {
    void this.#catchingUp.then(() => this.#release(this.#newest));
  }

  /** Where the file has gone, or is now another run's, the trace stays as it was. */
  async #takeInNews(): Promise<void> {
    const older = this.#newest;
    const { file: known, info, sources, path } = older.trace;
    const stamp = info.stop === "cut" ? stampOf(path) : undefined;
    if (stamp === undefined || stamp === this.#stamp) return;
    this.#stamp = stamp;
    const file = await this.reopen().catch(() => undefined);
    if (!file || !isSameRun(file, known) || extentOf(file) === extentOf(known)) return file?.close();
    this.#newest = { trace: new ViewedTrace(file, sources, path), users: 1 };
    this.#release(older);
  }

  #release(version: Version): void {
    if (--version.users === 0) version.trace.file.close();
  }
}
