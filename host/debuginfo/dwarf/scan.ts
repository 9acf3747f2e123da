// Walks every entry of a unit straight from its bytes. A large program has millions, and asking libdw for each would
// take seconds. Only the shape of the tree is read here; libdw is asked about the few entries that turn out to matter.

import type { ByteReader } from "../byte-reader.js";
import { damaged } from "../errors.js";
import { cached } from "../memo.js";
import { ADDRESS_SIZE, AT, FORM } from "./constants.js";
import type { DwarfSections } from "./session.js";
import type { Unit } from "./unit.js";

/** What all entries with one abbreviation code have in common. */
export interface Shape {
  readonly tag: number;
  readonly hasChildren: boolean;
  readonly hasCode: boolean;
  readonly isDeclaration: boolean;
  /** Steps that pass over an entry: so many bytes, then one value of a form whose size varies or that is wanted. */
  readonly steps: readonly Step[];
  readonly tail: number;
}

interface Step {
  readonly bytes: number;
  readonly form: number;
  readonly size: number | undefined;
  readonly isOrigin: boolean;
}

// prettier-ignore
const FIXED_SIZES: Partial<Record<number, number>> = {
  [FORM.flagPresent]: 0, [FORM.implicitConst]: 0,
  [FORM.data1]: 1, [FORM.ref1]: 1, [FORM.flag]: 1, [FORM.strx1]: 1, [FORM.addrx1]: 1,
  [FORM.data2]: 2, [FORM.ref2]: 2, [FORM.strx2]: 2, [FORM.addrx2]: 2,
  [FORM.strx3]: 3, [FORM.addrx3]: 3,
  [FORM.data4]: 4, [FORM.ref4]: 4, [FORM.strx4]: 4, [FORM.addrx4]: 4, [FORM.refSup4]: 4,
  [FORM.data8]: 8, [FORM.ref8]: 8, [FORM.refSig8]: 8, [FORM.refSup8]: 8, [FORM.addr]: ADDRESS_SIZE,
  [FORM.data16]: 16,
};
// prettier-ignore
const OFFSET_FORMS = new Set<number>([
  FORM.strp, FORM.lineStrp, FORM.secOffset, FORM.refAddr, FORM.strpSup, FORM.gnuRefAlt, FORM.gnuStrpAlt,
]);
// prettier-ignore
const LEB_FORMS = new Set<number>([
  FORM.udata, FORM.sdata, FORM.refUdata, FORM.strx, FORM.addrx, FORM.loclistx, FORM.rnglistx, FORM.gnuAddrIndex,
  FORM.gnuStrIndex,
]);

interface Encoding {
  readonly version: number;
  readonly offsetSize: number;
}

function sizeOf(form: number, { version, offsetSize }: Encoding): number | undefined {
  if (form === FORM.refAddr && version === 2) return ADDRESS_SIZE;
  return OFFSET_FORMS.has(form) ? offsetSize : FIXED_SIZES[form];
}

export function skipValue(reader: ByteReader, form: number, encoding: Encoding): void {
  if (form === FORM.exprloc || form === FORM.block) reader.skip(reader.uleb());
  else if (form === FORM.string) while (reader.u8() !== 0);
  else if (LEB_FORMS.has(form)) reader.uleb();
  else if (form === FORM.block1) reader.skip(reader.u8());
  else if (form === FORM.block2) reader.skip(reader.u16());
  else if (form === FORM.block4) reader.skip(reader.u32());
  else if (form === FORM.indirect) skipValue(reader, reader.uleb(), encoding);
  else {
    const size = sizeOf(form, encoding);
    if (size === undefined) throw damaged(reader.path, `its debug information has the unknown form ${form}`);
    reader.skip(size);
  }
}

/** A number that is the same for all references to one entry from one file. Those to a supplement are negative. */
function readOrigin(reader: ByteReader, { form, size }: Step, unit: Unit): number {
  const value = size === undefined ? reader.uleb() : reader.unsigned(size);
  if (form === FORM.refAddr) return value;
  return form === FORM.gnuRefAlt || form === FORM.refSup4 || form === FORM.refSup8 ? -value : unit.offset + value;
}

function readShape(table: ByteReader, unit: Unit): Shape {
  const [tag, hasChildren] = [table.uleb(), table.u8() !== 0];
  const steps: Step[] = [];
  let [bytes, hasCode, isDeclaration] = [0, false, false];
  for (;;) {
    const attribute = table.uleb();
    const form = table.uleb();
    if (attribute === 0) return { tag, hasChildren, hasCode, isDeclaration, steps, tail: bytes };
    if (form === FORM.implicitConst) table.uleb();
    hasCode ||= attribute === AT.lowPc || attribute === AT.ranges || attribute === AT.entryPc;
    isDeclaration ||= attribute === AT.declaration;
    const isOrigin = attribute === AT.abstractOrigin && form !== FORM.indirect;
    const size = sizeOf(form, unit);
    if (size !== undefined && !isOrigin) bytes += size;
    else {
      steps.push({ bytes, form, size, isOrigin });
      bytes = 0;
    }
  }
}

function readShapes(unit: Unit): Shape[] {
  const table = unit.sections().reader(".debug_abbrev", unit.abbreviationOffset);
  const shapes: Shape[] = [];
  for (let code = table.uleb(); code !== 0; code = table.atEnd ? 0 : table.uleb())
    shapes[code] = readShape(table, unit);
  return shapes;
}

/** dwz gives thousands of units in a row one table. Otherwise a table is used once, and not worth keeping. */
const latestShapes = new WeakMap<DwarfSections, Map<string, Shape[]>>();

function shapesOf(unit: Unit): Shape[] {
  const key = [unit.abbreviationOffset, unit.version, unit.offsetSize].join();
  const latest = cached(latestShapes, unit.sections(), () => new Map<string, Shape[]>());
  if (!latest.has(key)) latest.clear();
  return cached(latest, key, () => readShapes(unit));
}

/**
 * Calls `visit` for each entry, with what it gave for the entry's parent. `origin` stands for the entry's abstract
 * origin, and is its own offset where it has none.
 */
export function scanUnit<T>(
  unit: Unit,
  visit: (shape: Shape, offset: number, origin: number, parent: T | undefined) => T | undefined,
): void {
  const shapes = shapesOf(unit);
  const reader = unit.entries();
  const outer: (T | undefined)[] = [];
  let parent: T | undefined;
  while (!reader.atEnd) {
    const offset = reader.position;
    const code = reader.uleb();
    if (code === 0) {
      parent = outer.pop();
      continue;
    }
    const shape = shapes[code];
    if (!shape) throw damaged(reader.path, "its debug information uses an abbreviation that it does not define");
    let origin = offset;
    for (const step of shape.steps) {
      reader.position += step.bytes;
      if (step.isOrigin) origin = readOrigin(reader, step, unit);
      else skipValue(reader, step.form, unit);
    }
    reader.position += shape.tail;
    const result = visit(shape, offset, origin, parent);
    if (shape.hasChildren) {
      outer.push(parent);
      parent = result;
    }
  }
}
