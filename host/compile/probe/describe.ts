import { DEFAULT_LIMITS } from "../../model/collection.js";
import { OPTIMIZED_OUT, type Place, type Scope } from "../../model/value.js";
import { referent } from "../expression/layout.js";
import { visibleVariables } from "../expression/names.js";
import { shapeOf } from "../expression/shape.js";
import { certainFailure } from "../expression/terms.js";

export interface VariableDescription {
  readonly name: string;
  readonly type: string;
  readonly readable: boolean;
  readonly why?: string;
}

/** Why none of a place can be read, if so. */
function whyNoneOf(place: Place): string | undefined {
  switch (place.kind) {
    case "missing":
      return place.why;
    case "memory":
      return certainFailure(place.address);
    case "word":
      return certainFailure(place.term);
    case "pieces": {
      const reasons = place.pieces.map((piece) => whyNoneOf(piece.place));
      return reasons.includes(undefined) ? undefined : (reasons[0] ?? OPTIMIZED_OUT);
    }
    default:
      return undefined;
  }
}

/** The variables of a site, and whether a snapshot would show each, at least in part. */
export function describeScope(scope: Scope): VariableDescription[] {
  return visibleVariables(scope).map((variable) => {
    const value = referent(variable);
    const shape = shapeOf(value, DEFAULT_LIMITS);
    const failures = shape.kind === "scalar" ? shape.words.map(certainFailure) : [whyNoneOf(value.place)];
    const why = shape.kind === "missing" ? shape.why : failures.find((failure) => failure !== undefined);
    return { name: variable.name, type: variable.type.name, readable: why === undefined, ...(why && { why }) };
  });
}
