import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, tracepin, valuesOf } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { traced } from "../../trace/values/tracing.js";

// In the order in which the program prints them.
// prettier-ignore
const OF_PAIR = [
  "strlen(a)", "strnlen(a, n)", "strcmp(a, b)", "strncmp(a, b, n)", 'strncmp(a, "aaba", n)', "strcasecmp(a, b)",
  "strncasecmp(a, b, n)", "starts_with(a, b)", "a.ends_with(b)", "contains(a, b)", "strstr(a, b) ? strstr(a, b) - a : -1",
];
// prettier-ignore
const OF_HELD = [
  "strlen(tag.name)", 'strncmp(tag.name, "aab", 2)', 'tag.name.starts_with("aa")', 'ends_with(tag.name, "ab")',
  'contains(tag.name, "ba")',
];
const AT_EDGE = {
  "strlen(last)": 3,
  'ends_with(last, "nd")': 1,
  'strstr(last, "n")': "nd",
  'contains(last, "x")': 0,
  'starts_with(unended, "abc")': 1,
  "contains(unended, 'c')": 1,
  'contains(unended, "x")': null,
  "strlen(unended)": null,
  "strlen(null)": null,
  "strlen(vast)": null,
  'contains(vast, "aaaaaaaaab")': null,
  'starts_with(vast, "aaa")': 1,
  "strlen(old->tail)": 4,
};
const TRACEPOINTS = {
  pair: `pair collect ${OF_PAIR.join(", ")}`,
  texts: "pair collect a, b, n, id",
  chosen: "pair if contains(a, b) && !starts_with(a, b) collect id",
  held: `held collect ${OF_HELD.join(", ")}`,
  edge: `edge collect ${Object.keys(AT_EDGE).join(", ")}`,
  cut: "edge collect vast",
  address: "address if ntohs(port) == 8080 collect ntohl(host), be64toh(wide), htons(port) + 1",
  entry: `rename_to_z%return collect $entry(name).starts_with("al"), starts_with(name, "zl")`,
};

describe("in C", () => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => void (run = traced(Object.values(TRACEPOINTS), compile("values/texts.c"))));

  const printed = (name: string) =>
    run.stdout.split("\n").flatMap((line) => (line.startsWith(name) ? [JSON.parse(line.slice(name.length))] : []));
  const rows = (tracepoint: string) => run.of(tracepoint).map(({ values }) => Object.values(values));
  const where = (tracepoint: string, condition: string) => {
    const filter = `$tracepoint == ${run.counts(tracepoint).number} && ${condition}`;
    return jsonLines(tracepin(["dump", run.file, "--json", "--where", filter]).stdout);
  };

  test("a hit agrees with the C library", () => {
    expect(printed("pair")).toHaveLength(400);
    expect(rows(TRACEPOINTS.pair)).toEqual(printed("pair"));
    const chosen = printed("pair").flatMap((row, id) => (row.at(-1) > 0 ? [[id]] : []));
    expect(rows(TRACEPOINTS.chosen)).toEqual(chosen);
  });

  test("so does a text in a register", () => expect(rows(TRACEPOINTS.held)).toEqual(printed("held")));

  test("so does replay, from the texts alone", () => {
    const line = `printf "pair [${OF_PAIR.map(() => "%d").join()}]\\n", ${OF_PAIR.join(", ")}`;
    const input = ["tfind tracepoint 2", "while $trace_frame != -1", line, "tfind tracepoint 2", "end", ""].join("\n");
    const pairsIn = (text: string) => text.match(/pair \[.*/g);
    expect(pairsIn(tracepin(["replay", run.file], { input }).stdout)).toEqual(pairsIn(run.stdout));
  });

  test("an answer that needs unreadable bytes, or too many, is missing", () => {
    expect(run.of(TRACEPOINTS.edge)[0].values).toEqual(AT_EDGE);
  });

  test("a text that was cut answers only what its beginning decides", () => {
    const undecided = ["strlen(vast) > 0", 'ends_with(vast, "a")', '!contains(vast, "b")'];
    expect(where(TRACEPOINTS.cut, `(${undecided.join(" || ")})`)).toEqual([]);
    expect(where(TRACEPOINTS.cut, 'contains(vast, "aa") && !starts_with(vast, "b")')).toHaveLength(1);
  });

  test("numbers change their byte order", () => {
    expect(rows(TRACEPOINTS.address)).toEqual([[0x0a010203, 0x0102030405, 8081]]);
  });

  test("a text of the entry is examined at the entry", () => expect(rows(TRACEPOINTS.entry)).toEqual([[1, 1]]));

  test.each([
    ["strlen(a, b)", "`strlen` takes 1 argument"],
    ["strlne(a)", "did you mean `strlen`?"],
    ["strlen(id)", "`int` cannot be compared with text"],
    ["ntohs(a)", "expected an integer"],
  ])("%s is refused", (expression, message) => {
    const { stderr } = tracepin(["trace", "-e", `pair if ${expression}`, "--", compile("values/texts.c")]);
    expect(stderr).toContain(message);
  });
});

test.each([
  ["C++", () => compile("values/strings.cpp", "g++ -g -O2 -std=c++17")],
  ["Rust", () => compile("values/strings.rs", "rustc -g")],
  ["Go", () => buildGo("values/strings.go")],
])("the strings of %s", (_, build) => {
  const expected = {
    "strlen(path)": [43, 6, 0],
    'path.starts_with("/api/")': [true, false, false],
    'strings.HasSuffix(path, ".json")': [true, false, false],
    'path.contains("nde")': [false, true, false],
    'path.contains("")': [true, true, true],
    "starts_with(path, view)": [true, true, true],
    'view.contains("api/")': [false, false, false],
    'strncmp(view, "/apx", 3)': [0, 1, -1],
  };
  const { snapshots } = traced([`serve collect ${Object.keys(expected).join(", ")}`], build());
  expect(Object.keys(expected).map((key) => valuesOf(snapshots, key))).toEqual(Object.values(expected));
});
