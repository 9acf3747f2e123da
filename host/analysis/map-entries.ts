import { isAsciiText, isNumber, type Reading, recordReading, TextReading } from "../trace/values/reading.js";
import type { ValueType } from "./value-types.js";

/**
 * Gives a map's entries, each a record of `key` and `value`. Gives undefined for what is no map, or has keys that a column
 * cannot hold: an integer that is missing, or that comes twice as the map changes.
 */
export function mapEntries(keyType: ValueType): (reading: Reading) => Reading[] | undefined {
  const hasTextKeys = keyType.kind === "text";
  return (reading) => {
    if (reading.kind !== "record" || !reading.keys) return undefined;
    const { keys, members } = reading;
    if (!hasTextKeys && new Set(keys.filter(isNumber).map(({ bits }) => bits)).size < keys.length) return undefined;
    return members.map((member, index) => {
      const own = keys[index]!;
      const key = hasTextKeys && !isAsciiText(own, member[0]) ? new TextReading(Buffer.from(member[0])) : own;
      return recordReading([
        ["key", key, undefined],
        ["value", member[1], undefined],
      ]);
    });
  };
}
