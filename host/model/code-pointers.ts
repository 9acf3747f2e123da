// Pointers to code are shown with their symbols, which the run must look up while it has the program's files.

import type { Collection } from "./collection.js";
import { onceEach } from "./memo.js";
import type { Field } from "./probe.js";
import { linkedType, type Type } from "./type.js";
import type { Value } from "./value.js";
import type { Item, View } from "./view.js";

/** Where one module's code lies in a process. The addresses are exact as numbers. */
export interface LoadedCode {
  readonly start: number;
  readonly end: number;
  /** `on_close`, or with `mayBeWithin` also `main+37`. */
  symbolAt(address: number, mayBeWithin: boolean): string | undefined;
}

export const pointsToCode = (type: Type): boolean =>
  type.kind === "pointer" && (type.code !== undefined || linkedType(type.target).kind === "function");

const typesOfItem = ({ key, value }: Item): Type[] => (key ? [key.type, value.type] : [value.type]);

function typesOfView(view: View): Type[] {
  switch (view.kind) {
    case "value":
      return [view.value.type];
    case "record":
      return view.members.map(({ value }) => value.type);
    case "elements":
      return [view.element];
    case "choice":
      return [view.then, view.otherwise].flatMap(typesOfView);
    default:
      // The fields of a walk tell what it leads to.
      return [];
  }
}

/** The types that are shown within a value. A printer that no probe has needed is left unbound. */
function partsOf(type: Type): Type[] {
  const view = type.printer?.printed?.view;
  if (view) return typesOfView(view);
  if (type.kind === "array") return [type.element];
  // Rust's references to containers are shown as the containers.
  if (type.kind === "pointer") return type.name.startsWith("&") && type.target.type?.printer ? [type.target.type] : [];
  const parts = type.kind === "variants" ? type.variants : "members" in type ? type.members : [];
  return parts.map((part) => part.type);
}

/** The items of all walks among these fields, at any depth. */
function itemsIn(fields: readonly Field[]): Item[] {
  const lists = new Set([fields]);
  const items: Item[] = [];
  for (const list of lists) {
    for (const field of list) {
      if (field.kind !== "walk") continue;
      for (const { item } of [field.walker, ...(field.walker.cases ?? [])]) {
        items.push(item);
        lists.add(item.fields);
      }
    }
  }
  return items;
}

export function shownValues({ collected, printf, script }: Collection): Value[] {
  const items = [...collected, ...(printf?.operands ?? [])];
  return [...items.flatMap((item) => (item.kind === "stack" ? [] : item.value)), ...(script?.values ?? [])];
}

export const showsCodePointers = onceEach((collection: Collection): boolean => {
  const { fields, entry } = collection;
  const types = new Set(itemsIn(entry ? [...fields, ...entry.fields] : fields).flatMap(typesOfItem));
  for (const { type } of shownValues(collection)) types.add(type);
  for (const type of types) {
    if (type.kind === "function" || pointsToCode(type)) return true;
    for (const part of partsOf(type)) types.add(part);
  }
  return false;
});
