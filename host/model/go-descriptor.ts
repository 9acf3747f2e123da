// Go's `internal/abi.Type`, by which an interface tells its type. These are the same from Go 1.17 on.

/** Offsets of its fields. */
export const DESCRIPTOR = { size: 0, hash: 16, flags: 20, kind: 23, name: 40 } as const;

/** The bits of `kind` that hold a `reflect.Kind`. */
export const KIND_MASK = 31;
export const POINTER_KIND = 22;
