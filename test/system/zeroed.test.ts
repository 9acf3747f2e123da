import { expect, test } from "vitest";
import { libc } from "../../host/system/libc.js";
import { lazilyZeroed } from "../../host/system/zeroed.js";

const malloc = libc.func("uintptr_t malloc(size_t)");
const memset = libc.func("void memset(uintptr_t, int, size_t)");
const free = libc.func("void free(uintptr_t)");

test.each([0, 100, 8191, 8192, 12_289, 100_001])("%i bytes are zero where malloc has just had other data", (size) => {
  const used = malloc(size);
  memset(used, 0xff, size);
  free(used);
  expect(lazilyZeroed(size).equals(Buffer.alloc(size))).toBe(true);
});
