// Follows each thread into and out of the function that `--within` names.

import type { ProbeDescription } from "../model/frame.js";
import { layOut } from "../model/record-layout.js";
import type { SnapshotDecoder } from "./snapshot-decoder.js";

/**
 * The numbers of the tracepoints at the function's entry and return, which follow the user's own. The second fires only
 * where a call matches; but it also has probes that collect nothing, and those fire last, at every return.
 */
export interface CallRules {
  readonly entry: number;
  readonly exit: number;
  readonly hasCondition: boolean;
}

export interface OpenCall {
  /** Its `call` landmark. */
  readonly word: bigint;
  readonly caller: OpenCall | undefined;
  isOpen: boolean;
  isMatch: boolean;
  /** The last that it has been seen in. */
  role: Role;
}

export type Fate = "kept" | "dropped" | "undecided";

/** In the order in which they come. A tracepoint of the user's may be at the entry or the return too. */
type Role = "user-entry" | "entry" | "user-exit" | "match" | "exit";

export function fateOf(innermost: OpenCall): Fate {
  let fate: Fate = "dropped";
  for (let call: OpenCall | undefined = innermost; call; call = call.caller) {
    if (call.isMatch) return "kept";
    if (call.isOpen) fate = "undecided";
  }
  return fate;
}

export class OpenCalls {
  /** By probe: what it is to the function, and where in its records the call's word is. */
  readonly #roles: ({ readonly role: Role; readonly offset: number } | undefined)[] = [];
  readonly #innermost = new Map<number, OpenCall>();

  constructor(readonly rules: CallRules) {}

  addProbes(probes: readonly ProbeDescription[]): void {
    const { entry, exit } = this.rules;
    const placeOf = ({ kind, address }: ProbeDescription): string => `${kind} ${address}`;
    const places = new Set(probes.filter(({ tracepoint }) => [entry, exit].includes(tracepoint)).map(placeOf));
    const roleOf = ({ tracepoint, kind, collection }: ProbeDescription): Role => {
      if (tracepoint === exit) return collection.collected.length > 0 ? "match" : "exit";
      return tracepoint === entry ? "entry" : kind === "return" ? "user-exit" : "user-entry";
    };
    for (const probe of probes) {
      const { fields, landmarks } = probe.collection;
      const offset = places.has(placeOf(probe)) ? layOut(fields).offsets[landmarks?.call ?? -1] : undefined;
      this.#roles.push(offset === undefined ? undefined : { role: roleOf(probe), offset });
    }
  }

  /** Takes a thread's next record, and gives the call that it is to be kept with, if any. */
  place(thread: number, record: SnapshotDecoder): OpenCall | undefined {
    const innermost = this.#innermost.get(thread);
    const { role, offset = 0 } = this.#roles[record.probe] ?? {};
    if (!role) return innermost;
    const word = record.body().readBigUInt64LE(offset);
    return role === "user-entry" || role === "entry"
      ? this.#enter(thread, word, role)
      : this.#leave(thread, word, role);
  }

  abandonAll(): void {
    for (const thread of this.#innermost.keys()) this.#closeWhile(thread, () => true);
  }

  #enter(thread: number, word: bigint, role: Role): OpenCall | undefined {
    const innermost = this.#innermost.get(thread);
    if (innermost?.word === word && innermost.role === "user-entry") {
      innermost.role = role;
      // The user's own snapshot of the entry serves.
      return role === "entry" ? undefined : innermost;
    }
    // Calls that are no further up the stack were left by longjmp or an exception.
    const caller = this.#closeWhile(thread, (call) => call.word <= word);
    const call = { word, caller, isOpen: true, isMatch: !this.rules.hasCondition, role };
    this.#innermost.set(thread, call);
    return call;
  }

  #leave(thread: number, word: bigint, role: Role): OpenCall | undefined {
    const call = this.#closeWhile(thread, (inner) => inner.word < word);
    if (call?.word !== word) return role === "exit" ? undefined : call;
    const isRepeat = role === "match" && call.role === "user-exit";
    call.role = role;
    call.isMatch ||= role === "match";
    if (role === "exit") this.#closeWhile(thread, (open) => open === call);
    return role === "exit" || isRepeat ? undefined : call;
  }

  /** Gives the innermost call that stays open. */
  #closeWhile(thread: number, hasEnded: (call: OpenCall) => boolean): OpenCall | undefined {
    let call = this.#innermost.get(thread);
    for (; call && hasEnded(call); call = call.caller) call.isOpen = false;
    if (call) this.#innermost.set(thread, call);
    else this.#innermost.delete(thread);
    return call;
  }
}
