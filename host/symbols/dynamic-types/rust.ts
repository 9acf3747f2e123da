// The types behind Rust's trait objects. rustc describes each vtable as a variable, whose type names the one it is for.

import { groupBy, onceEach } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { decodeExpression } from "../dwarf/operations.js";
import { demangle } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";

const VTABLE = /^<(.+) as ([^<]+)(<.*)?>::\{vtable\}$/;

export interface RustVtable {
  readonly address: number;
  /** Without its arguments. */
  readonly trait: string;
  readonly name: string;
  readonly type: Die;
}

function vtableOf(variable: Die): RustVtable[] {
  const [, name, trait] = VTABLE.exec(variable.name ?? "") ?? [];
  const location = name === undefined ? undefined : variable.attribute(AT.location);
  const [only] = location?.kind === "block" ? decodeExpression(location.bytes, location.unit).operations : [];
  const type = only?.code === OP.addr && only.value ? variable.type?.reference(AT.containingType) : undefined;
  return type ? [{ address: Number(only!.value), trait: trait!, name: name!, type }] : [];
}

/** Equal vtables of two types may have been merged. Nothing tells those apart, so they are left out. */
export const rustVtablesOf = onceEach((module: ObjectFile): RustVtable[] => {
  const units =
    module
      .debugInfo()
      ?.session.allUnits()
      .filter((it) => it.language() === "rust") ?? [];
  const all = units.flatMap(({ root }) => root.childrenTagged(TAG.variable).flatMap(vtableOf));
  return [...groupBy(all, (it) => it.address).values()].flatMap((alike) =>
    alike.every(({ name }) => name === alike[0]!.name) ? alike : [],
  );
});

/** Offsets in a vtable. `dyn Error` has the method of `Debug` first. */
const SLOT = { size: WORD, alignment: 2 * WORD, firstMethod: 3 * WORD };
const STRING_BYTES = 3 * WORD;
const STRING_ERROR_DEBUG = /From<alloc::string::String>.*::from::StringError as core::fmt::Debug>::fmt$/;

/**
 * The vtables of the `String` that a text becomes as a `dyn Error`. The library comes without a description of its own, which
 * `io::Error::new` uses.
 */
export const stringErrorVtablesOf = onceEach((module: ObjectFile): number[] => {
  const symbols = module.symbols().codeNaming("StringError");
  const methods = symbols.filter(({ name }) => STRING_ERROR_DEBUG.test(demangle(name))).map(({ start }) => start);
  const section = methods.length > 0 ? module.file.section(".data.rel.ro") : undefined;
  if (!section) return [];
  const { bytes } = module.file.contents(section);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const wordAt = (offset: number): number => Number(view.getBigUint64(offset, true));
  const stored = new Map<number, number>();
  for (let at = 0; at + SLOT.firstMethod + WORD <= bytes.length; at += WORD) {
    if (wordAt(at + SLOT.size) === STRING_BYTES && wordAt(at + SLOT.alignment) === WORD)
      stored.set(section.start + at + SLOT.firstMethod, wordAt(at + SLOT.firstMethod));
  }
  const relocated = module.dynamic().pointersAt(new Set(stored.keys()));
  return [...stored].flatMap(([slot, word]) =>
    methods.includes(relocated.get(slot) ?? word) ? slot - SLOT.firstMethod : [],
  );
});
