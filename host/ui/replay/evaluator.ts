import { RESERVED_NAMES, SNAPSHOT_TIME } from "../../compile/expression/builtins.js";
import { referent } from "../../compile/expression/layout.js";
import { type PartialScope, visibleVariables } from "../../compile/expression/names.js";
import { computed } from "../../compile/expression/places.js";
import { LONG, VOID, VOID_POINTER } from "../../compile/expression/types.js";
import { orNothing } from "../../compile/language/errors.js";
import type { Expression } from "../../compile/language/syntax.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import type { Collection, OutputFormat } from "../../model/collection.js";
import type { SourcePosition } from "../../model/location.js";
import { cached, onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { constant, missing } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, type Value, type Variable } from "../../model/value.js";
import { entryFrameOf, Machine, NO_COLLECTION, reasons } from "../../trace/values/machine.js";
import { readerOf, readingsOf } from "../../trace/values/reader.js";
import { partsOf, pathTo } from "../../trace/values/parts.js";
import type { Reading } from "../../trace/values/reading.js";
import { advice, positionNames, recordedScope, recordedValue, withNames } from "../../trace/values/recorded-scope.js";
import { levelsOf } from "../../trace/values/stack.js";

/** A value, for the readers that show it as a tree. */
export interface TreeItem {
  readonly name: string;
  /** An expression that evaluates to the item. */
  readonly path: string;
  /** No expression does, and `path` only tells it from the other items. */
  readonly isUnnamed?: boolean | undefined;
  readonly reading: Reading;
  readonly type?: Type | undefined;
  /** The value is from the call's entry, so its pointers cannot be followed in the memory of the return. */
  readonly isPast?: boolean | undefined;
  readonly format?: OutputFormat | undefined;
}

export function partItems(whole: TreeItem, evaluator: Evaluator): TreeItem[] {
  const { path, reading, isPast, format } = whole;
  // A field that several variants have needs its variant's name.
  const holders = reading.kind === "variant" ? [path, pathTo(path, reading.name)] : [path];
  const binds = (text: string): boolean => orNothing(() => evaluator.bind(parseExpression(text))) !== undefined;
  const isLookedUp = reading.kind === "variant" || (reading.kind === "record" && !!reading.keys);
  return partsOf(reading).map(({ name, reading, selector }) => {
    const paths = selector === undefined || whole.isUnnamed ? [] : holders.map((it) => pathTo(it, selector));
    const found = isLookedUp ? paths.find(binds) : paths[0];
    return { name, reading, path: found ?? pathTo(path, name), isUnnamed: found === undefined, isPast, format };
  });
}

const NO_NAMES: ReadonlyMap<string, Value> = new Map();
/** The built-in names that mean the same in every frame of a stack. */
const THREAD_NAMES = ["tid", "errno", "fs_base"];

const NOWHERE: SourcePosition = {};

// A loop asks the same at every frame, so what does not depend on the frame is worked out once.
const scopeAt = onceEach((collection: Collection) =>
  onceEach((position: SourcePosition) => withNames(recordedScope(collection), positionNames(position))),
);
const boundIn = onceEach<PartialScope, WeakMap<Expression, Value>>(() => new WeakMap());
const readerIn = onceEach(({ limits }: Collection) => onceEach((value: Value) => readerOf(referent(value), limits)));

/** Of a caller only the address is known. Its registers and variables must not be taken for those of the site. */
function callerScope(site: PartialScope, frame: RawSnapshot, level: number): PartialScope {
  const { pc } = levelsOf(frame).levels[level]!;
  const unknown: Value = { type: LONG, place: absent(reasons.notCollected) };
  const given = new Map(RESERVED_NAMES.filter((name) => !THREAD_NAMES.includes(name)).map((name) => [name, unknown]));
  given.set("time", SNAPSHOT_TIME);
  for (const name of ["pc", "rip"]) given.set(name, computed(VOID_POINTER, constant(pc)));
  const frameAddress = missing(reasons.notCollected);
  const scope = { ...site, parameters: [], locals: [], entry: undefined, labelled: undefined, given, frameAddress };
  return withNames({ ...scope, unknownNameAdvice: advice.inCaller }, positionNames(frame.position));
}

/** A value, and the snapshot in which it is to be read. */
export interface Held {
  readonly value: Value;
  readonly evaluator: Evaluator;
}

/** Works out expressions in one snapshot, at one level of its stack. Without a snapshot, only constants are known. */
export class Evaluator {
  readonly machine: Machine;
  readonly collection: Collection;
  #scope: PartialScope | undefined;

  constructor(
    readonly frame?: RawSnapshot,
    readonly level = 0,
  ) {
    this.machine = new Machine(frame);
    this.collection = frame?.probe.collection ?? NO_COLLECTION;
  }

  get scope(): PartialScope {
    if (this.#scope) return this.#scope;
    const { frame, level } = this;
    const site = scopeAt(this.collection)(frame?.position ?? NOWHERE);
    return (this.#scope = frame && level > 0 ? callerScope(site, frame, level) : site);
  }

  get parameters(): Variable[] {
    return visibleVariables({ parameters: this.scope.parameters, locals: [] });
  }

  bind(expression: Expression, names = NO_NAMES): Value {
    const { collection, scope } = this;
    if (names.size > 0) return recordedValue(expression, collection, withNames(scope, names));
    return cached(boundIn(scope), expression, () => recordedValue(expression, collection, scope));
  }

  read(value: Value): Reading {
    return readerIn(this.collection)(value)(this.machine);
  }

  item(name: string, value: Value): TreeItem {
    return { name, path: name, reading: this.read(value), type: value.type };
  }

  collectedItems(): TreeItem[] {
    return readingsOf(this.frame!).map(([name, reading], index) => {
      const item = this.collection.collected[index]!;
      const type = item.kind === "stack" ? undefined : item.value.type;
      return { name, path: name, reading, type, isPast: item.kind === "entry", format: item.format };
    });
  }

  /** What the tracepoint collected under just this text. `$stack` and `$n++` cannot be worked out again. */
  collected(text: string): { held: Held; reading: Reading; format?: OutputFormat | undefined } | undefined {
    const { frame } = this;
    const { collected } = this.collection;
    const named = collected.findIndex(({ name }) => name === text);
    const index = named >= 0 ? named : collected.findIndex(({ expression }) => expression === text);
    const item = collected[index];
    if (!frame || !item || (this.level > 0 && item.kind !== "stack")) return undefined;
    const value = item.kind === "stack" ? { type: VOID, place: absent(reasons.stackAsOperand) } : referent(item.value);
    const evaluator = item.kind === "entry" ? new Evaluator(entryFrameOf(frame)) : this;
    return { held: { value, evaluator }, reading: readingsOf(frame)[index]![1], format: item.format };
  }
}
