import { cached, groupBy, once } from "../memo.js";
import { withoutTemplateArguments } from "../names/source-name.js";
import { byStart, type Span, spanAt } from "../span.js";
import { type FunctionCopy, readFunctions, type SourceFunction } from "./functions.js";
import type { Row } from "./line-table.js";
import type { DwarfSections, DwarfSession } from "./session.js";
import type { Unit } from "./unit.js";

function spansOf<T>(owners: readonly T[], rangesOf: (owner: T) => readonly Span[]): (Span & { owner: T })[] {
  const spans = owners.flatMap((owner) => rangesOf(owner).map(({ start, end }) => ({ start, end, owner })));
  return spans.filter((it) => it.end > it.start).sort(byStart);
}

/** Finds the functions and lines of one module, by name and by address. */
export class DebugInfo {
  readonly #sources = new Map<DwarfSections, Map<number, SourceFunction>>();
  readonly #functions = new Map<Unit, FunctionCopy[]>();
  readonly #functionSpans = new Map<Unit, (Span & { owner: FunctionCopy })[]>();

  constructor(readonly session: DwarfSession) {}

  /** Asks each unit, since clang writes no `.debug_aranges`. */
  readonly #unitSpans = once(() => spansOf(this.session.units(), (it) => it.linked.root.ranges()));

  readonly unitsWithCode = once((): Unit[] => this.session.units().filter((it) => it.linked.root.ranges().length > 0));

  unitAt(address: number): Unit | undefined {
    return spanAt(this.#unitSpans(), address)?.owner;
  }

  rowAt(address: number): Row | undefined {
    return this.unitAt(address)?.lines()?.rowAt(address);
  }

  /** The out-of-line function there. */
  functionAt(address: number, unit = this.unitAt(address)): FunctionCopy | undefined {
    if (!unit) return undefined;
    const spans = cached(this.#functionSpans, unit, () => spansOf(this.functionsOf(unit), (it) => it.ranges));
    return spanAt(spans, address)?.owner;
  }

  /** One function of a header may be here once for each unit that uses it. */
  readonly functions = once((): SourceFunction[] => {
    for (const unit of this.unitsWithCode()) this.functionsOf(unit);
    return [...this.#sources.values()].flatMap((it) => [...it.values()]);
  });

  readonly #byName = once(() => groupBy(this.functions(), (it) => withoutTemplateArguments(it.ownName ?? "")));

  /** `name` has no namespace and no template arguments. */
  functionsNamed(name: string): readonly SourceFunction[] {
    return this.#byName().get(name) ?? [];
  }

  /** The out-of-line ones. */
  functionsOf(unit: Unit): FunctionCopy[] {
    const sources = cached(this.#sources, unit.sections(), () => new Map<number, SourceFunction>());
    return cached(this.#functions, unit, () => readFunctions(unit, sources));
  }
}
