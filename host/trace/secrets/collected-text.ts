// Whether a probe can record a text. Records of numbers alone are not searched for URLs.

import { elementAt } from "../../compile/expression/layout.js";
import { MAX_CONTAINER_DEPTH, type Shape, shapeOf } from "../../compile/expression/shape.js";
import type { Collection, CollectionLimits } from "../../model/collection.js";
import type { Field } from "../../model/probe.js";
import { constant } from "../../model/term.js";
import type { Value } from "../../model/value.js";

export const isMemory = (field: Field): boolean => "address" in field || field.kind === "walk";

/** Where a shape does not tell, the answer is yes. */
function showsText(shape: Shape, limits: CollectionLimits, depth: number): boolean {
  const isText = (value: Value): boolean =>
    depth >= MAX_CONTAINER_DEPTH || showsText(shapeOf(value, limits), limits, depth + 1);
  switch (shape.kind) {
    case "scalar":
    case "null":
    case "missing":
      return false;
    case "sequence":
      return shape.text !== undefined || shape.element.size <= 1 || isText(elementAt(shape, constant(0)));
    case "record":
      return shape.members.some(({ value }) => isText(value));
    case "variants":
      return shape.variants.some(({ value }) => isText(value));
    case "pointer":
      return isText(shape.target);
    case "choice":
      return [shape.then, shape.otherwise].some((it) => showsText(it, limits, depth));
    case "items":
      return [shape.item.key, shape.item.value].some((value) => value !== undefined && isText(value));
    case "text":
    case "dynamic":
      return true;
  }
}

export function collectsText(collection: Collection): boolean {
  const { fields } = collection;
  if (!fields.some(isMemory)) return false;
  if (fields.some(({ kind }) => kind === "text")) return true;
  const { collected, printf, limits } = collection;
  const values = [...collected, ...(printf?.operands ?? [])].flatMap((it) => (it.kind === "stack" ? [] : it.value));
  // GDB's bytecode collects memory that no value describes.
  return values.length === 0 || values.some((value) => showsText(shapeOf(value, limits), limits, 0));
}
