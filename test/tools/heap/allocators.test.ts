import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { figuresByStack, recordHeap } from "./support.js";

// With frame pointers, a caller is found only if rbp is right at the allocator's tail calls.
const C = "-O2 -g -w -fno-builtin -fno-omit-frame-pointer";
const JEMALLOC = { env: { ...process.env, LD_PRELOAD: "libjemalloc.so.2" } };

const FAMILY = {
  "by_malloc main": [2, 1101, 1, 101],
  "by_empty main": [1, 0, 1, 0],
  "by_calloc main": [1, 102, 1, 102],
  "by_realloc_of_null main": [1, 103, 1, 103],
  "by_realloc main": [4, 10 + 2 ** 20 + 2 ** 22 + 104, 1, 104],
  "by_reallocarray main": [2, 115, 1, 105],
  "by_posix_memalign main": [2, 106, 2, 106],
  "by_aligned_alloc main": [2, 136, 2, 136],
  "by_memalign main": [2, 108, 2, 108],
  "by_valloc main": [1, 109, 1, 109],
  "by_failing main": [1, 112, 1, 112],
};
const IN_GLIBC = { "by_pvalloc main": [1, 110, 1, 110], "by_shrinking_to_nothing main": [1, 111, 0, 0] };
// Its realloc to no bytes gives a block.
const IN_MUSL = { "by_shrinking_to_nothing main": [2, 111, 0, 0] };

test.each([
  ["glibc", `gcc ${C}`, IN_GLIBC, {}],
  ["static glibc, which has no debug symbols", `gcc -static ${C}`, IN_GLIBC, {}],
  ["musl", `musl-gcc ${C}`, IN_MUSL, {}],
  ["static musl", `musl-gcc -static ${C}`, IN_MUSL, {}],
  ["a preloaded jemalloc", `gcc ${C}`, IN_GLIBC, JEMALLOC],
])("each call of the malloc family counts once, for its caller: %s", (_, compiler, particular, options) => {
  const { stacks } = recordHeap([compile("heap/family.c", compiler)], [], options);
  expect(figuresByStack(stacks, /main$/)).toEqual({ ...FAMILY, ...particular });
  const failing = stacks.filter(({ failures }) => failures > 0);
  expect(failing).toMatchObject([{ stack: ["by_failing", "main"], failures: 6 }]);
});

test.each([
  ["libstdc++", "g++ -O2 -g -w", {}],
  ["the program's own, with a header", "g++ -O2 -g -w -DREPLACED", {}],
  ["a preloaded jemalloc", "g++ -O2 -g -w", JEMALLOC],
])("each form of new and delete counts once, with the size that was asked for: %s", (_, compiler, options) => {
  const { stacks } = recordHeap([compile("heap/operators.cc", compiler)], [], options);
  const isOfProgram = ({ stack, allocations, liveAllocations }) =>
    stack[0] === "__cxa_allocate_exception" ? liveAllocations > 0 : allocations > 0;
  expect(figuresByStack(stacks.filter(isOfProgram), /main$/)).toEqual({
    "by_new main": [4, 3101, 1, 101],
    "by_array_new main": [4, 3102, 1, 102],
    "by_aligned_new main": [4, 3103, 1, 103],
    "by_aligned_array_new main": [4, 3104, 1, 104],
    "by_empty_new main": [2, 1, 2, 1],
    "by_failing main": [1, 105, 1, 105],
  });
});

test("what a library's constructor allocates is seen, with a whole stack", () => {
  const library = compile("heap/plugin.cc", "g++ -O2 -g -shared -fPIC");
  const env = { ...process.env, LD_PRELOAD: library };
  const { stacks } = recordHeap([compile("heap/family.c", `gcc ${C}`)], [], { env });
  const early = stacks.filter(({ stack }) => stack[0] === "at_load");
  expect(early).toMatchObject([{ liveAllocations: 1, liveBytes: 77 }]);
  expect(early[0].truncated).toBeUndefined();
});
