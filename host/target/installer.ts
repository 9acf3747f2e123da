// Puts a run into processes and takes it out again, and remembers what each has.

import { randomBytes } from "node:crypto";
import type { Program } from "../debuginfo/program.js";
import { MODULE, NATIVE, SETTINGS } from "../generated/layout.js";
import { advance, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../model/address.js";
import type { ProbeDescription } from "../model/frame.js";
import type { SourcePosition } from "../model/location.js";
import { WORD } from "../model/record-layout.js";
import { readCpuFlags } from "../system/proc.js";
import type { Surroundings } from "../x86/hit-frame.js";
import { type Blueprint, describeProbe } from "./blueprint.js";
import type { Installation, Part } from "./installation.js";
import { findLoaderState, keyOf } from "./libraries.js";
import { EntrySlots } from "./entry-slots.js";
import { loadPart } from "./load-code.js";
import type { Settings } from "./options.js";
import { Patcher } from "./patcher.js";
import type { Resident } from "./resident.js";
import type { Runtime } from "./runtime.js";
import type { SharedBuffer } from "./shared-buffer.js";
import { packStruct } from "./struct.js";

const ON_FULL = { drop: NATIVE.ON_FULL_DROP, wait: NATIVE.ON_FULL_WAIT, stop: NATIVE.ON_FULL_STOP };
const GUARD = { none: NATIVE.GUARD_NONE, faults: NATIVE.GUARD_FAULTS, traps: NATIVE.GUARD_TRAPS };

export class Installer {
  readonly #installations = new Map<bigint, Installation>();
  /** Processes that share a blueprint share its probes. */
  readonly #numbered = new WeakMap<Blueprint, { firstProbe: number; space: number }>();
  /** By space, newest first: the programs that can name the addresses in its stacks. */
  readonly #programs: Program[][] = [];
  readonly #slots = new EntrySlots();
  readonly #cpuFlags = readCpuFlags();
  #probeCount = 0;

  /** `onProbes` is called just before new probes can be hit. */
  constructor(
    readonly buffer: SharedBuffer,
    readonly settings: Settings,
    readonly onProbes: (probes: readonly ProbeDescription[]) => void,
  ) {}

  installedIn(runtime: Runtime): Installation | undefined {
    return this.#installations.get(runtime.token);
  }

  /** Into a process that has just been given the runtime. After a failure, `remove` takes out whatever went in. */
  async install(resident: Resident, blueprint: Blueprint): Promise<void> {
    const start = await resident.mapBuffer(this.buffer, this.settings.followForks);
    const buffer = { start, end: advance(start, this.buffer.layout.size) };
    const areas = [resident.runtime.range, await this.#writeSettings(resident, blueprint, start)];
    const space = this.#numbered.get(blueprint)?.space ?? this.#programs.push([]) - 1;
    const empty = { token: 0n, space, guard: blueprint.guard, buffer, parts: [], moduleKeys: new Set<string>(), areas };
    await this.update(resident, empty, blueprint);
  }

  /** Adds the blueprint's modules, and forgets those that its program no longer has. */
  async update(resident: Resident, before: Installation, blueprint: Blueprint): Promise<void> {
    const { space } = before;
    const surroundings = this.#surroundingsOf(resident.runtime, before.buffer.start);
    const known = this.#numbered.get(blueprint);
    const firstProbe = known?.firstProbe ?? this.#probeCount;
    const added: Part[] = [];
    for (const plan of blueprint.modules) {
      added.push(await loadPart(plan, { resident, blueprint, firstProbe, surroundings, slots: this.#slots }));
    }

    const moduleKeys = new Set(blueprint.program.modules.map(keyOf));
    const parts = [...added, ...before.parts.filter((part) => moduleKeys.has(part.moduleKey))];
    const areas = [...before.areas, ...added.flatMap(({ code, tables, callTables }) => [code, tables, ...callTables])];
    const after = { ...before, token: randomBytes(WORD).readBigUInt64LE() | 1n, moduleKeys, parts, areas };
    this.#installations.set(after.token, after);
    if (!known) {
      this.#numbered.set(blueprint, { firstProbe, space });
      this.#probeCount += blueprint.probes.length;
      this.#programs[space]!.unshift(blueprint.program);
      this.onProbes(blueprint.probes.map((probe) => describeProbe(probe, space)));
    }
    await new Patcher(resident, after).arm(added, before.token === 0n);
  }

  /** `hasBuffer` is false for a child that was not followed, where something else may be at the buffer's address. */
  async remove(resident: Resident, hasBuffer: boolean): Promise<void> {
    const installation = this.installedIn(resident.runtime);
    if (!installation) return;
    resident.runtime.closeGate();
    const isClear = await new Patcher(resident, installation).disarm();
    if (isClear) await resident.release([...installation.areas, ...(hasBuffer ? [installation.buffer] : [])]);
    else if (hasBuffer) await resident.release();
  }

  positionsAt(space: number, address: LiveAddress): SourcePosition[] {
    const program = this.#programs[space]?.find((candidate) => candidate.moduleAt(address));
    return program?.positionsAt(address) ?? [];
  }

  #surroundingsOf(runtime: Runtime, bufferAddress: LiveAddress): Surroundings {
    return {
      addressOf: (symbol) => runtime.addressOf(symbol),
      tidOffset: runtime.tidOffset,
      followsForks: this.settings.followForks,
      countersOf: (tracepoint) => advance(bufferAddress, this.buffer.countersOf(tracepoint)),
      stateVariable: (name) => advance(bufferAddress, this.buffer.state.offsetOf(name)),
      cpuFlags: this.#cpuFlags,
    };
  }

  /** Gives the area that it mapped for the table of modules. */
  async #writeSettings(
    resident: Resident,
    { program, guard }: Blueprint,
    buffer: LiveAddress,
  ): Promise<Range<LiveAddress>> {
    const { layout } = this.buffer;
    const table = program.modules.map(({ range, unwindIndex = 0n }) =>
      packStruct(MODULE, { ...range, unwind_index: unwindIndex }),
    );
    const size = roundUp(table.length * MODULE.size, PAGE_SIZE);
    const start = await resident.map("data", size);
    resident.runtime.tracee.memory.write(start, Buffer.concat(table));
    const settings = packStruct(SETTINGS, {
      control: buffer,
      writers: advance(buffer, layout.writers),
      ring: advance(buffer, layout.ring),
      blocks: advance(buffer, layout.blocks),
      ring_mask: layout.ringLength - 1,
      block_size: layout.blockSize,
      block_count: layout.blockCount,
      buffer_size: BigInt(layout.size),
      on_full: ON_FULL[this.settings.onFull],
      guard_level: GUARD[guard],
      follows_forks: Number(this.settings.followForks),
      trusts_seccomp: Number(this.settings.force),
      loader_state: findLoaderState(program) ?? 0n,
      modules: start,
      module_count: BigInt(table.length),
    });
    resident.runtime.write("settings", settings);
    return { start, end: advance(start, size) };
  }
}
