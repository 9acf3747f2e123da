// A fiber may have no room to spare, so nothing of tracepin's may be written under the program's stack pointer.

import { describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { readTrace, valuesOf } from "../../support/tracepin.js";
import { readLcov } from "../../tools/cover/support.js";
import { attach, END_OF_ROUND, finish, leave, makeRound, READY, start, untraced, WAYS_IN } from "./support.js";

const PLACES = ["main", "old thread", "new thread", "handler"];
const LEAVES = PLACES.map((place) => `leaf_in_${place.replace(" ", "_")}`);
const RESULTS = [7001, 7002, 7003, 7004];
const ROUND = PLACES.map((place, index) => `${place}: ${RESULTS[index]}, 0 changed, own sigaltstack\n`).join("");

const collects = (expression: string, values: unknown[]) => (file: string) =>
  expect(valuesOf(readTrace(file).snapshots, expression)).toEqual(values);

const USES: [string, string[], (file: string) => void][] = [
  ["a jump", ["record", "--method=jump", "-e", "leaf_* collect n"], collects("n", [7, 7, 7, 7])],
  ["a trap", ["record", "--method=trap", "-e", "leaf_* collect n"], collects("n", [7, 7, 7, 7])],
  [
    "a bad pointer",
    ["record", "-e", "leaf_* collect *pointer"],
    (file) =>
      expect(readTrace(file).snapshots).toMatchObject(
        LEAVES.map(() => ({ missing: { "*pointer": expect.stringContaining("0x100000000000") } })),
      ),
  ],
  [
    "$stack",
    ["record", "-e", "leaf_* collect $stack"],
    (file) =>
      expect(valuesOf(readTrace(file).snapshots, "$stack").map((stack) => JSON.stringify(stack))).toEqual(
        LEAVES.map((leaf) => expect.stringContaining(leaf)),
      ),
  ],
  ["a return", ["record", "-e", "leaf_*%return collect $retval"], collects("$retval", RESULTS)],
  [
    "cover",
    ["cover"],
    (file) => expect(LEAVES.filter((leaf) => readLcov(file)["stack.c"].functions.get(leaf))).toEqual(LEAVES),
  ],
];

// The loader's lazy binding would overflow the handler's small stack.
describe.each([
  ["glibc", "gcc -Wl,-z,now"],
  ["static glibc", "gcc -static"],
  ["musl", "musl-gcc"],
])("on %s", (_, compiler) => {
  const command = (name = "calls") => [compile("harm/stack.c", `${compiler} -O2 -g -pthread`), name];
  const output = (rounds: number) => ({ status: 0, stdout: READY + (ROUND + END_OF_ROUND).repeat(rounds) });
  const parked = { status: 0, stdout: `${READY}read 1, 0 changed\n${END_OF_ROUND}` };

  test("the paint is whole untraced", () => {
    expect(untraced(command(), 2)).toMatchObject(output(2));
    expect(untraced(command("parked"))).toMatchObject(parked);
  });

  test.each(USES)("%s changes no byte of a launched program's stacks", async (_, args, expectRecorded) => {
    const run = await WAYS_IN.launched(args, command());

    expect(run).toMatchObject(output(1));
    expectRecorded(run.file);
  });

  test.each(USES)("%s changes none when attached, and sigaltstack is kept after", async (_, args, expectRecorded) => {
    const program = await start(command());
    const run = await attach(args, program);

    await makeRound(program);
    const { status } = await leave(run);
    await makeRound(program);

    expect(await finish(program)).toMatchObject(output(2));
    expect(status).toBe(0);
    expectRecorded(run.file);
  });

  test("attaching and leaving change no byte under the only thread, which waits on a fiber", async () => {
    const program = await start(command("parked"));

    const { status } = await leave(await attach(["record", "-e", "leaf_*"], program));
    await makeRound(program);

    expect(await finish(program)).toMatchObject(parked);
    expect(status).toBe(0);
  });
});

test("finishing a blocked write takes no more stack than a goroutine has to spare", async () => {
  const run = await WAYS_IN.attached(["record", "-e", "main collect $rax"], [compile("harm/cramped.c")]);

  expect(run).toMatchObject({ status: 0, stdout: `${READY}1048576 written, neighbour intact\n` });
});
