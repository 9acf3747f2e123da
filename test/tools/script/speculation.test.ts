import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { runAlone } from "./support.js";

test("each thread's records are printed together if they are committed, and else never", () => {
  const text = String.raw`
    pid$target::report:entry { self->spec = speculation(); speculate(self->spec); printf("%d in, ", event->id); }
    pid$target::report:return { speculate(self->spec); printf("%d out\n", event->id); }
    pid$target::report:return { if (event->id % 40 == 7) commit(self->spec); else discard(self->spec); }`;
  const { stdout } = tracepin(["script", "-qn", text, "-x", "nspec=2", "--", compile("script/events.c")]);
  expect(stdout.trim().split("\n").toSorted()).toEqual(["47 in, 47 out", "7 in, 7 out", "87 in, 87 out"]);
});

test("a clause ends at a speculation that is not in use, and a fault takes back only its own record", async () => {
  const { stdout } = await runAlone(`
    BEGIN { id = speculation(); } BEGIN { speculate(id + 1); ran = 1; } BEGIN { speculate(id); trace("a"); }
    BEGIN { speculate(id); trace("b"); trace(1 / ran); } BEGIN { trace(ran); } BEGIN { commit(id); commit(id); }`);
  expect(stdout).toBe("0a\n");
});

test("what nspec and specsize have no room for is counted", async () => {
  const { stdout, warnings } = await runAlone(`#pragma D option nspec=1\n#pragma D option specsize=1k
    BEGIN { id = speculation(); trace(speculation()); } BEGIN { speculate(id); printf("%2000d", 1); }
    BEGIN { speculate(id); trace("fits"); } BEGIN { commit(id); } BEGIN { trace(speculation()); }`);
  expect(stdout).toBe("0fits1\n");
  expect(warnings).toEqual([
    expect.stringMatching(/^1 failed speculation/),
    expect.stringMatching(/^1 speculative drop/),
  ]);
});
