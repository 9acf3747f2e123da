import { expect, test } from "vitest";
import { slowRequests } from "../../support/slow-requests.js";
import { record, tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";

const requests = () => buildGo("steering/requests.go");

test("--within keeps a server's slow requests whole, with the goroutines that they start, and nothing else", async () => {
  const server = buildGo("steering/http_load.go", "-ldflags=-s -w");
  const work = "main.work collect $arg0 as id, $arg1 as piece, $parent_task";
  for (const { task, hits } of await slowRequests(server, "main.handle", work, 5)) {
    expect(hits.map(({ values }) => values.piece)).toEqual([0, 1, 2, 3, 4]);
    expect([hits[0].task, hits[1].values.$parent_task]).toEqual([task, task]);
    expect(hits[2].values.$parent_task).toBe(hits[1].task);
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
