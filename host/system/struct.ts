/** The offsets of a C struct's fields, as generated/layout.ts gives them. */
type Layout<Field extends string> = Readonly<Record<Field | "size", number>>;

/** A bigint is stored in 64 bits, a number in 32, and bytes as they are. */
type Fields<Field extends string> = Partial<Record<Exclude<Field, "size">, bigint | number | Uint8Array>>;

/** An array of structs, one for each item. */
export function packArray<Field extends string, T>(
  layout: Layout<Field>,
  items: readonly T[],
  fieldsOf: (item: T) => Fields<NoInfer<Field>>,
): Buffer {
  const bytes = Buffer.alloc(items.length * layout.size);
  items.forEach((item, index) => {
    const fields = fieldsOf(item);
    for (const name in fields) {
      const value = fields[name as keyof typeof fields] as bigint | number | Uint8Array;
      const at = index * layout.size + layout[name as Field];
      if (typeof value === "bigint") bytes.writeBigUInt64LE(value, at);
      else if (typeof value === "number") bytes.writeUInt32LE(value, at);
      else bytes.set(value, at);
    }
  });
  return bytes;
}

export function packStruct<Field extends string>(layout: Layout<Field>, fields: Fields<NoInfer<Field>>): Buffer {
  return packArray(layout, [fields], (only) => only);
}

export function packWord(value: bigint): Buffer {
  return Buffer.from(BigUint64Array.of(value).buffer);
}
