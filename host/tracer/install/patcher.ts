// Asks the guardian to place and swap patches. It holds the threads meanwhile, and moves any that stands where the code
// changes: see native/guardian/change.c.

import { CODE_CHANGE, NATIVE, PART, POKE, SETTINGS } from "../../generated/layout.js";
import { advance, contains, liveAddress, type LiveAddress } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { whileHolding } from "../../process/ptrace/thread.js";
import { packArray, packStruct, packWord } from "../../system/struct.js";
import { errors } from "../errors.js";
import type { Installation, Part } from "./installation.js";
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
  readonly undone?: readonly Part[];
  readonly placed?: readonly Part[];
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

/**
 * A thread may be in a trampoline when its patch is replaced. It finishes there, so that its hits are neither lost nor
 * doubled; but where it would come out, another patch may lie by then.
 */
function aimExits(retired: readonly Part[], parts: readonly Part[]): Poke[] {
  const moves = new Map(parts.flatMap(({ movesIn }) => [...movesIn]));
  return retired.flatMap(({ exits, aimedExits }) =>
    exits.flatMap(({ end, to }) => {
      if (!moves.has(to) && !aimedExits.has(end)) return [];
      const displacement = (moves.get(to) ?? to) - end;
      if (BigInt.asIntN(8 * DISPLACEMENT_SIZE, displacement) !== displacement)
        throw errors.noRoomNear("the old patches");
      aimedExits.add(end);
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

  /** Places the first parts. After a failure, the runtime's `disarm` puts all back. */
  async arm(buffer: number): Promise<void> {
    const { parts } = this.installation;
    await this.#change({ placed: parts, pokes: this.#listing(this.installation), guardBefore: "none", buffer }, parts);
  }

  /** Places the parts of libraries that have been loaded. `isUnreached` says that none of their code has run. */
  async add(added: readonly Part[], isUnreached: boolean): Promise<void> {
    const pokes = this.#listing(this.installation);
    if (added.length > 0) await this.#change({ placed: added, pokes, isUnreached });
    else this.#store(pokes);
  }

  /**
   * Puts these patches in place of those `before`, and gives the retired parts that no thread is in, which are no longer
   * listed. After a failure those `before` are in place.
   */
  async swap(before: Installation, mustStay: (part: Part) => boolean): Promise<Part[]> {
    const after = this.installation;
    const pokes = [
      ...after.retired.map(({ tables }) => poke(advance(tables.start, PART.is_retired), 1n)),
      ...this.#listing(after),
      ...aimExits(after.retired, after.parts),
      poke(
        advance(this.runtime.addressOf("settings"), SETTINGS.guard_level),
        BigInt(GUARD[after.guard]),
        Uint32Array.BYTES_PER_ELEMENT,
      ),
    ];
    const pcs = await this.#change(
      { undone: before.parts, placed: after.parts, pokes, guardBefore: before.guard },
      after.parts,
    );
    // A thread in the runtime may return to any.
    if (pcs.some((pc) => contains(this.runtime.range, pc))) return [];
    const isOccupied = ({ code }: Part): boolean => pcs.some((pc) => contains(code, pc));
    const vacant = after.retired.filter((part) => !isOccupied(part) && !mustStay(part));
    this.#store(this.#listing({ ...after, retired: after.retired.filter((part) => !vacant.includes(part)) }));
    return vacant;
  }

  /** Undoes the patches at these addresses for good. Their trampolines stay, so no thread has to move. */
  async withdraw(patches: ReadonlySet<LiveAddress>): Promise<void> {
    const { parts } = this.installation;
    for (const part of parts) markWithdrawn(this.runtime.tracee.memory, part, patches);
    await this.#change({ undone: parts, onlyWithdrawn: true });
  }

  /** From the end, so that a thread that is half way along the list still finds its way. */
  #listing({ parts, retired, token }: Installation): Poke[] {
    const listed = [...parts, ...retired].map(({ tables }) => tables.start);
    const settings = this.runtime.addressOf("settings");
    const links = [advance(settings, SETTINGS.parts), ...listed.map((part) => advance(part, PART.next))];
    return [
      ...links.map((link, index) => poke(link, listed[index] ?? 0n)).reverse(),
      poke(advance(settings, SETTINGS.token), token),
    ];
  }

  #store(pokes: readonly Poke[]): void {
    for (const { address, value } of pokes) this.runtime.tracee.memory.write(address, packWord(value));
  }

  /** Gives the threads' program counters. `watching` are the parts whose watches are to be set. */
  async #change(change: Change, watching?: readonly Part[]): Promise<LiveAddress[]> {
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
    return runtime.agent && placed.length > 0 && !change.isUnreached
      ? runtime.agent.whileServing(askAndWatch)
      : askAndWatch();
  }
}
