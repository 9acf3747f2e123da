import { expect, test } from "vitest";
import { compile, scratchDirectory } from "../support/compile.js";
import { record, tracepin } from "../support/tracepin.js";
import { lineWith } from "./support/hits.js";

const SOURCE = "debuginfo/solver.f90";
const at = (name: string) => `solver.f90:${lineWith(SOURCE, `! in ${name}`).line}`;
const build = (flags: string) => compile(SOURCE, `gfortran -fno-inline -J${scratchDirectory()} ${flags}`);

// prettier-ignore
const COLUMNS = [[11, 21], [12, 22], [13, 23]];
const MOON = { id: 3, tag: "luna", cells: [7, 8, 9], path: [0.25, 0.75] };

test.each(["-O0 -g", "-O0 -gdwarf-4", "-O2 -g"])(
  "Fortran's arguments, arrays and strings are read with %s",
  (flags) => {
    const { snapshots } = record(
      [
        "advance",
        "spelled collect a, e, scale, word, last",
        "shaped",
        "move if it.path(2) > 0.5",
        "twice%return collect $retval",
        `${at("sized")} collect grid, grid(2, 0), GRID(1, 2), grid(3, 0), rest, rest(2)`,
        `${at("solver")} collect $locals`,
        `${at("solver")} collect weights, weights[0], table, table(3, -1), unused, moon.cells(-1), title == "orbit"`,
      ],
      build(flags),
    );
    const of = (tracepoint: number) => snapshots.filter((it) => it.tracepoint === tracepoint);
    const values = (tracepoint: number) => of(tracepoint).map((it) => it.values);
    expect(values(1)).toEqual([{ n: 7, dt: 0.25, label: "first", times: 9, done: true }]);
    expect(values(2)).toEqual([{ a: 1, e: 5, scale: 6.5, word: "sum", last: 8 }]);
    // prettier-ignore
    expect(values(3)).toEqual([
    { grid: [COLUMNS[0], COLUMNS[2]], row: [21, 22, 23], extra: null },
    { grid: [[1, 2], [3, 4]], row: [13, 12, 11], extra: 6 },
  ]);
    expect(values(4)).toEqual([{ it: MOON }]);
    expect(values(5)).toEqual([{ $retval: 2.5 }]);
    expect(Object.values(values(6)[0])).toEqual([COLUMNS, 21, 13, null, null, 21]);
    expect(values(7)[0]).toMatchObject({
      grid: COLUMNS,
      backwards: [13, 12, 11],
      moon: MOON,
      names: ["ab ", "cde"],
      title: "orbit",
      shared: 77,
    });
    expect(of(7)[0].missing).toEqual({ nowhere: "not associated" });
    // prettier-ignore
    expect(Object.values(values(8)[0])).toEqual([[0.5, 1.5, 2.5], 0.5, [[1, 2], [3, 4]], 2, null, 7, true]);
    expect(of(8)[0].missing).toEqual({ unused: "not allocated" });
  },
);

test("an array of two dimensions is not indexed as C's are", () => {
  const { status, stderr } = tracepin(["trace", "-e", `${at("solver")} collect grid[1][2]`, "--", build("-g")]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("this array takes 2 subscripts")]);
});
