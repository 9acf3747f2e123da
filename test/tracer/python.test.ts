import { join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS, scratchDirectory } from "../support/compile.js";
import { lineInDivmod, PYTHON } from "../support/installed.js";
import { stateOf } from "../support/process.js";
import { jsonLines, Started, tracepin } from "../support/tracepin.js";

test("records a running Python, dumps the trace and replays it", async () => {
  const python = await new Started([PYTHON, join(PROGRAMS, "target/divmod_loop.py")]).printed("ready");
  const before = stateOf(python.pid);
  const cwd = scratchDirectory();
  const inside = lineInDivmod();
  const tracepoints = ["builtin_divmod", `bltinmodule.c.h:${inside}`, "libc.so.6!access collect file, type limit 100"];

  const run = tracepin(["record", "-p", python.pid, ...tracepoints.flatMap((it) => ["-e", it])], {
    cwd,
  });

  expect(run).toMatchObject({ status: 0, stdout: "" });
  expect(stateOf(python.pid)).toEqual(before);
  const all = jsonLines(tracepin(["dump", "trace.tpin", "--json"], { cwd }).stdout);
  const first = all.findIndex((snapshot) => snapshot.tracepoint === 1);
  const rounds = Math.floor((all.length - first) / 3);
  const firstCount = Number(all[first + 2].values.file.split("/").at(-1));
  expect(rounds).toBeGreaterThan(10);
  for (let round = 0; round < rounds; round++) {
    const [entry, line, access] = all.slice(first + 3 * round, first + 3 * round + 3);
    const count = firstCount + round;
    expect(entry).toMatchObject({ tracepoint: 1, function: "builtin_divmod", pid: python.pid, tid: python.pid });
    expect(entry.values.nargs).toBe(2);
    expect(line).toMatchObject({ tracepoint: 2, line: inside, values: entry.values });
    expect(access).toMatchObject({ tracepoint: 3, values: { file: `/no/such/file/${count}`, type: count % 8 } });
  }

  const text = tracepin(["dump", "trace.tpin", "--from", first + 2, "--count", 1], { cwd }).stdout;
  expect(text).toContain(`file = "/no/such/file/${firstCount}", type = ${firstCount % 8}`);
  const input = `tfind ${first}\ntdump\nprint nargs * 21\ntfind tracepoint 3\nprint file\n`;
  const replay = tracepin(["replay", "trace.tpin"], { cwd, input });
  expect(replay.stdout).toContain("nargs = 2");
  expect(replay.stdout).toMatch(/ = 42$/m);
  expect(replay.stdout).toContain(`"/no/such/file/${firstCount}"`);
});
