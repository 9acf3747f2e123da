// A context that a handler has parked before the run, where a jump then comes, is resumed whatever its restorer is.

import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { infoOf } from "../../support/tracepin.js";
import { READY, untraced, WAYS_IN } from "./support.js";

const UNWOUND = "unwound to load+1\n";

test.each([
  ["musl's, through which libgcc still unwinds", "musl-gcc", [], UNWOUND],
  ["a static musl's", "musl-gcc -static", [], UNWOUND],
  ["the program's own", "gcc", ["own"], ""],
])("%s", async (_, compiler, words, unwound) => {
  const command = [compile("harm/parked.c", `${compiler} -O2 -g -Wl,--eh-frame-hdr`), ...words];
  const unharmed = { status: 0, stdout: `${READY}${unwound}loaded 7\n` };
  expect(untraced(command)).toMatchObject(unharmed);

  const run = await WAYS_IN.attached(["record", "-e", "load collect $rdi"], command);

  expect(run).toMatchObject(unharmed);
  expect(infoOf(run.file).tracepoints).toMatchObject([{ hits: 1, sites: [{ method: "jump" }] }]);
});
