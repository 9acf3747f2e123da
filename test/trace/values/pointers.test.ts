import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { traced } from "./tracing.js";

const program = () => compile("values/pointers.c");

const BAD = "bad collect text, *pair, n, $errno";
const UNDECIDED = 'bad if text > "run" collect n';
const GUARDED = "bad if n == 6 && pair->first collect n";
const MUCH = "much collect roster, crowded.table, cube[0], cube[1], n";
const HOSTILE = '\x1b[2J\x07\r\n\x7f\u009b\u202e\u2028"\\';

describe.each([[[]], [["--kernel-reads"]]])("with the options %j", (flags) => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => {
    run = traced([BAD, UNDECIDED, GUARDED, "say", MUCH], program(), flags);
  });

  test.each([
    ["null", 0, "0x0"],
    ["unmapped", 1, "0x10001000"],
    ["forbidden", 2, "0x20000000"],
    ["past the end of a mapped file", 3, "0x30000000"],
    ["not canonical", 4, "0x8000000000000000"],
    ["just past user space", 5, "0x800000000000"],
  ])("a pointer that is %s costs only its own values", (_, n, address) => {
    const { values, missing } = run.of(BAD)[n];
    const why = `unreadable at ${address}`;
    expect(values).toEqual({ text: n === 0 ? "0x0" : null, "*pair": null, n, $errno: 100 + n });
    expect(missing).toEqual({ ...(n > 0 && { text: why }), "*pair": why });
  });

  test("what runs into an unmapped page is shown as far as it goes", () => {
    expect(run.of(BAD)[6]).toMatchObject({
      values: { text: "runs out", "*pair": { first: Buffer.from("runs out").readBigInt64LE(), second: null } },
      missing: { "*pair.second": "unreadable at 0x10001000" },
      truncated: ["text"],
    });
  });

  test("the program keeps its errno", () => expect(run.stdout).toBe("100 101 102 103 104 105 106 "));

  test("a condition that meets a bad pointer is counted as undecided", () => {
    expect(run.counts(UNDECIDED)).toMatchObject({ hits: 1, undecided: 6 });
    expect(run.stderr).toContain("tracepoint 2 could not be evaluated 6 times");
    expect(run.counts(GUARDED)).toMatchObject({ hits: 1, undecided: 0 });
  });

  test.each([
    ["that just fits is whole", 0, { values: { text: "a".repeat(256) } }],
    ["that is one byte longer is cut", 1, { values: { text: "a".repeat(256) }, truncated: ["text"] }],
    ["is not cut inside a character", 2, { values: { text: `a${"é".repeat(127)}` }, truncated: ["text"] }],
    ["keeps its byte order mark", 3, { values: { text: "\uFEFFa" } }],
    ["that is not UTF-8 comes with its bytes", 4, { values: { text: "a\uFFFD\uFFFD" }, bytes: { text: "61ffc3" } }],
    ["keeps its control characters", 5, { values: { text: HOSTILE } }],
    ["may be empty", 6, { values: { text: "" } }],
  ])("a text %s", (_, index, expected) => {
    const { values, truncated, bytes, missing } = run.of("say")[index];
    expect({ values, truncated, bytes, missing }).toEqual(expected);
  });

  test("a byte that is not UTF-8 is printed in octal, unless a cut split its character", () => {
    const { stdout } = tracepin(["dump", run.file]);
    expect(stdout).toContain(String.raw`text = "a\377\303"`);
    expect(stdout).toContain(`text = "a${"é".repeat(127)}"...`);
  });

  test("what is too large is cut, and leaves room for the rest", () => {
    const [{ values, truncated, missing }] = run.of(MUCH);
    expect(values).toMatchObject({
      roster: { names: expect.arrayContaining(["x"]), last: "last" },
      "crowded.table": { a00: "x", c00: "x", count: 150 },
      n: 5,
    });
    expect(values.roster.names).toEqual(Array(190).fill("x"));
    expect(truncated).toEqual(expect.arrayContaining(["crowded.table", "cube[0]", "cube[1]"]));
    expect(missing).toBeUndefined();
  });
});

describe("a recorded text", () => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => {
    run = traced(["say collect text, ++$said", "bad collect (unsigned long)pair, *pair"], program(), [
      "--string-size",
      "20",
    ]);
  });
  const dump = (...flags: string[]) => tracepin(["dump", run.file, ...flags]);

  test("is cut at --string-size", () => {
    expect(run.snapshots[7]).toMatchObject({ values: { text: "a".repeat(20) }, truncated: ["text"] });
  });

  test("cannot steer a terminal", () => {
    const [text, json] = [dump("--from", "12", "--count", "1"), dump("--from", "12", "--count", "1", "--json")];
    const replayed = tracepin(["replay", run.file, "--batch", "--ex", "tfind 12", "--ex", "tdump", "--ex", "p text"]);
    expect(text.stdout).toContain(String.raw`text = "\u001b[2J\u0007\r\n\u007f\u009b\u202e\u2028\"\\"`);
    expect(text.stdout + json.stdout + replayed.stdout).toMatch(/^[ -~\t\n]*$/);
    expect(JSON.parse(json.stdout).values.text).toBe(HOSTILE);
  });

  test("is in JSON with the documented keys, beside numbers with every digit", () => {
    const { stdout } = dump("--json", "--from", "4", "--count", "1");
    expect(Object.keys(JSON.parse(stdout)).join()).toBe(
      "frame,tracepoint,time,pid,tid,task,function,file,line,pc,values,missing",
    );
    expect(stdout).toContain('"values":{"(unsigned long)pair":9223372036854775808,"*pair":null}');
  });

  test.each([
    ['text == "" || pair->first', [6, 13]],
    ["!(text[0] && $said < 7 || $tracepoint == 2)", [13]],
    ["text > \"a\" && text[1] == 'a' && $said > 1", [8]],
    [`text != "${"a".repeat(30)}" && $said < 4`, [9]],
    ['text == "" && $pid == $tid', [13]],
    ["$r15 == 0 || $r15 != 0", []],
  ])("is chosen by --where %s, where what was collected decides it", (where, frames) => {
    expect(jsonLines(dump("--json", "--where", where).stdout).map(({ frame }) => frame)).toEqual(frames);
  });

  test("is not searched by a name that no site knows", () => {
    expect(dump("--where", "text || txet")).toMatchObject({
      stdout: "",
      stderr: expect.stringContaining("no variable `txet`"),
    });
  });
});
