/** The offsets of a C struct's fields, as generated/layout.ts gives them. */
type Layout<Field extends string> = Readonly<Record<Field | "size", number>>;

/** A bigint is stored in 64 bits, a number in 32, and bytes as they are. */
type Fields<Field extends string> = Partial<Record<Exclude<Field, "size">, bigint | number | Uint8Array>>;

export function packStruct<Field extends string>(layout: Layout<Field>, fields: Fields<NoInfer<Field>>): Buffer {
  const bytes = Buffer.alloc(layout.size);
  for (const [name, value] of Object.entries(fields) as [Field, bigint | number | Uint8Array][]) {
    if (typeof value === "bigint") bytes.writeBigUInt64LE(value, layout[name]);
    else if (typeof value === "number") bytes.writeUInt32LE(value, layout[name]);
    else bytes.set(value, layout[name]);
  }
  return bytes;
}

export function packWord(value: bigint): Buffer {
  return Buffer.from(BigUint64Array.of(value).buffer);
}
