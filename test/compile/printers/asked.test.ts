import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { ADDRESS, traced } from "../../trace/values/tracing.js";

/** What each is at the first request, and at the second. `null` is missing there. */
const ANSWERS: Record<string, [unknown, unknown]> = {
  'it.headers["host"]': ["a.example", "b.example"],
  "it.headers[it.user]": ["self", null],
  'it.headers.at("host") == "a.example"': [true, false],
  'it.headers.contains("ann")': [true, false],
  "it.headers.size()": [2, 1],
  "it.accounts[7].tags[1]": ["vip", null],
  "it.accounts[7]": [{ balance: 70, tags: ["old", "vip"] }, null],
  "it.accounts.empty()": [false, true],
  "it.quotas[Paid]": [50, null],
  "it.seen.contains(5)": [true, false],
  "it.sizes.contains(4)": [true, false],
  "it.path.size()": [3, 0],
  "it.path[2]": [6, null],
  "it.queue[1] + it.queue.size()": [11, null],
  "it.flags[1]": [false, null],
  "!it.retries": [false, true],
  "*it.retries + 1": [1, null],
  "it.retries == std::nullopt": [false, true],
  "it.owner->balance": [12, null],
  'it.note == "hi"': [true, null],
  "it.payer->balance + it.payer.use_count()": [100, null],
  "it.payer != nullptr": [true, false],
  "it.answer.index()": [1, 0],
  "it.timeout > 1s": [true, false],
  "it.timeout.count()": [1500, 0],
  "it.elapsed == 250ms": [true, false],
};
const EXPRESSIONS = Object.keys(ANSWERS);
const TESTS = EXPRESSIONS.filter((it) => typeof ANSWERS[it][0] === "boolean");

const WHOLE = "handle collect it";
const PARTS = `handle collect ${EXPRESSIONS.join(", ")}`;
const where = (test: string) => `handle if ${test} collect it.id`;

describe.each(["g++ -O2", "clang++ -O2 -stdlib=libc++"])("C++ built by %s", (compiler) => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => {
    const program = compile("containers/asked.cpp", `${compiler} -std=c++20 -g -pthread`);
    const others = ["cyclic", "corrupt", "changing"];
    run = traced([WHOLE, PARTS, ...TESTS.map(where), ...others], program, ["--on-full", "wait"]);
  });

  test("expressions reach into containers at the hit", () => {
    const hits = run.of(PARTS);
    expect(Object.fromEntries(EXPRESSIONS.map((it) => [it, hits.map(({ values }) => values[it])]))).toEqual(ANSWERS);
    expect(hits[1].missing).toMatchObject({
      "it.headers[it.user]": "no such key",
      "it.path[2]": "index out of range",
      "*it.retries + 1": "it is empty",
    });
    const chosen = (test: string) => [1, 2].filter((id) => ANSWERS[test][id - 1] === true);
    expect(TESTS.map((it) => run.of(where(it)).map(({ values }) => values["it.id"]))).toEqual(TESTS.map(chosen));
  });

  test("the same expressions have the same values afterwards", () => {
    const commands = [0, 1].flatMap((hit) => [
      `tfind ${run.of(WHOLE)[hit].frame}`,
      ...EXPRESSIONS.map((it) => `print ${it}`),
      `tfind ${run.of(PARTS)[hit].frame}`,
      ...EXPRESSIONS.map((it) => `print ${it}`),
    ]);
    const { stdout, stderr } = tracepin(["replay", run.file], { input: commands.join("\n") });
    const printed = Array.from(stdout.matchAll(/^\$\d+ = (.*)$/gm), ([, value]) => value);
    const [whole1, parts1, whole2, parts2] = [0, 1, 2, 3].map((at) =>
      printed.slice(at * EXPRESSIONS.length, (at + 1) * EXPRESSIONS.length),
    );
    expect(printed.length, stderr).toBe(4 * EXPRESSIONS.length);
    // The count of a shared pointer lies in memory that showing the pointer does not need.
    const same = (values: string[]) =>
      values.filter((_, at) => !EXPRESSIONS[at].includes("use_count")).map((it) => it.replace(/^<.*>$/, "missing"));
    expect([same(whole1), same(whole2)]).toEqual([same(parts1), same(parts2)]);
    expect(whole1.slice(0, 2)).toEqual(['"a.example"', '"self"']);
  });

  test("a whole request is shown by its meaning", () => {
    const [first, second] = run.of(WHOLE);
    expect(first.values.it).toMatchObject({
      quotas: { Paid: 50 },
      repeats: { 1: 10, "1 (2)": 11 },
      bits: [false, true, true],
      retries: 0,
      payer: { balance: 99, tags: ["x"] },
      answer: "yes",
      timeout: 1.5e9,
      elapsed: 0.25e9,
      sent: "2023-11-14T22:13:20.5Z",
      links: { depth: 1, next: { depth: 2, next: ADDRESS } },
    });
    expect(second.values.it).toMatchObject({ retries: null, payer: null, links: null, seen: [], accounts: {} });
    expect([first.missing, first.truncated, second.missing, second.truncated]).toEqual(Array(4).fill(undefined));
    const { stdout } = tracepin(["dump", run.file, "--where", `$trace_frame <= ${second.frame} && it.user != ""`]);
    expect(stdout).toContain('headers = {["ann"] = "self", ["host"] = "a.example"}');
    expect(stdout).toMatch(/timeout = 1\.5s, elapsed = 250ms, forever = 9223372036854775807h0m0s/);
    expect(stdout).toContain("retries = nullopt");
    expect(stdout).toContain("nested = {nullopt}");
  });

  test("SQL reaches into them", () => {
    const query = `select it.headers['host'] as host, it.seen, it.retries, it.payer.balance from tp1 order by it.id`;
    expect(jsonLines(tracepin(["query", "--json", run.file, query]).stdout)).toEqual([
      { host: "a.example", seen: [3, 5], retries: 0, balance: 99 },
      { host: "b.example", seen: [], retries: null, balance: null },
    ]);
  });

  test("what is cyclic is cut, and what is garbage is cut or missing", () => {
    expect(run.of("cyclic")).toMatchObject([{ values: { it: [1, 2, 1] }, truncated: ["it"] }]);
    expect(run.of("corrupt")).toMatchObject([
      { values: { it: {} }, truncated: ["it"] },
      { values: { it: null }, missing: { it: "its length is negative" } },
    ]);
  });

  test("a map that another thread is changing is read without harm", () => {
    expect(run.of("changing").length).toBe(2000);
    expect(run.of("changing").some(({ values }) => Object.keys(values.it ?? {}).length > 0)).toBe(true);
  });
});

describe.each(["clang++", "clang++ -stdlib=libc++"])("a crowded snapshot of %s", (compiler) => {
  let values: ReturnType<typeof traced>["snapshots"][number]["values"];
  beforeAll(() => {
    const LOOK = "look collect it, numbers, numbers[1], wide, $rax, $rbx, $rcx, $rdx";
    values = traced([LOOK], compile("containers/crowded.cpp", `${compiler} -std=c++17 -g`)).snapshots[0].values;
  });

  test("has room for each small container", () => expect(Object.values(values.it)).toEqual(Array(30).fill(["v"])));

  test("does not show a shared array as its first element", () =>
    expect(values).toMatchObject({ numbers: ADDRESS, "numbers[1]": 8 }));

  test("has a wide string", () => expect(values.wide).toEqual("hi"));
});
