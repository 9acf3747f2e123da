import { cached, groupBy, once } from "../../model/memo.js";
import { firstIndexWhere } from "../../model/search.js";
import { type CacheKey, remembered } from "../../system/cache.js";
import { progress, reporting } from "../../system/progress.js";
import { withoutTemplateArguments } from "../names/source-name.js";
import { byStart, type Span, spanAt } from "../span.js";
import {
  addFunctionNames,
  type FunctionCopy,
  hashFunctionNames,
  readFunctions,
  type SourceFunction,
} from "./functions.js";
import type { LineRow } from "./line-table.js";
import { type HashedNames, hashName } from "./scan.js";
import type { DwarfSections, DwarfSession } from "./session.js";
import type { Unit } from "./unit.js";

function spansOf<T>(owners: readonly T[], rangesOf: (owner: T) => readonly Span[]): (Span & { owner: T })[] {
  const spans = owners.flatMap((owner) => rangesOf(owner).map(({ start, end }) => ({ start, end, owner })));
  return spans.filter((it) => it.end > it.start).sort(byStart);
}

function hasCode(unit: Unit): boolean {
  return unit.linked.root.ranges().length > 0;
}

/** Finds the functions and lines of one module, by name and by address. */
export class DebugInfo {
  readonly #sources = new Map<DwarfSections, Map<number, SourceFunction>>();
  readonly #functions = new Map<Unit, FunctionCopy[]>();
  readonly #functionSpans = new Map<Unit, (Span & { owner: FunctionCopy })[]>();
  readonly #byName = new Map<Unit, Map<string, SourceFunction[]>>();

  constructor(
    readonly session: DwarfSession,
    /** The module's. */
    private readonly name: string,
    /** Of the files that the session reads. Undefined where what is read of them is not to be kept. */
    private readonly key: CacheKey | undefined,
  ) {}

  /** Asks each unit, since clang writes no `.debug_aranges`. */
  readonly #unitSpans = once(() =>
    this.#indexed("spans of units", (units) => {
      const spans = spansOf([...units.keys()], (index) => units[index]!.linked.root.ranges());
      const column = (name: keyof (typeof spans)[number]): Float64Array =>
        new Float64Array(spans.map((it) => it[name]));
      return { starts: column("start"), ends: column("end"), units: column("owner") };
    }),
  );

  readonly unitsWithCode = once((): Unit[] => this.session.units().filter(hasCode));

  unitAt(address: number): Unit | undefined {
    const { starts, ends, units } = this.#unitSpans();
    const index = firstIndexWhere(starts, (start) => start > address) - 1;
    return index >= 0 && address < ends[index]! ? this.session.units()[units[index]!] : undefined;
  }

  rowAt(address: number): LineRow | undefined {
    return this.unitAt(address)?.lines()?.rowAt(address);
  }

  /** The out-of-line function that holds the address. */
  functionAt(address: number, unit = this.unitAt(address)): FunctionCopy | undefined {
    if (!unit) return undefined;
    const spans = cached(this.#functionSpans, unit, () => spansOf(this.functionsOf(unit), (it) => it.ranges));
    return spanAt(spans, address)?.owner;
  }

  /** One function of a header may be here once for each unit that uses it. */
  readonly functions = once((): SourceFunction[] => {
    this.unitsWithCode().forEach(reporting(`reading the functions of ${this.name}`, (unit) => this.functionsOf(unit)));
    return [...this.#sources.values()].flatMap((it) => [...it.values()]);
  });

  readonly #nameHashes = once(() =>
    this.#indexed("hashes of names", (units) => Array.from(this.#hashedNames(units), ({ hashes }) => hashes)),
  );

  /** Every name that `functionsNamed` knows. */
  functionNames(): string[] {
    return this.#indexed("names", (units) => {
      const names = new Map<number, string>();
      for (const hashed of this.#hashedNames(units)) addFunctionNames(hashed, names);
      return Array.from(names.values(), withoutTemplateArguments);
    });
  }

  *#hashedNames(units: readonly Unit[]): Generator<HashedNames> {
    let done = 0;
    for (const hashed of hashFunctionNames(units)) {
      progress(`indexing the functions of ${this.name}`, done++, units.length);
      yield hashed;
    }
  }

  #indexed<T extends object>(subject: string, compute: (units: Unit[]) => T): T {
    const units = this.session.units();
    return this.session.hasSkeletons || !this.key
      ? compute(units)
      : remembered([subject, ...this.key], () => compute(units));
  }

  /** `name` has no namespace and no template arguments. */
  functionsNamed(name: string): readonly SourceFunction[] {
    const [hash, hashes] = [hashName(name), this.#nameHashes()];
    const units = this.session.units().filter((it, index) => hashes[index]!.includes(hash) && hasCode(it));
    return [...new Set(units.flatMap((it) => this.#functionsByName(it).get(name) ?? []))];
  }

  forgetEntries(): void {
    for (const sources of this.#sources.values()) {
      for (const { copies } of sources.values()) for (const copy of copies) copy.forgetEntry();
    }
    for (const unit of this.session.openUnits.values()) unit.forgetEntries();
  }

  /** The functions that have a copy in the unit. */
  #functionsByName(unit: Unit): Map<string, SourceFunction[]> {
    return cached(this.#byName, unit, () => {
      const sources = new Set(this.functionsOf(unit).flatMap((it) => it.family().map(({ source }) => source)));
      return groupBy(sources, (it) => withoutTemplateArguments(it.ownName ?? ""));
    });
  }

  /** The out-of-line functions of a unit. */
  functionsOf(unit: Unit): FunctionCopy[] {
    const sources = cached(this.#sources, unit.sections(), () => new Map<number, SourceFunction>());
    return cached(this.#functions, unit, () => readFunctions(unit, sources));
  }
}
