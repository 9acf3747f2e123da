// The values of a query's result as JSON, with every digit.

import * as duck from "@duckdb/node-api";
import { floatText } from "../../trace/values/scalars.js";
import { AS_TEXT } from "../../trace/values/json.js";
import { unicodeEscape, UNSAFE_CHARACTERS } from "../../trace/values/terminal.js";

const { DuckDBTypeId: Id } = duck;

function floatJson(value: number, isSingle: boolean): string {
  const bits = isSingle
    ? BigInt(new Uint32Array(Float32Array.of(value).buffer)[0]!)
    : new BigUint64Array(Float64Array.of(value).buffer)[0]!;
  const text = floatText(isSingle ? "f32" : "f64", bits);
  return Number.isFinite(value) ? text : AS_TEXT.plain(text);
}

/** Its line breaks can only be between tokens. DuckDB takes `NaN` and trailing commas for JSON, so it is checked. */
function embeddedJson(text: string): string {
  try {
    JSON.parse(text);
    return text.replace(/[\n\r\t]/g, " ").replace(UNSAFE_CHARACTERS, unicodeEscape);
  } catch {
    return AS_TEXT.plain(text);
  }
}

export function jsonOf(value: duck.DuckDBValue, type: duck.DuckDBType): string {
  if (value === null || typeof value === "boolean" || typeof value === "bigint") return String(value);
  if (typeof value === "number") {
    return type.typeId === Id.FLOAT || !Number.isFinite(value)
      ? floatJson(value, type.typeId === Id.FLOAT)
      : String(value);
  }
  if (typeof value === "string") return type.alias === "JSON" ? embeddedJson(value) : AS_TEXT.plain(value);
  switch (type.typeId) {
    case Id.DECIMAL:
      return String(value);
    case Id.LIST:
    case Id.ARRAY:
      return AS_TEXT.array((value as duck.DuckDBListValue).items.map((item) => jsonOf(item, type.valueType)));
    case Id.STRUCT: {
      if (value instanceof duck.DuckDBTupleValue)
        return AS_TEXT.array(value.items.map((item, at) => jsonOf(item, type.entryTypes[at]!)));
      const { entries } = value as duck.DuckDBStructValue;
      return AS_TEXT.object(
        type.entryNames.map((name, at) => [name, jsonOf(entries[name] ?? null, type.entryTypes[at]!)]),
      );
    }
    case Id.MAP:
      return AS_TEXT.object(
        (value as duck.DuckDBMapValue).entries.map((entry) => [
          textOf(entry.key, type.keyType),
          jsonOf(entry.value, type.valueType),
        ]),
      );
    case Id.UNION: {
      const { tag, value: held } = value as duck.DuckDBUnionValue;
      return jsonOf(held, type.memberTypeForTag(tag));
    }
    default:
      return AS_TEXT.plain(String(value));
  }
}

/** As JSON, but a text has no quotes. */
export function textOf(value: duck.DuckDBValue, type: duck.DuckDBType): string {
  if (value === null) return "NULL";
  const json = jsonOf(value, type);
  return json.startsWith('"') ? (JSON.parse(json) as string) : json;
}

export function isNumeric(type: duck.DuckDBType): boolean {
  return /INT|FLOAT|DOUBLE|DECIMAL/.test(Id[type.typeId]) && type.typeId !== Id.INTERVAL;
}
