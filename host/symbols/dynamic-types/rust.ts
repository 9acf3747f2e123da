// The types behind Rust's trait objects. rustc describes each vtable as a variable, whose type names the one it is for.

import { groupBy, onceEach } from "../../model/memo.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import { decodeExpression } from "../dwarf/operations.js";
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
