// The programs and libraries that sampled processes have mapped. Each is opened once, as soon as it is heard of, since
// a short process may be gone by the time that its samples are named.

import { closeSync, constants, fstatSync, openSync, writeSync } from "node:fs";
import { hex } from "../../model/address.js";
import type { SourcePosition } from "../../model/location.js";
import { cached, once } from "../../model/memo.js";
import { firstIndexWhere } from "../../model/search.js";
import { ElfFile } from "../../symbols/elf/elf-file.js";
import { ifReadable } from "../../symbols/errors.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { LiveMemory } from "../../symbols/process/live-memory.js";
import { foreignRootOf, ObjectFiles } from "../../symbols/process/object-files.js";
import { originOf, positionsIn } from "../../symbols/resolve/addresses.js";
import { byStart, type Span, spanAt } from "../../symbols/span.js";
import { unlessFailed } from "../../system/errno.js";
import { readMappings } from "../../system/maps.js";
import type { CodeMapping } from "../../system/perf/records.js";
import { liveThreadOf, readSetting, readStatus } from "../../system/proc.js";
import { readAt } from "../../trace/trace-file.js";
import { SIGNAL_FRAME } from "../../trace/values/stack.js";
import { createBufferFile } from "../../tracer/buffer/shared-buffer.js";
import { followsCall, frameSize } from "../../x86/index.js";
import { ruleFromCode, ruleFromTables, type UnwindRule } from "./unwind.js";

const VDSO = "[vdso]";

export class CodeFile {
  readonly #rules = new Map<number, UnwindRule | null>();
  readonly #positions = new Map<number, SourcePosition[]>();
  readonly #rulesFromCode = new Map<number, UnwindRule | undefined>();
  readonly #followsCall = new Map<number, boolean>();
  readonly #isPrivateToLibc = new Map<number, boolean>();
  readonly isGlibc = once(() => ifReadable(() => this.module.soname) === "libc.so.6");

  constructor(readonly module: ObjectFile) {}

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
    this.#rules.set(address, (rule = ifReadable(() => ruleFromTables(this.module, address)) ?? null));
    return rule;
  }

  /** For an address at which `ruleAt` has no rule. */
  ruleFromCode(address: number, isAfterCall: boolean): UnwindRule | undefined {
    return cached(this.#rulesFromCode, address, () =>
      ifReadable(() => ruleFromCode(this.module, address, isAfterCall)),
    );
  }

  followsCall(address: number): boolean {
    const read = (): boolean => ifReadable(() => followsCall(this.module.file, address)) ?? false;
    return cached(this.#followsCall, address, read);
  }

  /** How far the stack pointer is under the frame pointer. NaN where that cannot be told, as after `alloca`. */
  frameSizeAt(end: number): number {
    const { file, unwound } = this.module;
    return ifReadable(() => frameSize(file, { start: spanAt(unwound(), end)?.start ?? end, end })) ?? NaN;
  }

  /** Code without a name is called by where its function starts, so that the function's samples stay together. */
  positionsAt(address: number): SourcePosition[] {
    return cached(this.#positions, address, () => {
      const { module } = this;
      const found = ifReadable(() => positionsIn(module, address)) ?? [];
      return (found.length > 0 ? found : [{}]).map((position: SourcePosition) => ({
        ...position,
        function: position.function ?? this.#nameOfNameless(address),
        module: module.name,
        ...originOf(module, address),
      }));
    });
  }

  /**
   * From 2.41 on, glibc's blocking calls all wait in the functions that serve thread cancellation. Without its debug
   * file, those and its other private functions have no names.
   */
  isPrivateToLibc(address: number): boolean {
    return cached(this.#isPrivateToLibc, address, () => {
      const name = ifReadable(() => this.module.symbols().containing(address))?.name;
      return name === undefined || name.includes("syscall_cancel");
    });
  }

  #nameOfNameless(address: number): string {
    const { name, file, unwound } = this.module;
    if (this.ruleAt(address)?.isSignal) return SIGNAL_FRAME.function!;
    if (ifReadable(() => file.isStub(address))) return `${name}@plt`;
    return `${name}+${hex(ifReadable(() => spanAt(unwound(), address))?.start ?? address)}`;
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
  return ifReadable(() => new ElfFile(VDSO, descriptor));
}

function openByName(pid: number, { path, inode }: CodeMapping): ElfFile | undefined {
  for (const candidate of [`/proc/${pid}/root${path}`, path]) {
    const file = ifReadable(() => ElfFile.open(path, candidate));
    if (file && fstatSync(file.descriptor, { bigint: true }).ino === inode) return file;
    file?.close();
  }
  return undefined;
}

export class CodeFiles {
  readonly #files: ObjectFiles;
  readonly #byModule = new Map<ObjectFile, CodeFile>();

  constructor(debugDirectories: readonly string[]) {
    this.#files = new ObjectFiles(debugDirectories);
  }

  /** Undefined for anonymous memory, and for a file that cannot be had. */
  of(pid: number, mapping: CodeMapping): CodeFile | undefined {
    const { path, inode } = mapping;
    if (inode === 0n && path !== VDSO) return undefined;
    const tid = liveThreadOf(pid);
    const open = (): { file: ElfFile } | undefined => {
      const file = path === VDSO ? copyVdso() : openByName(tid, mapping);
      return file && { file };
    };
    const module = this.#files.get(`${inode} ${path}`, foreignRootOf(tid), open) ?? this.#throughProcess(tid, path);
    return module && cached(this.#byModule, module, () => new CodeFile(this.#files.keep(module.key)));
  }

  close(): void {
    this.#files.close();
  }

  /** For a file that has been deleted or replaced. */
  #throughProcess(pid: number, path: string): ObjectFile | undefined {
    const memory = new LiveMemory(pid);
    const loaded = ifReadable(() => this.#files.loadedIn(pid, memory));
    memory.close();
    return loaded?.find(({ module }) => module.path === path)?.module;
  }
}

// Symbols that come as text: the kernel's, and those of just-in-time compilers.

/** A just-in-time compiler names its code in /tmp/perf-PID.map, with a line of `START SIZE NAME` for each piece. */
const LINE = /^(?:0x)?([\da-f]+) +(?:0x)?([\da-f]+) +(.*?)\r?$/gim;
const MOST_BYTES = 256 << 20;
const NEWLINE = 0x0a;

export class JitSymbols {
  readonly #paths: readonly string[];
  readonly #owners: readonly number[];
  readonly #symbols: (Span & { readonly name: string })[] = [];
  #position = 0;

  constructor(pid: number) {
    const status = readStatus(pid);
    const own = `/tmp/perf-${status?.get("NSpid")?.split("\t").at(-1) ?? pid}.map`;
    // The path outside /proc serves once the process has gone.
    this.#paths = [`/proc/${pid}/root${own}`, `/tmp/perf-${pid}.map`];
    // Anyone can write to /tmp.
    this.#owners = [0, Number(status?.get("Uid")?.split("\t")[1] ?? process.getuid!())];
  }

  nameAt(address: number): string | undefined {
    this.#paths.some((path) => this.#readOn(path));
    return spanAt(this.#symbols, address)?.name;
  }

  /** False where there is no such file. */
  #readOn(path: string): boolean {
    const descriptor = unlessFailed(() =>
      openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW),
    );
    if (descriptor === undefined) return false;
    const status = fstatSync(descriptor);
    const unread = Math.min(status.size, MOST_BYTES) - this.#position;
    if (status.isFile() && this.#owners.includes(status.uid) && unread > 0) {
      const bytes = readAt(descriptor, this.#position, unread);
      this.#add(bytes.subarray(0, bytes.lastIndexOf(NEWLINE) + 1));
    }
    closeSync(descriptor);
    return true;
  }

  #add(lines: Buffer): void {
    this.#position += lines.length;
    for (const [, at = "", size = "", name = ""] of lines.toString().matchAll(LINE)) {
      const start = parseInt(at, 16);
      this.#symbols.push({ start, end: start + parseInt(size, 16), name });
    }
    // The sort is stable, so later code at the same address is the one that is found.
    this.#symbols.sort(byStart);
  }
}

const KERNEL = "[kernel]";
const ADDRESS_DIGITS = 16;
const LOWEST_KERNEL_ADDRESS = 1n << 63n;

/** Lines of `ADDRESS TYPE NAME`, in the order of their addresses. Where those are hidden, they read as zeros. */
const functionLines = once(() => (readSetting("/proc/kallsyms")?.match(/^f\w+ [tTwW] \S+/gm) ?? []).sort());

export function isKernelAddress(address: bigint): boolean {
  return address >= LOWEST_KERNEL_ADDRESS;
}

export function kernelPositionAt(address: bigint): SourcePosition {
  const [lines, digits] = [functionLines(), address.toString(16)];
  const line = lines[firstIndexWhere(lines, (it) => it.slice(0, ADDRESS_DIGITS) > digits) - 1];
  return { function: line?.split(" ")[2] ?? KERNEL, module: KERNEL };
}
