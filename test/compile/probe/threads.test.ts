import { describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { attachTo, Started } from "../../support/tracepin.js";
import { readExactly } from "../../trace/values/tracing.js";

const THREADS = [0, 1, 2, 3];
const STEPS = 4000;

const library = (build: string, name: string) =>
  compile(
    "values/thread_library.c",
    `${build} -g -shared -fPIC -DVARIABLE=${name} -DSETTER=${name}_set`,
    `lib${name}.so`,
  );

/** Attaches once the program has loaded its library, and then lets its threads start. */
async function traceThreads(build: string, tracepoints: string[]) {
  const program = compile("values/threads.c", `${build} -g -pthread ${library(build, "linked")}`);
  const target = await new Started([program, library(build, "loaded")]).printed("waiting");
  const run = await attachTo(target.pid, tracepoints);
  target.send();
  const [{ status, stdout }] = await Promise.all([target.ended, run.ended]);
  expect(status).toBe(0);
  return { stdout, ...readExactly(run.file) };
}

test.each(["gcc -O0", "gcc -O2", "clang -O2"])(
  "each thread has its own thread-locals, errno and id (%s)",
  async (build) => {
    const ready = "ready if thread < 4 collect thread, own, tag, linked, loaded, $errno, $tid";
    const untouched = "untouched collect own, linked, loaded";
    const chosen = "ready if own == 12 && linked == 22 && loaded == 32 && $errno == 42 && $tid > 0 collect thread";
    const run = await traceThreads(build, [ready, untouched, chosen]);

    for (const thread of THREADS) {
      const { values, tid } = run.of(ready).find(({ values }) => values.thread === thread)!;
      expect(run.stdout).toContain(`\n${thread} ${tid}\n`);
      const [own, linked, loaded, $errno] = [10, 20, 30, 40].map((base) => base + thread);
      expect(values).toEqual({ thread, own, tag: `t${thread}`, linked, loaded, $errno, $tid: tid });
    }
    expect(run.of(untouched)[0]).toMatchObject({
      values: { own: -1, linked: -1, loaded: null },
      missing: { loaded: expect.stringContaining("has not used") },
    });
    expect(run.of(chosen).map(({ values }) => values.thread)).toEqual([2]);
  },
);

describe("across threads", () => {
  test("a state variable misses no change, and `every` counts all hits", async () => {
    const [counted, summed, thinned, total] = [
      "step collect ++$steps",
      "step if ($sum += n) < 0",
      "step every 100 collect n",
      "ready if thread == 4 collect $steps, $sum",
    ];
    const run = await traceThreads("gcc -O2", [counted, summed, thinned, total]);
    expect(new Set(run.of(counted).map(({ values }) => values["++$steps"])).size).toBe(STEPS);
    expect(run.of(total)[0].values).toEqual({ $steps: STEPS, $sum: (STEPS * 999) / 2 });
    expect(run.counts(thinned)).toMatchObject({ hits: STEPS, frames: STEPS / 100 });
  });

  test("`limit` is met exactly", async () => {
    const run = await traceThreads("gcc -O2", ["step if n % 2 every 3 limit 500"]);
    expect(run.snapshots).toHaveLength(500);
  });
});
