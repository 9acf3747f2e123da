// The processes that are being sampled, and where each has its code.

import { type Mapping, readMappings } from "../../system/maps.js";
import { hasEnded, listThreads, liveThreadOf, readStatus } from "../../system/proc.js";
import type { CodeFiles, CodeMapping } from "./code-files.js";
import { Layout, OWN_CODE } from "./layout.js";

interface Process {
  layout: Layout;
  readonly threads: Set<number>;
}

export function isRunning(pid: number): boolean {
  return !hasEnded(readStatus(liveThreadOf(pid)));
}

/** None where the process has gone, or is not ours to look at. */
function codeMappingsOf(pid: number): Mapping[] {
  try {
    return readMappings(liveThreadOf(pid)).filter(({ executable }) => executable);
  } catch {
    return [];
  }
}

export class Processes {
  readonly #known = new Map<number, Process>();

  constructor(
    private readonly files: CodeFiles,
    private readonly isOwnCode: (address: number) => boolean,
  ) {}

  get pids(): number[] {
    return [...this.#known.keys()];
  }

  layoutOf(pid: number): Layout {
    return this.#get(pid).layout;
  }

  /** Reads a process's mappings from /proc: those made before sampling began, or whose events were lost. */
  rescan(pid: number): void {
    this.#known.set(pid, { layout: this.#known.get(pid)?.layout ?? new Layout(), threads: new Set(listThreads(pid)) });
    for (const { start, end, offset, inode, path } of codeMappingsOf(pid))
      this.map(pid, { start: Number(start), end: Number(end), offset: Number(offset), inode, path });
  }

  map(pid: number, mapping: CodeMapping): void {
    const process = this.#get(pid);
    const { start, end, inode } = mapping;
    const file = this.files.of(pid, mapping);
    const bias = file?.biasOf(mapping);
    const path = !file && this.isOwnCode(start) ? OWN_CODE : inode === 0n ? "" : mapping.path;
    process.layout = process.layout.with({ start, end, path, ...(bias === undefined ? { bias: 0 } : { file, bias }) });
  }

  start(pid: number, tid: number, parent: number): void {
    if (pid === parent) this.#get(pid).threads.add(tid);
    else this.#known.set(pid, { layout: this.layoutOf(parent), threads: new Set([tid]) });
  }

  exec(pid: number): void {
    this.#known.set(pid, { layout: new Layout(), threads: new Set([pid]) });
  }

  end(pid: number, tid: number): void {
    const threads = this.#known.get(pid)?.threads;
    if (threads?.delete(tid) && threads.size === 0) this.#known.delete(pid);
  }

  #get(pid: number): Process {
    if (!this.#known.has(pid)) this.rescan(pid);
    return this.#known.get(pid)!;
  }
}
