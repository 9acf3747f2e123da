import { SourceError } from "../language/errors.js";
import { parseExpression } from "../language/tracepoint.js";
import type { Collection } from "../model/collection.js";
import type { Frame, ProbeDescription } from "../model/frame.js";
import { Machine } from "./machine.js";
import { onceEach } from "./once.js";
import { recordedTruth } from "./recorded-scope.js";

/**
 * Tells the frames where an expression holds. One that lacks something that it needs is left out.
 * Given a trace's `probes`, an expression that makes sense at none of them is an error.
 */
export function frameFilter(where: string, probes: readonly ProbeDescription[] = []): (frame: Frame) => boolean {
  const expression = parseExpression(where);
  const conditionAt = onceEach((collection: Collection) => {
    try {
      return recordedTruth(expression, collection);
    } catch (error) {
      if (error instanceof SourceError) return error;
      throw error;
    }
  });
  const isMistake = ({ collection }: ProbeDescription): boolean => conditionAt(collection) instanceof SourceError;
  const first = probes[0] && conditionAt(probes[0].collection);
  if (first instanceof SourceError && probes.every(isMistake)) throw first;
  return (frame) => {
    const condition = conditionAt(frame.probe.collection);
    return !(condition instanceof SourceError) && new Machine(frame).evaluate(condition) === 1n;
  };
}
