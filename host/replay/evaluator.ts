import { RESERVED_NAMES } from "../expression/builtins.js";
import { referent } from "../expression/layout.js";
import { type PartialScope, visibleVariables } from "../expression/names.js";
import { computed, nowhere } from "../expression/places.js";
import { LONG, VOID, VOID_POINTER } from "../expression/types.js";
import type { Expression } from "../language/syntax.js";
import type { Collection } from "../model/collection.js";
import type { Frame } from "../model/frame.js";
import { constant, missing } from "../model/term.js";
import type { Value, Variable } from "../model/value.js";
import { readingsOf } from "../values/collected.js";
import { entryFrameOf } from "../values/entry-frame.js";
import { advice, reasons } from "../values/errors.js";
import { Machine } from "../values/machine.js";
import { positionNames, withNames } from "../values/position-names.js";
import { readerOf, type Reading } from "../values/reading.js";
import { NO_COLLECTION, recordedScope, recordedValue } from "../values/recorded-scope.js";
import { levelsOf } from "../values/stack.js";

const NO_NAMES: ReadonlyMap<string, Value> = new Map();
/** The built-in names that mean the same in every frame of a stack. */
const THREAD_NAMES = ["tid", "errno", "fs_base"];

/** Of a caller only the address is known. Its registers and variables must not be taken for those of the site. */
function callerScope(site: PartialScope, pc: bigint): PartialScope {
  const unknown: Value = { type: LONG, place: nowhere(reasons.notCollected) };
  const given = new Map(RESERVED_NAMES.filter((name) => !THREAD_NAMES.includes(name)).map((name) => [name, unknown]));
  for (const name of ["pc", "rip"]) given.set(name, computed(VOID_POINTER, constant(pc)));
  const frameAddress = missing(reasons.notCollected);
  return { ...site, parameters: [], locals: [], given, frameAddress, unknownNameAdvice: advice.inCaller };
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
    readonly frame?: Frame,
    readonly level = 0,
  ) {
    this.machine = new Machine(frame);
    this.collection = frame?.probe.collection ?? NO_COLLECTION;
  }

  get scope(): PartialScope {
    if (this.#scope) return this.#scope;
    const { frame, level } = this;
    const site = recordedScope(this.collection);
    const own = frame && level > 0 ? callerScope(site, levelsOf(frame).levels[level]!.pc) : site;
    return (this.#scope = withNames(own, positionNames(frame?.position ?? {})));
  }

  get parameters(): Variable[] {
    return visibleVariables({ parameters: this.scope.parameters, locals: [] });
  }

  bind(expression: Expression, names = NO_NAMES): Value {
    return recordedValue(expression, this.collection, names.size > 0 ? withNames(this.scope, names) : this.scope);
  }

  read(value: Value): Reading {
    return readerOf(referent(value), this.collection.limits)(this.machine);
  }

  /** What the tracepoint collected under just this text. `$stack` and `$n++` cannot be worked out again. */
  collected(text: string): { held: Held; reading: Reading } | undefined {
    const { frame } = this;
    const index = this.collection.collected.findIndex(({ name }) => name === text);
    const item = this.collection.collected[index];
    if (!frame || !item || this.level > 0) return undefined;
    const value = item.kind === "stack" ? { type: VOID, place: nowhere(reasons.stackAsOperand) } : referent(item.value);
    const evaluator = item.kind === "entry" ? new Evaluator(entryFrameOf(frame)) : this;
    return { held: { value, evaluator }, reading: readingsOf(frame)[index]![1] };
  }
}
