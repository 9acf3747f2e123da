// Asks the guardian to place and swap patches. It holds the threads meanwhile, and moves any that stands where the code
// changes: see native/guardian/change.c.

import { CODE_CHANGE, NATIVE, PATCH_SET, POKE, SETTINGS } from "../../generated/layout.js";
import { advance, contains, liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { whileHolding } from "../../process/ptrace/thread.js";
import { packArray, packStruct, packWord } from "../../system/struct.js";
import { errors } from "../errors.js";
import type { Installation, PatchSet } from "./installation.js";
import { markWithdrawn } from "./patch-tables.js";
import type { Runtime } from "./runtime.js";
import type { Watchpoints } from "./watchpoints.js";

export const GUARD = { none: NATIVE.GUARD_NONE, faults: NATIVE.GUARD_FAULTS, traps: NATIVE.GUARD_TRAPS };

const DISPLACEMENT_SIZE = 4;

/** A store into the process's memory, made while no patch is in place. */
interface Poke {
  readonly address: LiveAddress;
  readonly value: bigint;
  readonly length: bigint;
}

interface Change {
  readonly undone?: readonly PatchSet[];
  readonly placed?: readonly PatchSet[];
  readonly pokes?: readonly Poke[];
  readonly onlyWithdrawn?: boolean;
  readonly guardBefore?: Installation["guard"];
  /** The descriptor of the shared buffer, where the process does not have that yet. */
  readonly buffer?: number | undefined;
  /** Only the tracee's held thread need stand still. */
  readonly isUnreached?: boolean | undefined;
}

const poke = (address: LiveAddress, value: bigint, size: number = WORD): Poke => ({
  address,
  value: BigInt.asUintN(8 * size, value),
  length: BigInt(size),
});

/** Where a thread goes on that would have come to an address which the set's patches cover. */
function movesInto({ routes, code }: PatchSet, kind: number): (readonly [from: LiveAddress, to: LiveAddress])[] {
  if (!routes) return [];
  const { offsets, addresses, kinds } = routes.points;
  return [...kinds.keys()]
    .filter((index) => kinds[index] === kind)
    .map((index) => [liveAddress(routes.bias + BigInt(addresses[index]!)), advance(code.start, offsets[index]!)]);
}

function exitsOf({ routes, code }: PatchSet): { end: LiveAddress; to: LiveAddress; isAfterHold: boolean }[] {
  if (!routes) return [];
  const { ends, targets, afterHolds } = routes.exits;
  return Array.from(ends, (end, index) => ({
    end: advance(code.start, end),
    to: liveAddress(routes.bias + BigInt(targets[index]!)),
    isAfterHold: afterHolds.includes(index),
  }));
}

/**
 * A thread may be in a trampoline when its patch is replaced. It finishes there, so that its hits are neither lost nor
 * doubled; but where it would come out, another patch may lie by then. A held thread comes out after one instruction,
 * before any hook of the next, even one that stays in place.
 */
function aimExits(retired: readonly PatchSet[], sets: readonly PatchSet[]): Poke[] {
  const moves = new Map(sets.flatMap((set) => movesInto(set, NATIVE.POINT_INSIDE)));
  const hooksInPlace = new Map(sets.flatMap((set) => movesInto(set, NATIVE.POINT_FOLLOWING)));
  return retired.flatMap((set) =>
    exitsOf(set).flatMap(({ end, to, isAfterHold }) => {
      if (!isAfterHold && !moves.has(to) && !set.aimedExits.has(end)) return [];
      const displacement = (moves.get(to) ?? (isAfterHold ? hooksInPlace.get(to) : undefined) ?? to) - end;
      if (BigInt.asIntN(8 * DISPLACEMENT_SIZE, displacement) !== displacement)
        throw errors.noRoomNear("the old patches");
      set.aimedExits.add(end);
      return poke(advance(end, -DISPLACEMENT_SIZE), displacement, DISPLACEMENT_SIZE);
    }),
  );
}

export class Patcher {
  constructor(
    readonly runtime: Runtime,
    readonly installation: Installation,
    readonly watchpoints: Watchpoints,
  ) {}

  /** Places the first patch sets. After a failure, the runtime's `disarm` puts all back. */
  async arm(buffer: number): Promise<void> {
    const { sets } = this.installation;
    await this.#change({ placed: sets, pokes: this.#listing(this.installation), guardBefore: "none", buffer }, sets);
  }

  /** Places the parts of libraries that have been loaded. `isUnreached` says that none of their code has run. */
  async add(added: readonly PatchSet[], isUnreached: boolean): Promise<void> {
    const pokes = this.#listing(this.installation);
    if (added.length > 0) await this.#change({ placed: added, pokes, isUnreached });
    else this.#store(pokes);
  }

  /**
   * Puts these patches in place of those `before`, and gives the retired patch sets that no thread is in, which are no longer
   * listed. After a failure those `before` are in place.
   */
  async swap(before: Installation, mustStay: (set: PatchSet) => boolean): Promise<PatchSet[]> {
    const after = this.installation;
    const pokes = [
      ...after.retired.map(({ tables }) => poke(advance(tables.start, PATCH_SET.is_retired), 1n)),
      ...this.#listing(after),
      ...aimExits(after.retired, after.sets),
      poke(
        advance(this.runtime.addressOf("settings"), SETTINGS.guard_level),
        BigInt(GUARD[after.guard]),
        Uint32Array.BYTES_PER_ELEMENT,
      ),
    ];
    const pcs = await this.#change(
      { undone: before.sets, placed: after.sets, pokes, guardBefore: before.guard },
      after.sets,
    );
    // A thread in the runtime may return to any.
    if (pcs.some((pc) => contains(this.runtime.range, pc))) return [];
    const isOccupied = ({ code }: PatchSet): boolean => pcs.some((pc) => contains(code, pc));
    const vacant = after.retired.filter((set) => !isOccupied(set) && !mustStay(set));
    this.#store(this.#listing({ ...after, retired: after.retired.filter((set) => !vacant.includes(set)) }));
    return vacant;
  }

  /** Undoes the patches at these addresses for good. Their trampolines stay, so no thread has to move. */
  async withdraw(patches: ReadonlySet<LiveAddress>): Promise<void> {
    const { sets } = this.installation;
    for (const set of sets) markWithdrawn(this.runtime.tracee.memory, set, patches);
    await this.#change({ undone: sets, onlyWithdrawn: true });
  }

  /** From the end, so that a thread that is half way along the list still finds its way. */
  #listing({ sets, retired, token }: Installation): Poke[] {
    const listed = [...sets, ...retired].map(({ tables }) => tables.start);
    const settings = this.runtime.addressOf("settings");
    const links = [advance(settings, SETTINGS.patch_sets), ...listed.map((set) => advance(set, PATCH_SET.next))];
    return [
      ...links.map((link, index) => poke(link, listed[index] ?? 0n)).reverse(),
      poke(advance(settings, SETTINGS.token), token),
    ];
  }

  #store(pokes: readonly Poke[]): void {
    for (const { address, value } of pokes) this.runtime.tracee.memory.write(address, packWord(value));
  }

  /** Gives the threads' program counters. `watching` are the patch sets whose watches are to be set. */
  async #change(change: Change, watching?: readonly PatchSet[]): Promise<LiveAddress[]> {
    const { runtime, installation, watchpoints } = this;
    const { undone = [], placed = [], pokes = [], guardBefore = installation.guard } = change;
    const ask = (agentTid = 0): LiveAddress[] => {
      const header = packStruct(CODE_CHANGE, {
        undone_count: undone.length,
        placed_count: placed.length,
        poke_count: pokes.length,
        only_withdrawn: Number(change.onlyWithdrawn ?? false),
        guard_before: GUARD[guardBefore],
        guard_after: GUARD[installation.guard],
        holds_all: Number(!change.isUnreached),
        agent_tid: agentTid,
        buffer: change.buffer ?? 0,
      });
      const addresses = [...undone, ...placed].map(({ tables }) => packWord(tables.start));
      const payload = Buffer.concat([header, ...addresses, packArray(POKE, pokes, (it) => it)]);
      const { buffer, byteOffset, length } = runtime.ask("CHANGE_CODE", {
        purpose: "have its code changed",
        payload,
      }).payload;
      return Array.from(new BigUint64Array(buffer.slice(byteOffset, byteOffset + length)), liveAddress);
    };
    const askAndWatch = (agentTid?: number): LiveAddress[] => {
      if (!watching || !watchpoints.areAffectedBy(watching)) return ask(agentTid);
      return whileHolding(
        runtime.tracee.pid,
        (threads) => watchpoints.set(runtime, threads, watching, () => ask(agentTid)),
        agentTid,
      );
    };
    return runtime.agent && !runtime.agent.isBusy && placed.length > 0 && !change.isUnreached
      ? runtime.agent.whileServing(askAndWatch)
      : askAndWatch();
  }
}
