// A snapshot is a partial machine: some registers and some memory. Compiled terms and readers run on it.

import { type LiveAddress } from "../../model/address.js";
import { type Collection, DEFAULT_LIMITS } from "../../model/collection.js";
import { bigintOf, type Halves, unsignedOf } from "../../model/halves.js";
import type { SourcePosition } from "../../model/location.js";
import { cached, onceEach, RecentCache } from "../../model/memo.js";
import type { ItemProgram, Walker } from "../../model/probe.js";
import { hasVaryingPc, metadataOf, type ProbeDescription, type RawSnapshot } from "../../model/raw-snapshot.js";
import { WORD } from "../../model/record-layout.js";
import { constant, missing, splitOffset, type Term } from "../../model/term.js";
import { capturesOf } from "../captures.js";
import { layoutOf } from "../catalogue.js";
import type { ChunkRows } from "../unpack.js";
import { type Absence, reasons } from "./absence.js";
import { Body, type Memory, NONE } from "./body.js";
import { compilerOf, type TermCompiler, type WalkSlot } from "./term-compiler.js";

export { Absence, NOT_COLLECTED, reasons } from "./absence.js";
export { type KnownBytes, littleEndian, type Memory } from "./body.js";
export { FRAME_VARIABLES, withoutBranch } from "./term-compiler.js";

/** For expressions that are asked while no snapshot is selected. */
export const NO_COLLECTION: Collection = {
  collected: [],
  fields: [],
  limits: DEFAULT_LIMITS,
  scope: {
    pc: constant(0),
    language: "c",
    atCall: false,
    frameAddress: missing(reasons.notCollected),
    parameters: [],
    locals: [],
    globals: new Map(),
    types: new Map(),
  },
};

/** Where a hit was. Rows at the same place mostly get the same object, so what depends on the place can be kept by it. */
export interface HitPlace {
  readonly probe: ProbeDescription;
  readonly pc: LiveAddress;
  readonly position: SourcePosition;
}

const MOST_PLACES_A_PROBE = 1 << 16;

const fixedPlaceOf = onceEach((probe: ProbeDescription): HitPlace => ({
  probe,
  pc: probe.address,
  position: probe.position,
}));

/** What a machine keeps for each probe whose rows it has met. */
interface KnownProbe {
  readonly compiler: TermCompiler;
  readonly fixedPlace: HitPlace | undefined;
  /** Where the pc varies: by the pc, within one era of names. */
  places: RecentCache<number, HitPlace> | undefined;
  era: number;
}

/** It stands at one frame for good, or else moves among the rows of a chunk, which makes no object for each. */
export class Machine extends Body {
  /** A script's machine has locals and memory of its own, so its addresses may not be those that the probe read. */
  readonly hasOwnState: boolean = false;
  readonly memory: Memory = this;
  protected readonly captured: Memory = this;
  compiler: TermCompiler;
  rows: ChunkRows | undefined = undefined;
  row = 0;
  #frame: RawSnapshot | undefined;
  readonly #probes: KnownProbe[] = [];
  #entry: Machine | undefined = undefined;
  /** At an item: the machine whose walk recorded it, and what the walk ran for it. */
  #holder: Machine | undefined = undefined;
  #program: ItemProgram | undefined = undefined;
  /** At an item, during a search: the variables after the item's own words, and the machine that searches. */
  search: { readonly variables: bigint[]; readonly searcher: Machine } | undefined = undefined;

  /** Without a frame, only constants can be worked out. */
  constructor(frame: RawSnapshot | undefined) {
    super();
    this.#frame = frame;
    this.compiler = compilerOf(frame?.body ? frame.probe.collection : NO_COLLECTION);
    if (frame?.body) this.place(this.compiler.layout, frame.body, 0, frame.body.length);
  }

  /** For a machine that `machineOver` gave. */
  moveTo(row: number): this {
    const { probe, bytes, start } = this.rows!;
    const { compiler } = this.#probes[probe[row]!] ?? this.#meet(probe[row]!);
    if (compiler !== this.compiler) this.compiler = compiler;
    this.row = row;
    this.place(compiler.layout, bytes, start[row]! * WORD, start[row + 1]! * WORD);
    return this;
  }

  evaluate(term: Term): bigint | Absence {
    return this.compiler.word(term)(this) ?? bigintOf(this.low, this.high);
  }

  /** For a machine that has its own state: the word at this offset among its locals. */
  // eslint-disable-next-line @typescript-eslint/no-unused-vars
  local(offset: number): bigint | undefined {
    return undefined;
  }

  /** What a return has kept from the start of its call. Undefined where that start was not seen. */
  entry(): Machine | undefined {
    const { collection, layout } = this.compiler;
    const slot = collection.entry && layout.slots[collection.entry.index];
    if (!slot || !layout.memorySlots.includes(slot)) return undefined;
    const compiler = compilerOf(entryCollectionOf(collection));
    const [start, length] = [this.startOf(slot), this.lengthOf(slot)];
    if (length === NONE || length < compiler.layout.fixedSize) return undefined;
    const entry = (this.#entry ??= new Machine(this.#frame));
    entry.rows = this.rows;
    entry.row = this.row;
    entry.compiler = compiler;
    entry.place(compiler.layout, this.bytes, start, start + length);
    return entry;
  }

  /** Stands `item` at each item that a walk recorded, until `visit` gives an answer. */
  visitItems<T>(
    { slot, field }: WalkSlot,
    visit: (item: Machine, program: ItemProgram) => T | undefined,
    item = new Machine(undefined),
  ): T | undefined {
    item.#holder = this;
    const { walker } = field;
    const programAt = walker.cases && programsOf(walker);
    const end = this.startOf(slot) + this.lengthOf(slot);
    for (let start = this.startOf(slot); start + WORD <= end; start = Math.max(item.end, start + WORD)) {
      if (programAt) item.load(this.view, start, WORD);
      const program = programAt ? programAt(item) : walker.item;
      if (program !== item.#program) item.compiler = compilerOf(itemCollectionOf((item.#program = program)));
      if (start + item.compiler.layout.fixedSize > end) break;
      item.place(item.compiler.layout, this.bytes, start, end);
      const answer = visit(item, program);
      if (answer !== undefined) return answer;
    }
    return undefined;
  }

  /** One that holds nothing itself, and asks this one for memory. */
  forSearch(variables: bigint[]): Machine {
    return Object.assign(new Machine(undefined), { search: { variables, searcher: this } });
  }

  /** As `visitItems`, for those of every walk, but not for the items within those. */
  visitAllItems<T>(visit: (item: Machine) => T | undefined): T | undefined {
    for (const walk of this.compiler.walks) {
      const answer = this.visitItems(walk, visit);
      if (answer !== undefined) return answer;
    }
    return undefined;
  }

  protected override askOthers<T>(ask: (other: Body) => T | undefined): T | undefined {
    return this.visitAllItems(ask) ?? (this.search && ask(this.search.searcher));
  }

  symbolAt(address: number): string | undefined {
    if (this.#holder) return this.#holder.symbolAt(address);
    const { rows } = this;
    return rows ? rows.catalogue.symbols.at(this.probe.space, this.time, address) : this.#frame?.symbolAt?.(address);
  }

  get hasSnapshot(): boolean {
    return (this.rows ?? this.#frame) !== undefined;
  }

  // The remaining members need a snapshot.

  /** For a row, this is made anew each time. */
  snapshot(): RawSnapshot {
    return this.#frame ?? this.rows!.frame(this.row);
  }

  get number(): number {
    return this.rows ? this.rows.firstFrame + this.row : this.#frame!.number;
  }

  get time(): number {
    return this.rows ? this.rows.time[this.row]! : this.#frame!.time;
  }

  get pid(): number {
    return this.rows ? this.rows.pid[this.row]! : this.#frame!.pid;
  }

  get tid(): number {
    return this.rows ? this.rows.tid[this.row]! : this.#frame!.tid;
  }

  /** These two are metadata fields, and NaN where the snapshot has none. */
  get goroutine(): number {
    return this.rows ? this.rows.goroutine[this.row]! : metadataOf(this.#frame!, "goroutine");
  }

  get callNumber(): number {
    return this.rows ? this.rows.callNumber[this.row]! : metadataOf(this.#frame!, "callNumber");
  }

  get probe(): ProbeDescription {
    return this.rows ? this.rows.catalogue.probes[this.rows.probe[this.row]!]! : this.#frame!.probe;
  }

  get position(): SourcePosition {
    return this.hitPlace.position;
  }

  get hitPlace(): HitPlace {
    const { rows } = this;
    if (!rows) return hasVaryingPc(this.#frame!.probe) ? this.#frame! : fixedPlaceOf(this.#frame!.probe);
    const known = this.#probes[rows.probe[this.row]!] ?? this.#meet(rows.probe[this.row]!);
    return known.fixedPlace ?? this.#varyingPlace(rows, known);
  }

  #meet(index: number): KnownProbe {
    const probe = this.rows!.catalogue.probes[index]!;
    const fixedPlace = hasVaryingPc(probe) ? undefined : fixedPlaceOf(probe);
    return (this.#probes[index] = { compiler: compilerOf(probe.collection), fixedPlace, places: undefined, era: 0 });
  }

  #varyingPlace(rows: ChunkRows, known: KnownProbe): HitPlace {
    const find = (): HitPlace => {
      const { probe, pc, position } = this.snapshot();
      return { probe, pc, position };
    };
    const slot = known.compiler.metadataSlot("pc");
    if (known.compiler !== this.compiler || !slot || this.lengthOf(slot) === NONE) return find();
    this.load(this.view, this.startOf(slot), WORD);
    const pc = unsignedOf(this.low, this.high);
    const era = rows.era(this.row);
    if (!known.places || era !== known.era) [known.places, known.era] = [new RecentCache(MOST_PLACES_A_PROBE), era];
    return Number.isSafeInteger(pc) ? cached(known.places, pc, find) : find();
  }
}

/** The one machine of these rows, whichever chunk they hold. */
export const machineOver = onceEach((rows: ChunkRows): Machine => {
  const machine = new Machine(undefined);
  machine.rows = rows;
  return machine;
});

export const itemCollectionOf = onceEach(({ fields }: ItemProgram): Collection => ({
  ...NO_COLLECTION,
  fields,
  masksWords: true,
}));

/** Chooses an item's program by its first word. */
const programsOf = onceEach(({ item, cases }: Walker): ((word: Halves) => ItemProgram) => {
  const byKey = new Map(cases?.map((it) => [Number(splitOffset(it.key).offset), it.item]));
  return ({ low, high }) => (cases && byKey.get(unsignedOf(low, high))) ?? item;
});

export const entryCollectionOf = onceEach(({ entry, scope, limits, masksWords }: Collection): Collection => ({
  collected: [],
  fields: entry?.fields ?? [],
  scope: scope.entry ?? scope,
  limits,
  masksWords,
}));

/** What a return has kept from the start of its call, as a snapshot in itself. */
export function entryFrameOf(frame: RawSnapshot): RawSnapshot | undefined {
  const { probe } = frame;
  const kept = frame.captures[probe.collection.entry?.index ?? NONE];
  if (kept?.kind !== "memory" || !new Machine(frame).entry()) return undefined;
  const [collection, body] = [entryCollectionOf(probe.collection), Buffer.from(kept.bytes)];
  const captures = capturesOf(collection.fields, layoutOf(collection.fields), body);
  return { ...frame, body, captures, probe: { ...probe, collection } };
}
