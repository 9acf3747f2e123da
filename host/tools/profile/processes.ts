// The processes that are being sampled, and where each has its code.

import { basename } from "node:path";
import type { SourcePosition } from "../../model/location.js";
import { byStart, type Span, spanAt } from "../../symbols/span.js";
import { unlessFailed } from "../../system/errno.js";
import { readMappings } from "../../system/maps.js";
import type { CodeMapping } from "../../system/perf/records.js";
import { hasEnded, listThreads, liveThreadOf, readStatus } from "../../system/proc.js";
import type { CodeFile, CodeFiles, JitSymbols } from "./code-files.js";

export interface Code extends Span {
  /** Empty for anonymous memory. */
  readonly path: string;
  readonly file?: CodeFile | undefined;
  /** The load bias: an address less the bias is a file address. */
  readonly bias: number;
}

const UNKNOWN = "[unknown]";
/** Stands for the path of the trampolines and the runtime, in a run that has tracepoints. */
export const OWN_CODE = "tracepin";
const ANONYMOUS = "[anonymous code]";

/**
 * Where a process has its code. Forks share one. An address never changes its meaning in it, since a trace names each
 * only once: other code in the same place makes another layout.
 */
export class Layout {
  constructor(private code: readonly Code[] = []) {}

  at(address: number): Code | undefined {
    return spanAt(this.code, address);
  }

  /** Whether `address` could be a return address. Generated code cannot be read, and so has none. */
  followsCall(address: number): boolean {
    const code = this.at(address - 1);
    return code?.file?.followsCall(address - code.bias) ?? false;
  }

  /** Adds to this layout, or gives a new layout where `added` replaces other code. */
  with(added: Code): Layout {
    const overlaps = ({ start, end }: Code): boolean => start < added.end && added.start < end;
    const isSame = ({ path, file, bias }: Code): boolean =>
      path === added.path && file === added.file && bias === added.bias;
    // A just-in-time compiler changes protections all the time, so neighbours are joined.
    const touches = (code: Code): boolean => code.start <= added.end && added.start <= code.end && isSame(code);
    const joined = [added, ...this.code.filter(touches)];
    const replaced = this.code.filter((code) => overlaps(code) && !isSame(code));
    const remnants = replaced.flatMap((code) => [
      { ...code, end: added.start },
      { ...code, start: added.end },
    ]);
    const code = [
      ...this.code.filter((it) => !overlaps(it) && !touches(it)),
      ...remnants.filter(({ start, end }) => start < end),
      { ...added, start: Math.min(...joined.map((it) => it.start)), end: Math.max(...joined.map((it) => it.end)) },
    ].sort(byStart);
    if (replaced.length > 0) return new Layout(code);
    this.code = code;
    return this;
  }

  positionsAt(address: number, jit: JitSymbols): SourcePosition[] {
    const code = this.at(address);
    if (code?.file) return code.file.positionsAt(address - code.bias);
    if (!code) return [{ function: UNKNOWN }];
    const module = basename(code.path) || undefined;
    return [{ function: jit.nameAt(address) ?? (module ? `[${module}]` : ANONYMOUS), module }];
  }
}

interface Process {
  layout: Layout;
  readonly threads: Set<number>;
}

export function isRunning(pid: number): boolean {
  return !hasEnded(readStatus(liveThreadOf(pid)));
}

export class SampledProcesses {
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
    // The process may have gone, or not be ours to look at.
    const mappings = unlessFailed(() => readMappings(liveThreadOf(pid))) ?? [];
    for (const { start, end, offset, inode, path } of mappings.filter(({ executable }) => executable))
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
