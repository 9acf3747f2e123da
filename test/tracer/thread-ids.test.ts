import { expect, test } from "vitest";
import { compile } from "../support/compile.js";
import { childrenOf } from "../support/process.js";
import { attachTo, readTrace, Started } from "../support/tracepin.js";

test.each(["gcc", "gcc -static", "musl-gcc"])(
  "threads have their ids in process 2 of a container, by %s",
  async (compiler) => {
    const path = compile("target/join_state.c", `${compiler} -O2 -g -pthread`);
    // timeout is process 1.
    const program = await new Started(["unshare", "-pf", "--kill-child", "timeout", "60", path]).printed("ready");
    const run = await attachTo(childrenOf(childrenOf(program.pid)[0])[0], "visit");
    program.send("\n");
    await run.ended;
    expect(readTrace(run.file).snapshots.map(({ tid, values }) => [tid, values.tid])).toEqual(
      [2, 3, 4, 5].map((id) => [id, id]),
    );
  },
);
