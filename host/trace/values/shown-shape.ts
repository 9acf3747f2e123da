import { type Shape, shapeOf } from "../../compile/expression/shape.js";
import type { CollectionLimits } from "../../model/collection.js";
import type { Value } from "../../model/value.js";

/**
 * A shape whose members have distinct names, since JSON and SQL keep one value for a name. A class can have one base
 * twice, and a Go struct many fields named `_`. The second `Base::x` is `Base::x (2)`.
 */
export function shownShapeOf(value: Value, limits: CollectionLimits): Shape {
  const shape = shapeOf(value, limits);
  if (shape.kind !== "record") return shape;
  const counts = new Map<string, number>();
  const members = shape.members.map((member) => {
    const count = (counts.get(member.name) ?? 0) + 1;
    counts.set(member.name, count);
    return count === 1 ? member : { ...member, name: `${member.name} (${count})` };
  });
  return { kind: "record", members };
}
