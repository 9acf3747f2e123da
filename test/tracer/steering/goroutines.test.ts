import { expect, test } from "vitest";
import { attachTo, readTrace, record, Started, tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";

const requests = () => buildGo("steering/requests.go");

test("--within keeps a server's slow requests whole, with the goroutines that they start, and nothing else", async () => {
  const server = await new Started([buildGo("steering/http_load.go", "-ldflags=-s -w")]).printed("listening");
  const within = ["--within", "main.handle if $duration > 250ms"];
  const run = await attachTo(server.pid, "main.work collect $arg0, $arg1, $parent_task", within);
  server.send();
  const log = (await server.ended).stdout
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line.split(" ").map(Number));
  await run.ended;
  const { snapshots, info } = readTrace(run.file);
  // On a loaded machine, other requests may be slow too.
  const returns = snapshots.filter(({ values }) => "$duration" in values);
  const kept = returns.map(({ values }) => values.$retval);
  expect(kept).toEqual(expect.arrayContaining([500, 1500]));
  expect(kept).toEqual(expect.arrayContaining(log.filter(([, , took]) => took > 251e6).map(([id]) => id)));
  expect([snapshots.length, info.lost]).toEqual([7 * kept.length, 0]);
  for (const { task, values } of returns) {
    const [id, goroutine, took] = log.find(([id]) => id === values.$retval)!;
    const work = snapshots.filter((it) => it.tracepoint === 1 && it.values.$arg0 === id);
    expect(work.map((it) => it.values.$arg1)).toEqual([0, 1, 2, 3, 4]);
    expect([task, work[0].task, work[1].values.$parent_task]).toEqual([goroutine, goroutine, goroutine]);
    expect(work[2].values.$parent_task).toBe(work[1].task);
    expect(values.$duration).toBeGreaterThan(0.99 * took);
  }
});

test("$self-> variables follow a goroutine", () => {
  const { snapshots } = record("main.work collect id, $self->sum += id + 1 as sum, piece", requests());
  expect(snapshots).toHaveLength(120);
  for (const { values } of snapshots) expect(values.sum).toBe((values.id + 1) * (values.piece + 1));
});

test("replay steps through one goroutine", () => {
  const { file, snapshots } = record("main.work collect id, piece", requests());
  const input = "tfind 0\nstep\nstep\nprint id * 10 + piece\n";
  expect(tracepin(["replay", file], { input }).stdout).toContain(`$1 = ${snapshots[0].values.id * 10 + 2}\n`);
});

test.each([
  ["in the program", "self->id = id + 1; self->ids[7] = id + 1;"],
  ["in the host", "self->id = strtoll(lltostr(id + 1)); self->ids[7] = self->id;"],
])("a script's self-> variables follow a goroutine, %s", (_, assignments) => {
  const script = `pid$target::main.handle:entry { ${assignments} }
    pid$target::main.handle:return /self->id/ { printf("%d %d %d\\n", self->id - 1, self->ids[7] - 1, -arg1); }`;
  const { stdout, stderr } = tracepin(["script", "-q", "-n", script, "--", requests()]);
  const expected = Array.from({ length: 40 }, (_, id) => `${id} ${id} ${id}`);
  expect(stdout.trim().split("\n").sort(), stderr).toEqual(expected.sort());
});
