import { expect, test } from "vitest";
import { parseLocation } from "../../../host/compile/language/tracepoint.js";
import { listMatching } from "../../../host/compile/sites/listing.js";
import { resolveSites } from "../../../host/compile/sites/resolve.js";
import { Program } from "../../../host/symbols/program.js";
import { compile } from "../../support/compile.js";
import { record, valuesOf } from "../../support/tracepin.js";
import { linesOfPeer, tally } from "./support.js";

const library = () => compile("events/library.c", "gcc -O2 -g -shared -fPIC", "libshop.so");
const build = (compiler: string) => compile("events/library_calls.c", `${compiler} -O2 -g ${library()}`);

test.each([
  ["a lazy .plt", "gcc -fno-pie -no-pie"],
  [".plt.sec, bound at once", "gcc -fcf-protection -Wl,-z,ibtplt,-z,now"],
  ["the offset table, with -fno-plt", "gcc -fno-plt"],
  ["a register that clang loads once", "clang -fno-plt -fno-unroll-loops"],
  ["lld's table", "gcc -fuse-ld=lld"],
  ["mold's table", "gcc -fuse-ld=mold"],
])("calls through %s have their arguments and results", (_, compiler) => {
  const own = "plt:{weigh,spread,refuse}";
  const run = record([own, `${own}%return`, "plt:spread collect $arg6, $stack"], build(compiler));
  const at = (tracepoint: number) => run.snapshots.filter((it) => it.tracepoint === tracepoint);

  expect(run).toMatchObject({ stdout: "999\n", stderr: expect.not.stringContaining("warning") });
  expect(at(1)).toMatchObject([
    ...[0, 1, 2].map((count) => ({ function: "weigh", values: { item: "pear", count } })),
    { function: "spread", values: { f: 6, seventh: 70, at: { x: 7, y: 8, z: 900 } } },
    { function: "refuse", values: { code: 5 } },
  ]);
  expect(valuesOf(at(2), "$retval")).toEqual([0, 4, 8, 991.5, -5]);
  expect(at(3)[0].values.$arg6).toBe(70);
  expect(
    at(3)[0]
      .values.$stack.slice(0, 2)
      .map((entry) => entry.function),
  ).toEqual(["spread", "main"]);
});

test("string functions have parameters, and each module's calls are its own", () => {
  const tracepoints = ["plt:str*", "plt:libshop.so!str*", "plt:libshop.so!strlen%return collect $retval"];
  expect(record(tracepoints, build("gcc -fno-plt")).snapshots).toMatchObject([
    ...[0, 1, 2].flatMap(() => [
      { tracepoint: 2, function: "strlen", values: { s: "pear" } },
      { tracepoint: 3, values: { $retval: 4 } },
    ]),
    { tracepoint: 1, function: "strcmp", values: { s1: "pear" } },
  ]);
});

test("counts equal ltrace's on a real program", () => {
  const command = ["/bin/tar", "--create", "--file=/dev/null", "--directory=/usr/share/doc", "bash"];
  const expected = linesOfPeer(["ltrace"], command).flatMap((line) => /^(\w+)\(/.exec(line)?.[1] ?? []);
  const counts = tally(record("plt:* collect $arg0", command).snapshots.map((it) => it.function));
  expect(expected.length).toBeGreaterThan(100);
  // tar takes the address of `free`, so its stub is outside the table that ltrace watches.
  expect(counts).toEqual({ ...tally(expected), free: expect.any(Number) });
});

test("imports are listed, and a wrong name gets a suggestion", () => {
  const program = Program.ofFile(build("gcc -fno-plt"));
  const names = listMatching(program, "plt:*").map((it) => it.kind === "plt" && it.function);
  expect(names.sort()).toEqual(["exit", "printf", "refuse", "spread", "strcmp", "weigh"]);
  expect(() => resolveSites(program, parseLocation("plt:wiegh"))).toThrow(
    expect.objectContaining({ hints: expect.arrayContaining(["did you mean `weigh`?"]) }),
  );
  program.close();
});
