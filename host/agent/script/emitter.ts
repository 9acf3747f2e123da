// Puts what a script emits into the trace, under a tracepoint of its own.

import { basename } from "node:path";
import { liveAddress } from "../../model/address.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import type { StructType } from "../../model/type.js";
import type { UnpackedRecord } from "../../trace/pack.js";
import type { ScriptHost } from "../../tracer/agent-script.js";
import { collectionOf, Emitted, TooLarge } from "./emitted.js";
import type { Origin } from "./protocol.js";

const MOST_SHAPES = 10_000;
/** In characters of JSON, while the trace's reader is behind. */
const MOST_WAITING = 64 << 20;

const WHY_LOST = {
  large: "values that the script emitted were lost, being over 256K or 32 levels deep",
  shapes: `values that the script emitted were lost, having over ${MOST_SHAPES} different sets of keys; use arrays of pairs`,
};

export class Emitter {
  #waiting: { readonly values: string; readonly origin: Origin | undefined }[] = [];
  #waitingSize = 0;
  #dropped = 0;
  /** By site and shape. */
  readonly #probes = new Map<string, { readonly number: number; readonly type: StructType }>();

  constructor(private readonly path: string) {}

  add(values: string, origin: Origin | undefined): void {
    if (this.#waitingSize > MOST_WAITING) return void this.#dropped++;
    this.#waiting.push({ values, origin });
    this.#waitingSize += values.length;
  }

  /** Not during a change of the run, since it may number new probes. */
  flush(host: ScriptHost, tracepoint: number): void {
    const records: Omit<UnpackedRecord, "time">[] = [];
    for (const { values, origin } of this.#waiting) {
      try {
        const emitted = new Emitted(values);
        const probe = this.#probeFor(emitted, origin && host.hits.catalogue.probes[origin.probe], host, tracepoint);
        const { pid, tid } = origin ?? { pid: host.pid, tid: host.pid };
        if (probe) records.push({ probe: probe.number, pid, tid, body: emitted.body(probe.type) });
        else host.warn(WHY_LOST.shapes);
      } catch (error) {
        if (!(error instanceof TooLarge)) throw error;
        host.warn(WHY_LOST.large);
      }
    }
    host.hits.count(tracepoint, "lost", this.#dropped + this.#waiting.length - records.length);
    [this.#waiting, this.#waitingSize, this.#dropped] = [[], 0, 0];
    if (records.length > 0) host.addRecords(records);
  }

  #probeFor(
    emitted: Emitted,
    site: ProbeDescription | undefined,
    host: ScriptHost,
    tracepoint: number,
  ): { number: number; type: StructType } | undefined {
    const { address = liveAddress(0), module = basename(this.path), position = { function: module } } = site ?? {};
    const key = `${address} ${position.function} ${position.line} ${emitted.key}`;
    if (this.#probes.has(key) || this.#probes.size === MOST_SHAPES) return this.#probes.get(key);
    const { type } = emitted;
    const { method = "jump", reason = "emitted outside a callback" } = site ?? {};
    const collection = collectionOf(type, address);
    const probe = { tracepoint, address, kind: "line", module, position, method, reason, collection } as const;
    this.#probes.set(key, { number: host.addProbes((space) => [{ ...probe, space }]), type });
    return this.#probes.get(key);
  }
}
