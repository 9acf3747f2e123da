// The native runtime, as it is mapped in one process.

import { readFileSync } from "node:fs";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { CONTROL, GATE, GUARDIAN, NATIVE, RUNTIME_ADDRESSES, SETTINGS } from "../../generated/layout.js";
import { RUNTIME_SYMBOLS } from "../../generated/runtime-symbols.js";
import { advance, contains, liveAddress, type LiveAddress, type Range } from "../../model/address.js";
import { once } from "../../model/memo.js";
import type { RuntimeSymbol } from "../../model/plan.js";
import { WORD } from "../../model/record-layout.js";
import type { Order, Reply } from "../../process/ptrace/guardian.js";
import { RaisedLimits } from "../../process/resource-limits.js";
import type { Tracee } from "../../process/tracee.js";
import { BUILT_FILES } from "../../system/built-files.js";
import { describeErrno } from "../../system/errno.js";
import { PROT } from "../../system/libc.js";
import { mappingAt } from "../../system/maps.js";
import { innerIdOf } from "../../system/proc.js";
import { packStruct, packWord } from "../../system/struct.js";
import { BUFFER_PATH } from "../buffer/shared-buffer.js";
import { errors } from "../errors.js";
import { type InProcessAgent, removalBesideBootstrap, unmapFridaLoader } from "./bootstrap-thread.js";

const image = once(() => readFileSync(BUILT_FILES.runtime));

const MUTEX_OWNER_MASK = 0x3fffffff;
const MAPPING = "map memory for tracing";
/** A thread on a starved machine may take this long to finish its hit. */
const VACATING_MS = 3000;

/** One of the guardian's `REMOVAL_` values. */
export type Removal = number;

export interface RuntimeOptions {
  /** The number that tells the run from others. */
  readonly run: bigint;
  /** A `struct denied_calls`. */
  readonly deniedCalls: Buffer;
  /** Every thread's fs base is a C library's description of it. */
  readonly hasThreadBlocks: boolean;
  /** Where in that the library is known to keep the thread's id. */
  readonly tidOffset: number | undefined;
}

export class Runtime {
  /** Whether the last `disarm` had to leave the signal guard in, for a thread that was still in the run's code. */
  keepsGuard = false;
  readonly range: Range<LiveAddress>;
  /** While it is in, it places the patches. */
  agent: InProcessAgent | undefined;
  readonly #addresses: Buffer;

  constructor(
    readonly tracee: Tracee,
    start: LiveAddress,
  ) {
    this.range = { start, end: advance(start, RUNTIME_SYMBOLS.runtime_end) };
    const names = Object.keys(RUNTIME_ADDRESSES).filter((name) => name !== "size") as RuntimeSymbol[];
    this.#addresses = packStruct(RUNTIME_ADDRESSES, Object.fromEntries(names.map((it) => [it, this.addressOf(it)])));
  }

  /** This is the first change to the process. On failure, nothing is left in it. */
  static load(tracee: Tracee, { run, deniedCalls, hasThreadBlocks, tidOffset = 0 }: RuntimeOptions): Runtime {
    const { runtime_end: size, runtime_data: codeSize, settings } = RUNTIME_SYMBOLS;
    const limits = new RaisedLimits(tracee.pid);
    let runtime: Runtime | undefined;
    try {
      limits.raiseBy(size);
      const order = { purpose: MAPPING, arguments: [codeSize, size, settings + SETTINGS.run, run], payload: image() };
      runtime = new Runtime(tracee, liveAddress(tracee.ask("LOAD_RUNTIME", order).result));
      runtime.write("raised_limits", limits.bytes);
      runtime.write("denied_calls", deniedCalls);
      runtime.call("prepare for tracing", "prepare_runtime", Number(hasThreadBlocks), tidOffset);
      return runtime;
    } catch (error) {
      if (tracee.isAlive) runtime?.unload(GUARDIAN.REMOVAL_WHOLE);
      if (tracee.isAlive) limits.restore();
      throw error;
    }
  }

  /** A child has its parent's, and a run that was killed may have left one. */
  static findIn(tracee: Tracee): Runtime[] {
    const { runtime_data: codeSize } = RUNTIME_SYMBOLS;
    // Trampolines may lie just below, in what has become the same mapping.
    return tracee
      .mappings()
      .filter(
        ({ executable, writable, inode, start, end }) => executable && !writable && !inode && end - start >= codeSize,
      )
      .map(({ end }) => advance(end, -codeSize))
      .filter((start) => tracee.memory.read(start, image().length).equals(image()))
      .map((start) => new Runtime(tracee, start))
      .filter((runtime) => runtime.run !== 0n);
  }

  /** Zero where there is nothing to take out. */
  get run(): bigint {
    return this.#setting("run");
  }

  /** Names what is installed. Zero before the patches are placed. */
  get token(): bigint {
    return this.#setting("token");
  }

  /** Whether the shared buffer was mapped into this very process, and not one that it was forked from. */
  get hasBuffer(): boolean {
    return this.read("gate", GATE.size).readUInt32LE(GATE.has_own_buffer) !== 0;
  }

  /** Whether it has a shared buffer, and the host at the other end of that is alive. */
  get hasLiveHost(): boolean {
    const control = liveAddress(this.#setting("control"));
    if (mappingAt(this.tracee.mappings(), control)?.path !== BUFFER_PATH) return false;
    const owner = this.tracee.memory.read(advance(control, CONTROL.host_mutex), WORD);
    return owner.length === WORD && (owner.readUInt32LE() & MUTEX_OWNER_MASK) !== 0;
  }

  /** The process is a vfork child, which has its parent's memory and is about to exec. */
  get isParents(): boolean {
    const owner = this.read("gate", GATE.size).readInt32LE(GATE.pid);
    return owner !== 0 && owner !== innerIdOf(this.tracee.pid);
  }

  get tidOffset(): number {
    return this.read("tid_offset", Uint32Array.BYTES_PER_ELEMENT).readUInt32LE();
  }

  addressOf(symbol: RuntimeSymbol): LiveAddress {
    return advance(this.range.start, RUNTIME_SYMBOLS[symbol]);
  }

  read(symbol: RuntimeSymbol, size: number, offset = 0): Buffer {
    const bytes = this.tracee.memory.read(advance(this.addressOf(symbol), offset), size);
    if (bytes.length < size) throw errors.ended(this.tracee.pid);
    return bytes;
  }

  write(symbol: RuntimeSymbol, bytes: Uint8Array, offset = 0): void {
    this.tracee.memory.write(advance(this.addressOf(symbol), offset), bytes);
  }

  ask(operation: Parameters<Tracee["ask"]>[0], order: Order = {}): Reply {
    return this.tracee.ask(operation, { runtime: this.#addresses, ...order });
  }

  call(purpose: string, routine: RuntimeSymbol, ...parameters: (bigint | number)[]): LiveAddress {
    return this.tracee.call({ purpose, target: this.addressOf(routine), parameters, runtime: this.#addresses });
  }

  /** At the first of `places` that is free, or anywhere if there are none. */
  map(use: "code" | "data", size: number, places: readonly bigint[] = [0n]): Range<LiveAddress> {
    const used = Number(this.read("table_room_used", WORD).readBigUInt64LE());
    if (use === "data" && used + size <= NATIVE.TABLE_ROOM_SIZE) {
      this.write("table_room_used", packWord(BigInt(used + size)));
      const start = advance(this.addressOf("table_room"), used);
      return { start, end: advance(start, size) };
    }
    const protection = PROT.READ | (use === "code" ? PROT.EXEC : PROT.WRITE);
    let result = 0n;
    this.#makeRoomFor(size);
    for (const place of places) {
      const parameters = [this.addressOf("map_area"), place, size, protection];
      ({ result } = this.ask("CALL_FUNCTION", { purpose: MAPPING, arguments: parameters }));
      if (result !== -BigInt(constants.errno.EEXIST)) break;
    }
    if (result < 0n) throw errors.callFailed(MAPPING, describeErrno(Number(result)));
    return { start: liveAddress(result), end: advance(liveAddress(result), size) };
  }

  unmap({ start }: Range<LiveAddress>): void {
    if (!contains(this.range, start)) this.call("unmap memory", "unmap_area", start);
  }

  /** Gives the address at which the shared buffer will be mapped, as the first patches are placed. */
  reserveBuffer(size: number): LiveAddress {
    this.#makeRoomFor(size);
    return this.call(MAPPING, "reserve_buffer", size);
  }

  /** Undoes every patch, and takes the signal guard out. The run's memory is still mapped afterwards. */
  disarm(): Removal {
    if (this.run === 0n) return GUARDIAN.REMOVAL_OCCUPIED;
    const removal = Number(this.ask("REMOVE_RUN", { purpose: "have its code restored" }).result);
    this.keepsGuard = removal === GUARDIAN.REMOVAL_OCCUPIED;
    return removalBesideBootstrap(this, removal);
  }

  /** After `disarm`, which gives the `removal`. Waits a while for threads that were still in the run's code. */
  async unloadWhenVacant(removal: Removal, patienceMs = VACATING_MS): Promise<void> {
    const deadline = performance.now() + patienceMs;
    const isOccupied = (): boolean => removal === GUARDIAN.REMOVAL_OCCUPIED && this.run !== 0n;
    for (let wait = 1; isOccupied() && performance.now() < deadline; wait *= 2) {
      await sleep(wait);
      removal = this.disarm();
    }
    this.unload(removal);
  }

  /** After `disarm`, which gives the `removal`. Where a thread is still in the run's code, only the buffer's pages go. */
  unload(removal: Removal): void {
    if (this.run === 0n) return;
    const limits = new RaisedLimits(this.tracee.pid, this.read("raised_limits", RaisedLimits.SIZE));
    if (removal !== GUARDIAN.REMOVAL_OCCUPIED) unmapFridaLoader(this);
    this.ask("UNLOAD_RUNTIME", { purpose: "unmap memory", arguments: [removal] });
    if (removal !== GUARDIAN.REMOVAL_OCCUPIED) limits.restore();
  }

  #setting(name: "run" | "token" | "control"): bigint {
    return this.read("settings", WORD, SETTINGS[name]).readBigUInt64LE();
  }

  #makeRoomFor(size: number): void {
    const limits = new RaisedLimits(this.tracee.pid, this.read("raised_limits", RaisedLimits.SIZE));
    limits.raiseBy(size);
    this.write("raised_limits", limits.bytes);
  }
}
