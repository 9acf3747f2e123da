// The JSON form of readings, made either as text or as JavaScript values.

import { type Reading, tupleFields } from "./reading.js";
import { decoded, meaningOf, REPLACEMENT_CHARACTER } from "./scalars.js";
import type { StackEntry } from "./stack.js";
import { unicodeEscape, UNSAFE_CHARACTERS } from "./terminal.js";

export type SnapshotValue =
  | null
  | boolean
  | number
  | bigint
  | string
  | readonly SnapshotValue[]
  | readonly StackEntry[]
  | { readonly [member: string]: SnapshotValue };

export interface JsonBuilder<T> {
  plain(value: null | boolean | number | string): T;
  integer(value: bigint): T;
  float(digits: string): T;
  array(items: T[]): T;
  object(members: (readonly [string, T])[]): T;
}

/** JSON allows characters that can steer a terminal, so those are escaped too. */
function quoted(text: string): string {
  return /^[ !#-[\]-~]*$/.test(text) ? `"${text}"` : JSON.stringify(text).replace(UNSAFE_CHARACTERS, unicodeEscape);
}

export const AS_TEXT: JsonBuilder<string> = {
  plain: (value) => (typeof value === "string" ? quoted(value) : String(value)),
  integer: String,
  float: (digits) => digits,
  array: (items) => `[${items.join()}]`,
  object: (members) => `{${members.map(([name, value]) => `${quoted(name)}:${value}`).join()}}`,
};

export const AS_VALUES: JsonBuilder<SnapshotValue> = {
  plain: (value) => value,
  integer: (value) => (Number.isSafeInteger(Number(value)) ? Number(value) : value),
  float: (digits) => (digits === "-0" || String(Number(digits)) === digits ? Number(digits) : digits),
  array: (items) => items,
  object: Object.fromEntries,
};

/** Converts the readings of one snapshot, and notes by its path each part that JSON cannot show as it is. */
export class JsonConversion<T> {
  readonly #missing: [string, T][] = [];
  readonly #truncated: T[] = [];
  readonly #bytes: [string, T][] = [];

  constructor(private readonly build: JsonBuilder<T>) {}

  /** The keys that follow `values` in a snapshot. */
  get notes(): [string, T][] {
    const notes: [string, T][] = [];
    if (this.#missing.length > 0) notes.push(["missing", this.build.object(this.#missing)]);
    if (this.#truncated.length > 0) notes.push(["truncated", this.build.array(this.#truncated)]);
    if (this.#bytes.length > 0) notes.push(["bytes", this.build.object(this.#bytes)]);
    return notes;
  }

  convert(reading: Reading, path: string): T {
    const { build } = this;
    if ("cut" in reading && reading.cut) this.#truncated.push(build.plain(path));
    switch (reading.kind) {
      case "scalar": {
        const meaning = meaningOf(reading.type, reading.bits);
        if (meaning.kind === "integer") return build.integer(meaning.value);
        if (meaning.kind === "float") return build.float(meaning.digits);
        return build.plain(meaning.kind === "boolean" ? meaning.value : meaning.text);
      }
      case "text": {
        const text = decoded(reading);
        if (text.includes(REPLACEMENT_CHARACTER)) {
          this.#bytes.push([path, build.plain(Buffer.from(reading.bytes).toString("hex"))]);
        }
        return build.plain(text);
      }
      case "array":
        return build.array(reading.items.map((item, index) => this.convert(item, `${path}[${index}]`)));
      case "record": {
        const members = reading.members.map(
          ([name, member]) => [name, this.convert(member, `${path}.${name}`)] as const,
        );
        return tupleFields(reading) ? build.array(members.map(([, member]) => member)) : build.object(members);
      }
      case "variant":
        return this.#variant(reading.name, reading.fields, `${path}.${reading.name}`);
      case "stack":
        return build.array(reading.entries.map((entry) => build.object(this.plainMembers({ ...entry }))));
      case "missing":
        this.#missing.push([path, build.plain(reading.why)]);
        return build.plain(null);
    }
  }

  plainMembers(members: Record<string, null | number | string>): [string, T][] {
    return Object.entries(members).map(([name, value]) => [name, this.build.plain(value)]);
  }

  #variant(name: string, fields: Reading, path: string): T {
    if (fields.kind === "record" && fields.members.length === 0) return this.build.plain(name);
    const [only, second] = tupleFields(fields) ?? [];
    return this.build.object([[name, only && !second ? this.convert(only, `${path}.0`) : this.convert(fields, path)]]);
  }
}
