// The programs and libraries that sampled processes have mapped. Each is opened once, as soon as it is heard of, since
// a short process may be gone by the time that its samples are named.

import { fstatSync, writeSync } from "node:fs";
import iced = require("iced-x86");
import { ElfFile, tryOpen } from "../debuginfo/elf/elf-file.js";
import { withInstruction } from "../debuginfo/instructions.js";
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
import { unlessDamaged } from "./errors.js";
import { ruleFromCode } from "./rule-from-code.js";
import { type UnwindRule, UnwindRules } from "./unwind-rules.js";

/** Executable memory of a process. */
export interface CodeMapping extends Span {
  readonly offset: number;
  /** Zero where it is no file's. */
  readonly inode: bigint;
  readonly path: string;
}

const VDSO = "[vdso]";
/** The commonest first. */
const CALL_LENGTHS = [5, 2, 3, 4, 6, 7, 8];

export class CodeFile {
  readonly rules: UnwindRules;
  readonly #positions = new Map<number, SourcePosition[]>();
  readonly #rulesFromCode = new Map<number, UnwindRule | undefined>();
  readonly #followsCall = new Map<number, boolean>();

  /** The module has no bias. */
  constructor(readonly module: Module) {
    this.rules = new UnwindRules(module);
  }

  /** What to take from an address in that mapping, for the file's own. Undefined where it holds none of the code. */
  biasOf({ start, end, offset }: CodeMapping): number | undefined {
    const isMapped = (load: Span & { offset: number }): boolean =>
      load.offset < offset + end - start && offset < load.offset + load.end - load.start;
    const load = this.module.file.loads.find((it) => it.executable && isMapped(it));
    return load && start - offset - (load.start - load.offset);
  }

  /** For where `rules` has none. */
  ruleFromCode(address: number, isAfterCall: boolean): UnwindRule | undefined {
    return cached(this.#rulesFromCode, address, () =>
      unlessDamaged(() => ruleFromCode(this.module.file, address, isAfterCall)),
    );
  }

  followsCall(address: number): boolean {
    const { file } = this.module;
    const isCallOf = (length: number): boolean =>
      file.isCode(address - length) &&
      withInstruction(file, address - length, (it) => it.mnemonic === iced.Mnemonic.Call && it.length === length);
    return cached(this.#followsCall, address, () => unlessDamaged(() => CALL_LENGTHS.some(isCallOf)) ?? false);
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

  close(): void {
    this.rules.close();
    this.module.close();
  }

  #nameOfNameless(address: number): string {
    const { name, file, unwound } = this.module;
    if (this.rules.at(address)?.isSignal) return SIGNAL_FRAME.function!;
    if (unlessDamaged(() => file.isStub(address))) return `${name}@plt`;
    return `${name}+${hex(unlessDamaged(() => spanAt(unwound(), address))?.start ?? address)}`;
  }
}

/** Every 64-bit process has the same, so the host's own serves. */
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

/** For a file that has been deleted or replaced. */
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
    for (const file of this.#open.splice(0)) file.close();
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
