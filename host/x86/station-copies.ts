// Most stations of a glob differ from many others in nothing but their probes' numbers, so their code is copied.

import { liveAddress } from "../model/address.js";
import type { Term } from "../model/term.js";
import { Assembler, type Fragment } from "./assembler.js";
import type { Surroundings } from "./hit-frame.js";
import type { ProbeAtSite } from "./hit.js";
import { NO_SITE } from "./open-calls.js";
import { emitStation, emptyStation, type Station } from "./station.js";

/** To find out whether a station can be copied costs as much as to assemble this many. */
const TRIAL_COST = 2;
const NUMBER_SIZE = Int32Array.BYTES_PER_ELEMENT;
const MOST_HITS = 64;

/** Made-up particulars of a site, for two trials. Each byte of one differs from that of the other. */
const TRIALS = [
  { firstNumber: 0x11111100, pc: liveAddress(0x1111_1111_1111n), slot: 1 },
  { firstNumber: 0x22222280, pc: liveAddress(0x2222_2222_2222n), slot: 2 },
] as const;

interface Original {
  readonly fragment: Fragment;
  /** Where the number of each of the station's hits goes. */
  readonly blanks: readonly { readonly offset: number; readonly hit: number }[];
}

/** A tree with a level for each thing that the code depends on. */
class Likeness {
  count = 0;
  original: Original | undefined;
  #further: Map<unknown, Likeness> | undefined;

  at(part: unknown): Likeness {
    this.#further ??= new Map();
    let next = this.#further.get(part);
    if (!next) this.#further.set(part, (next = new Likeness()));
    return next;
  }
}

/** Frames differ from site to site, and a probe that only copies registers has no use for its own. */
function frameOf({ program: { when, condition, fields }, frameAddress }: ProbeAtSite): Term {
  return when || condition || fields.some(({ kind }) => kind !== "word") ? frameAddress : NO_SITE.frameAddress;
}

/** Undefined where the code depends on its site in any other way, as it does with a stack or with a value from the entry. */
function makeOriginal(surroundings: Surroundings, hits: readonly ProbeAtSite[]): Original | undefined {
  const [fragment, other] = TRIALS.map(({ firstNumber, pc, slot }) => {
    const madeUp = hits.map((hit, index) => {
      return { ...hit, number: firstNumber + index, pc, frameAddress: frameOf(hit), entrySlot: () => slot };
    });
    return Assembler.fragment((code) => emitStation(code, surroundings, { ...emptyStation(), hits: madeUp }));
  }) as [Fragment, Fragment];
  const { bytes } = fragment;
  if (bytes.length !== other.bytes.length) return undefined;
  const blanks: { offset: number; hit: number }[] = [];
  for (let offset = 0; offset < bytes.length; offset++) {
    if (bytes[offset] === other.bytes[offset]) continue;
    const hit = offset + NUMBER_SIZE <= bytes.length ? bytes.readInt32LE(offset) - TRIALS[0].firstNumber : -1;
    if (!hits[hit] || other.bytes.readInt32LE(offset) !== TRIALS[1].firstNumber + hit) return undefined;
    blanks.push({ offset, hit });
    offset += NUMBER_SIZE - 1;
  }
  const isSameTarget = ({ target }: Fragment["references"][number], index: number): boolean =>
    typeof target !== "bigint" || target === other.references[index]?.target;
  return fragment.references.every(isSameTarget) ? { fragment, blanks } : undefined;
}

export class StationCopies {
  readonly #likenesses = new Likeness();

  constructor(readonly surroundings: Surroundings) {}

  emit(code: Assembler, station: Station): void {
    const original = this.#originalOf(station);
    if (!original) return emitStation(code, this.surroundings, station);
    code.copy(original.fragment, (bytes, at) => {
      for (const { offset, hit } of original.blanks) bytes.writeInt32LE(station.hits[hit]!.number, at(offset));
    });
  }

  #originalOf({ hits, resumptions, openings, exits, relays }: Station): Original | undefined {
    const hasOnlyHits = resumptions.length + openings.length + exits.length + relays.length === 0;
    if (!hasOnlyHits || hits.length > MOST_HITS || hits.some(({ stepping }) => stepping)) return undefined;
    let likeness = this.#likenesses;
    // A tracepoint's number settles its `every` and its `limit`, and the sharing of terms makes equal ones the same.
    for (const hit of hits) likeness = likeness.at(hit.program).at(hit.tracepoint).at(hit.isGo).at(hit.isTrap).at(frameOf(hit));
    if (likeness.count++ === TRIAL_COST) likeness.original = makeOriginal(this.surroundings, hits);
    return likeness.original;
  }
}
