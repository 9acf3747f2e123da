// Request N of the service has the size 100 + N * 37 % 400, and `handle` returns N + size / 10 + 1, with 1 more for the 16th.

import { readFileSync } from "node:fs";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { CallFilter } from "../../host/analysis/call-filter.js";
import { openTrace } from "../../host/index.js";
import { TraceFile } from "../../host/trace/trace-file.js";
import { compile } from "../support/compile.js";
import { jsonLines, record, tracepin } from "../support/tracepin.js";
import { replayOf } from "../ui/replay/ledger.js";

const [ENTRY, SECOND_ENTRY, RETURN, RARE_RETURN] = [1, 2, 3, 4];

let run: ReturnType<typeof record>;
beforeAll(() => {
  const tracepoints = [
    "handle collect request->id, request->user",
    "handle collect request->size, request->route.weight",
    "handle%return",
    "handle%return if $retval == 47 collect request->route.ports[2]",
    "look_up%return",
  ];
  run = record(tracepoints, [compile("view/service.c"), "16"]);
});

/** The request and the tracepoint of each of grace's snapshots. */
function named(snapshots: { call?: number; tracepoint: number }[]) {
  return snapshots.flatMap(({ call, tracepoint }) => {
    const { values } = run.snapshots.find((entry) => entry.call === call);
    return values["request->user"] === "grace" ? [[values["request->id"], tracepoint]] : [];
  });
}

function chosen(where: string, selection = {}) {
  const trace = openTrace(run.file);
  const snapshots = [...trace.snapshots({ where, ...selection })];
  trace.close();
  return snapshots;
}

test.each([
  ["request->id == 16 && $duration > 4ms", 16, [ENTRY, RETURN, RARE_RETURN]],
  ["!(request->id != 2 || $retval != 20)", 2, [ENTRY, RETURN]],
  ["request->id == 2 && request->size == 174", 2, [ENTRY, SECOND_ENTRY]],
  ["request->id == 16 && request->route.ports[2] == -16", 16, [ENTRY, RARE_RETURN]],
  [`request->id == 2 && $tracepoint == ${RETURN}`, 2, [RETURN]],
  ["request->id == 2 && $retval == 20 && $tid > 0", 2, [ENTRY, RETURN]],
  ["$retval - request->size / 10 == 4", 3, [SECOND_ENTRY, RETURN]],
  ["$retval / request->route.weight == 40.0", 2, [SECOND_ENTRY, RETURN]],
  // What one snapshot decides alone brings no other.
  ["request->id > 1 && request->id < 3", 2, [ENTRY]],
  ["request->id == 99 || $retval == 15", 1, [RETURN]],
])("`%s` chooses the ends of request %i that it needs", (where, id, tracepoints) => {
  const ofHandle = chosen(where).filter(({ call }) => call !== undefined);
  expect(named(ofHandle)).toEqual(tracepoints.map((tracepoint) => [id, tracepoint]));
});

test("calls are joined only for a filter that needs it", () => {
  const take = vi.spyOn(CallFilter.prototype, "take");
  onTestFinished(() => take.mockRestore());
  expect(chosen('request->id == 2 && request->user == "grace" && $tid > 0')).toHaveLength(1);
  expect(chosen("$retval > 19 && $retval < 21")).toHaveLength(3);
  expect(take).not.toHaveBeenCalled();
  expect(chosen("request->id == 2 && $retval == 20")).toHaveLength(2 * 3);
  expect(take).toHaveBeenCalled();
});

test("`tfind if` finds both ends in either direction, as its variables change", async () => {
  const trace = TraceFile.open(run.file);
  onTestFinished(() => trace.close());
  const { type } = replayOf(trace);
  const where = 'request->user == "grace" && request->id == $id && $retval > request->size / 10';
  const found = async (command: string) => Number(/frame (\d+)/.exec(await type(`${command} ${where}`))[1]);
  for (const id of [3, 2]) {
    await type("tfind none", `set $id = ${id}`);
    const frames = [
      await found("tfind if"),
      await found("tfind if"),
      await found("tfind if"),
      await found("tfind - if"),
    ];
    const expected = [ENTRY, SECOND_ENTRY, RETURN, SECOND_ENTRY].map((tracepoint) => [id, tracepoint]);
    expect(named(frames.map((frame) => run.snapshots[frame]))).toEqual(expected);
  }
});

test("dump gives the same snapshots from a file, in order, and from a pipe", () => {
  const where = 'request->user == "grace" && $retval > 0';
  const expected = chosen(where).map(({ frame }) => frame);
  expect(expected).toHaveLength(2 * 16);
  const dumped = (path: string, input?: Buffer) =>
    jsonLines(tracepin(["dump", path, "--json", "--where", where], { input }).stdout).map(({ frame }) => frame);
  expect(dumped(run.file)).toEqual(expected);
  expect(dumped("-", readFileSync(run.file))).toEqual(expected);
  expect(chosen(where, { from: expected[1], count: 2 }).map(({ frame }) => frame)).toEqual(expected.slice(1, 3));
});
