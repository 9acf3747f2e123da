import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, record, startTracepin, tracepin, until } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";

function within(call: string, tracepoints: string[], parameters: number[], flags: string[] = []) {
  const command = [compile("steering/requests.c", "gcc -O1 -g -pthread"), ...parameters.map(String)];
  const run = record(tracepoints, command, ["--within", call, ...flags]);
  const threads = new Map<number, string[]>();
  for (const { tid, function: name, values } of run.snapshots) {
    const event = "$retval" in values ? `returns ${values.$retval}` : `${name} ${Object.values(values).join(" ")}`;
    threads.set(tid, (threads.get(tid) ?? []).concat(event));
  }
  const times = run.snapshots.map(({ time }) => time);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  return { ...run, threads: [...threads.values()] };
}

const whole = (id: number, inner: string[] = []) => [
  `handle ${id}`,
  `work ${id} 0`,
  ...inner,
  `work ${id} 1`,
  `returns ${-id}`,
];

test("a slow call is kept whole, while another thread runs through many that are not", () => {
  const { snapshots, threads, info } = within("handle if $duration > 150ms", ["work"], [30_000]);
  for (const events of threads) expect(events.join()).toContain(whole(7).join());
  expect(threads).toHaveLength(2);
  // A loaded machine can make any call slow.
  const durations = snapshots.flatMap(({ values }) => values.$duration ?? []);
  expect(durations.filter((duration) => duration > 150e6).length).toBeGreaterThanOrEqual(2);
  expect(snapshots.length).toBeLessThanOrEqual(4 * durations.length);
  expect(info).toMatchObject({
    lost: 0,
    tracepoints: [{ hits: 2 * (3 * 30_000 + 1) }, { hits: 2 * 30_001 }, { hits: durations.length }],
  });
});

test("calls inside a match are kept, a match inside another call is, and one that never returns is not", () => {
  expect(within("handle if id == 8 || id == 9 || id == 11", ["work"], [20]).threads).toEqual(
    Array(2).fill([...whole(8, whole(1008)), ...whole(11)]),
  );
  expect(within("handle", ["work"], [2]).threads).toEqual(Array(2).fill([...whole(0), ...whole(1)]));
  expect(within("handle if id == 1008", ["work", "handle", "handle%return"], [20]).threads).toEqual(
    Array(2).fill(whole(1008)),
  );
});

test.each([[[]], [["--max-overhead", "5%"]]])(
  "a call that ends in a tail call is matched at its callee's return, with %j",
  (more) => {
    const flags = ["--within", "handle if $retval == -2", ...more];
    const { snapshots } = record(["work"], [compile("steering/handed_on.c", "gcc -O2 -g")], flags);
    expect(snapshots.map(({ function: name, values }) => `${name} ${values.id ?? values.$retval}`)).toEqual([
      "handle 2",
      "work 2",
      "handle -2",
    ]);
  },
);

test("a call that is left by longjmp far down the stack keeps nothing after its caller's return", () => {
  const { snapshots } = record(["work"], [compile("steering/large_frames.c", "gcc -O2 -g")], ["--within", "handle"]);
  const worked = snapshots.filter(({ function: name }) => name === "work").map(({ values }) => values.id);
  expect(worked).toEqual([1, 0, 1, 0]);
});

test.each([[[]], [["thread"]]])(
  "a call that is abandoned far down does not hold up live output, with %j",
  async (words) => {
    const flags = ["-e", "handle", "--within", "handle if $retval == 1"];
    const run = startTracepin(["trace", ...flags, "--", compile("steering/far_jump.c"), ...words]);
    await until(() => run.stdout.includes("$retval = 1"));
    run.child.stdin.end();
    await run.ended;
    expect(run.stdout.match(/id = \d/g)).toEqual(["id = 1"]);
  },
);

test("a call without a condition is kept whole among coroutines", () => {
  const command = [compile("analysis/echoes.c", "gcc -O2 -g -pthread -fno-builtin"), "turns"];
  const ends = ["suspend", "suspend%return"];
  const kept = record(["mark"], command, ["--within", "suspend"]).snapshots.filter((it) => it.function === "suspend");
  const valuesOf = ({ values }) => [values.n, values.$retval];
  expect(kept.map(valuesOf)).toEqual(record(ends, command).snapshots.map(valuesOf));
});

test("a call whose entry only the user's tracepoint records does not hold an earlier, deeper one", () => {
  const { file } = within("handle if id == 1008 || id == 11", ["handle if id > 10"], [20]);
  const lines = jsonLines(tracepin(["report", "--tree", "--json", file]).stdout);
  const calls = lines.filter((line) => line.return).map((call) => [call.return.$retval, call.depth].join());
  expect(calls).toEqual(["-1008,0", "-11,0", "-1008,0", "-11,0"]);
});

test("a limit counts only the snapshots that are kept", () => {
  const { info, snapshots } = within("handle if id == 11", ["work limit 1"], [20]);
  expect(snapshots.filter(({ tracepoint }) => tracepoint === 1).map(({ values }) => values)).toEqual([
    { id: 11, piece: 0 },
  ]);
  expect(info.stop).toBe("limit");
});

test("what a long call has no room for is counted as lost", () => {
  const pieces = 30_000;
  const flags = ["--buffer-size", "16K", "--on-full", "wait"];
  const { info, snapshots } = within("handle if id == 10", ["work"], [12, pieces], flags);
  expect(info.lost).toBeGreaterThan(0);
  expect(info.lost + snapshots.length).toBe(2 * (pieces + 2));
});

test("in Go it follows the goroutine, whichever threads run it", () => {
  const flags = ["--within", "main.handle if id == 7 || id == 30"];
  const { snapshots } = record("main.work collect id, piece", buildGo("steering/requests.go"), flags);
  const events = (id: number) =>
    snapshots
      .filter(({ values }) => values.id === id || values.$retval === -id)
      .map(({ values }) => values.piece ?? "handle");
  expect([events(7), events(30)]).toEqual(Array(2).fill(["handle", 0, 1, 2, "handle"]));
  expect(snapshots).toHaveLength(10);
});

test("`trace --tree` shows the calls as they come, and finds their returns by itself", () => {
  const command = [compile("steering/requests.c", "gcc -O1 -g -pthread"), 9];
  const flags = ["--tree", "--depth", "2", "-e", "requests!work", "--within", "handle if id == 8"];
  const { stdout } = tracepin(["trace", ...flags, "--", ...command]);
  expect(stdout).toMatch(/\| {3}work\(id = 8, piece = 1\) = 8000025;/);
  expect(stdout).toMatch(/\| {3}handle\(id = 1008\)/);
  expect(stdout).not.toContain("work(id = 1008");
});

test("anything but a function and a condition is refused", () => {
  const { status, stderr } = tracepin(["record", "-e", "work", "--within", "requests.c:20", "--", "true"]);
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining("--within takes a function") });
});
