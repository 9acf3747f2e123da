// The programs and libraries that sampled processes have mapped. Each is opened once, as soon as it is heard of, since
// a short process may be gone by the time that its samples are named.

import { fstatSync, writeSync } from "node:fs";
import { hex } from "../../model/address.js";
import type { SourcePosition } from "../../model/location.js";
import { cached } from "../../model/memo.js";
import { ElfFile } from "../../symbols/elf/elf-file.js";
import { ifReadable } from "../../symbols/errors.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { LiveMemory } from "../../symbols/process/live-memory.js";
import { foreignRootOf, ObjectFiles } from "../../symbols/process/object-files.js";
import { positionsIn } from "../../symbols/resolve/addresses.js";
import { type Span, spanAt } from "../../symbols/span.js";
import { readMappings } from "../../system/maps.js";
import type { CodeMapping } from "../../system/perf/records.js";
import { liveThreadOf } from "../../system/proc.js";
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
      }));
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
