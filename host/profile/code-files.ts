// The programs and libraries that sampled processes have mapped. Each is opened once, as soon as it is heard of, since
// a short process may be gone by the time that its samples are named.

import { fstatSync, writeSync } from "node:fs";
import { ElfFile, tryOpen } from "../debuginfo/elf/elf-file.js";
import { Module } from "../debuginfo/module.js";
import { LiveMemory } from "../debuginfo/process/live-memory.js";
import { openMappedFiles } from "../debuginfo/process/mapped-files.js";
import { positionsIn } from "../debuginfo/resolve/addresses.js";
import { type Span, spanAt } from "../debuginfo/span.js";
import { hex } from "../model/address.js";
import type { SourcePosition } from "../model/location.js";
import { cached } from "../model/memo.js";
import { readMappings } from "../system/maps.js";
import { liveThreadOf, readLink } from "../system/proc.js";
import { createBufferFile } from "../target/shared-buffer.js";
import { SIGNAL_FRAME } from "../values/stack.js";
import { followsCall, frameSize } from "../x86/stack-analysis.js";
import { unlessDamaged } from "./errors.js";
import { ruleFromCode, ruleFromTables, type UnwindRule } from "./unwind-rules.js";

/** Executable memory of a process. */
export interface CodeMapping extends Span {
  readonly offset: number;
  /** Zero where it is no file's. */
  readonly inode: bigint;
  readonly path: string;
}

const VDSO = "[vdso]";

export class CodeFile {
  readonly #rules = new Map<number, UnwindRule | null>();
  readonly #positions = new Map<number, SourcePosition[]>();
  readonly #rulesFromCode = new Map<number, UnwindRule | undefined>();
  readonly #followsCall = new Map<number, boolean>();

  /** The module has no bias. */
  constructor(readonly module: Module) {}

  /** The load bias of a mapping. Undefined where the mapping holds none of the file's code. */
  biasOf({ start, end, offset }: CodeMapping): number | undefined {
    const isMapped = (load: Span & { offset: number }): boolean =>
      load.offset < offset + end - start && offset < load.offset + load.end - load.start;
    const load = this.module.file.loads.find((it) => it.executable && isMapped(it));
    return load && start - offset - (load.start - load.offset);
  }

  ruleAt(address: number): UnwindRule | null {
    let rule = this.#rules.get(address);
    if (rule !== undefined) return rule;
    this.#rules.set(address, (rule = unlessDamaged(() => ruleFromTables(this.module, address)) ?? null));
    return rule;
  }

  /** For an address at which `ruleAt` has no rule. */
  ruleFromCode(address: number, isAfterCall: boolean): UnwindRule | undefined {
    return cached(this.#rulesFromCode, address, () =>
      unlessDamaged(() => ruleFromCode(this.module, address, isAfterCall)),
    );
  }

  followsCall(address: number): boolean {
    return cached(
      this.#followsCall,
      address,
      () => unlessDamaged(() => followsCall(this.module.file, address)) ?? false,
    );
  }

  /** How far the stack pointer is under the frame pointer. NaN where that cannot be told, as after `alloca`. */
  frameSizeAt(end: number): number {
    const { file, unwound } = this.module;
    return unlessDamaged(() => frameSize(file, { start: spanAt(unwound(), end)?.start ?? end, end })) ?? NaN;
  }

  /** Code without a name is called by where its function starts, so that the function's samples stay together. */
  positionsAt(address: number): SourcePosition[] {
    return cached(this.#positions, address, () => {
      const { module } = this;
      const found = unlessDamaged(() => positionsIn(module, address)) ?? [];
      return (found.length > 0 ? found : [{}]).map((position: SourcePosition) => ({
        ...position,
        function: position.function ?? this.#nameOfNameless(address),
        module: module.name,
      }));
    });
  }

  #nameOfNameless(address: number): string {
    const { name, file, unwound } = this.module;
    if (this.ruleAt(address)?.isSignal) return SIGNAL_FRAME.function!;
    if (unlessDamaged(() => file.isStub(address))) return `${name}@plt`;
    return `${name}+${hex(unlessDamaged(() => spanAt(unwound(), address))?.start ?? address)}`;
  }
}

/** Every 64-bit process has the same vDSO, so the host's own serves. */
function copyVdso(): ElfFile | undefined {
  const own = readMappings(process.pid).find(({ path }) => path === VDSO);
  if (!own) return undefined;
  const memory = new LiveMemory(process.pid);
  const bytes = memory.read(own.start, Number(own.end - own.start));
  memory.close();
  const descriptor = createBufferFile(bytes.length);
  writeSync(descriptor, bytes);
  return tryOpen(() => new ElfFile(VDSO, descriptor));
}

function openByName(pid: number, { path, inode }: CodeMapping): ElfFile | undefined {
  for (const candidate of [`/proc/${pid}/root${path}`, path]) {
    const file = tryOpen(() => ElfFile.open(path, candidate));
    if (file && fstatSync(file.descriptor, { bigint: true }).ino === inode) return file;
    file?.close();
  }
  return undefined;
}

/** Opens a file that has been deleted or replaced since the process mapped it. */
function openThroughProcess(pid: number, { path }: CodeMapping): ElfFile | undefined {
  const memory = new LiveMemory(pid);
  const files = unlessDamaged(() => openMappedFiles(pid, memory))?.map(({ file }) => file) ?? [];
  memory.close();
  const wanted = files.find((file) => file.path === path);
  for (const file of files) if (file !== wanted) file.close();
  return wanted;
}

const changeTimeOf = ({ descriptor }: ElfFile): number => fstatSync(descriptor).mtimeMs;

export class CodeFiles {
  readonly #open: CodeFile[] = [];
  /** By inode and path. An open file keeps its inode, so no other can be taken for it. */
  readonly #latest = new Map<string, { readonly file: CodeFile; readonly changed: number } | undefined>();

  constructor(private readonly debugDirectories: readonly string[]) {}

  /** Undefined for anonymous memory, and for a file that cannot be had. */
  of(pid: number, mapping: CodeMapping): CodeFile | undefined {
    const { path, inode } = mapping;
    if (inode === 0n && path !== VDSO) return undefined;
    const key = `${inode} ${path}`;
    const known = this.#latest.get(key);
    // `cp` puts a new library into the old one's inode.
    if (known && known.changed !== changeTimeOf(known.file.module.file)) this.#latest.delete(key);
    return cached(this.#latest, key, () => {
      const file = this.#openIn(liveThreadOf(pid), mapping);
      return file && { file, changed: changeTimeOf(file.module.file) };
    })?.file;
  }

  close(): void {
    for (const file of this.#open.splice(0)) file.module.close();
  }

  #openIn(tid: number, mapping: CodeMapping): CodeFile | undefined {
    const file = mapping.path === VDSO ? copyVdso() : (openByName(tid, mapping) ?? openThroughProcess(tid, mapping));
    if (!file) return undefined;
    // The process may not last until its debug files are looked for, and its root is seldom another than ours.
    const root = readLink(tid, "ns/mnt") === readLink(process.pid, "ns/mnt") ? undefined : `/proc/${tid}/root`;
    this.#open.push(new CodeFile(new Module(file, 0n, { directories: this.debugDirectories, root })));
    return this.#open.at(-1);
  }
}
