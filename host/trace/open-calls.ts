// Follows each thread into and out of the function that `--within` names.

import type { CallRules } from "../model/plan.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import { layOut, WORD } from "../model/record-layout.js";
import type { Rows } from "./unpack.js";

/**
 * The numbers of the tracepoints at the function's entry and return, which follow the user's own. The second has two
 * probes at each site: one that collects nothing, which fires where the call matches, and then one that always fires.
 */
export interface OpenCall {
  /** Its `call` metadata field. */
  readonly word: bigint;
  readonly caller: OpenCall | undefined;
  isOpen: boolean;
  isMatch: boolean;
  /** The role of the call's latest record. */
  role: Role;
}

export type Fate = "kept" | "dropped" | "undecided";

/** What a probe is to a call, in the order in which the probes fire. A tracepoint of the user's may be at the entry or the return too. */
type Role = "user-entry" | "entry" | "user-exit" | "match" | "exit";

export function fateOf(innermost: OpenCall): Fate {
  let fate: Fate = "dropped";
  for (let call: OpenCall | undefined = innermost; call; call = call.caller) {
    if (call.isMatch) return "kept";
    if (call.isOpen) fate = "undecided";
  }
  return fate;
}

/** Where in a probe's records its `call` metadata field is, and what that tells. */
interface Marker {
  readonly offset: number;
  /** Undefined for a probe of some other function. */
  readonly role: Role | undefined;
  readonly namesGoroutine: boolean;
}

/** What has a call stack of its own: a thread, or a goroutine. */
type Strand = number | string;

/** In Go the metadata field is the goroutine's address, shifted, less the depth. Its alignment leaves this many bits clear. */
const GO_DEPTH_BITS = 19n;

export class OpenCalls {
  /** By probe. */
  readonly #markers: (Marker | undefined)[] = [];
  readonly #innermost = new Map<Strand, OpenCall>();
  /** The goroutine that each thread was last seen to run. */
  readonly #goroutines = new Map<number, Strand>();

  constructor(readonly rules: CallRules) {}

  addProbes(probes: readonly ProbeDescription[]): void {
    const { entry, exit } = this.rules;
    const placeOf = ({ kind, address }: ProbeDescription): string => `${kind} ${address}`;
    const places = new Set(probes.filter(({ tracepoint }) => [entry, exit].includes(tracepoint)).map(placeOf));
    const roleOf = ({ tracepoint, kind, collection }: ProbeDescription): Role => {
      if (tracepoint === exit) return collection.collected.length > 0 ? "exit" : "match";
      return tracepoint === entry ? "entry" : kind === "return" ? "user-exit" : "user-entry";
    };
    for (const probe of probes) {
      const { fields, metadata, scope } = probe.collection;
      const offset = layOut(fields).offsets[metadata?.call ?? -1];
      const [role, namesGoroutine] = [places.has(placeOf(probe)) ? roleOf(probe) : undefined, scope.language === "go"];
      this.#markers.push(
        offset !== undefined && (role || namesGoroutine) ? { offset, role, namesGoroutine } : undefined,
      );
    }
  }

  /** Takes a thread's next record, and gives the call that it is to be kept with, if any. */
  place(thread: number, rows: Rows, row: number): OpenCall | undefined {
    const marker = this.#markers[rows.probe[row]!];
    if (!marker) return this.#innermost.get(this.#goroutines.get(thread) ?? thread);
    const { offset, role, namesGoroutine } = marker;
    const word = rows.bytes.readBigUInt64LE(rows.start[row]! * WORD + offset);
    if (namesGoroutine) this.#goroutines.set(thread, `${rows.pid[row]!} ${(word - 1n) >> GO_DEPTH_BITS}`);
    const strand = namesGoroutine ? this.#goroutines.get(thread)! : thread;
    if (!role) return this.#innermost.get(strand);
    return role === "user-entry" || role === "entry"
      ? this.#enter(strand, word, role)
      : this.#leave(strand, word, role);
  }

  abandonAll(): void {
    for (const strand of this.#innermost.keys()) this.#closeWhile(strand, () => true);
  }

  #enter(strand: Strand, word: bigint, role: Role): OpenCall | undefined {
    const innermost = this.#innermost.get(strand);
    if (innermost?.word === word && innermost.role === "user-entry") {
      innermost.role = role;
      // The user's own snapshot of the entry serves.
      return role === "entry" ? undefined : innermost;
    }
    // Calls that are no further up the stack were left by longjmp or an exception.
    const caller = this.#closeWhile(strand, (call) => call.word <= word);
    const call = { word, caller, isOpen: true, isMatch: !this.rules.hasCondition, role };
    this.#innermost.set(strand, call);
    return call;
  }

  #leave(strand: Strand, word: bigint, role: Role): OpenCall | undefined {
    const call = this.#closeWhile(strand, (inner) => inner.word < word);
    if (call?.word !== word) return role === "match" ? undefined : call;
    if (role === "match") return void (call.isMatch = true);
    const isRepeat = role === "exit" && call.role === "user-exit";
    call.role = role;
    if (role === "exit") this.#closeWhile(strand, (open) => open === call);
    return isRepeat ? undefined : call;
  }

  /** Gives the innermost call that stays open. */
  #closeWhile(strand: Strand, hasEnded: (call: OpenCall) => boolean): OpenCall | undefined {
    let call = this.#innermost.get(strand);
    for (; call && hasEnded(call); call = call.caller) call.isOpen = false;
    if (call) this.#innermost.set(strand, call);
    else this.#innermost.delete(strand);
    return call;
  }
}
