import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parseTracepoint } from "../../../host/compile/language/tracepoint.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { traced } from "../../trace/values/tracing.js";

const program = () => compile("values/texts.c");

const TRACEPOINTS = {
  named: "show collect id * 2 as twice, $time, name as who, ++$shown as nth, $time as now",
  hex: "show collect id collect/x big, big + 1 as next",
  numbers: String.raw`show printf "%d|%5d|%-4x|%hhu|%d|%#lx|%.2f|%g|%c|100%%\n", id, id, id, id, big, big, ratio, id, 65`,
  texts: String.raw`show printf "%s|%.*s|%6s|%s|%s|%s", name, 3, name, bytes, $arg3, *tag, len(tag->name)`,
  lines: String.raw`show if id < 0 printf "one\n\033two %p %s\n", name, name collect big`,
  gaps: "show if $time > 0 collect $time - $last as gap, $last = $time as now",
  targets: "show collect *$args",
  never: "show if $time > 3600s",
  entry: 'rename_to_z%return printf "%s became %s", $entry(name) as before, name',
};

let run: ReturnType<typeof traced>;
beforeAll(() => void (run = traced(Object.values(TRACEPOINTS), program())));

/** What follows each snapshot's heading. */
const withoutHeadings = (text: string) =>
  text
    .trimEnd()
    .split(/(?:^|\n)#\d+ .*?texts\.c:\d+: /)
    .slice(1);
const shown = (tracepoint: string) =>
  withoutHeadings(tracepin(["dump", run.file, "--where", `$tracepoint == ${run.counts(tracepoint).number}`]).stdout);

test("`as` gives the key, and $time is the snapshot's", () => {
  const [first, second] = run.of(TRACEPOINTS.named);
  expect(first.values).toEqual({ twice: -4, $time: first.time, who: "two\nlines\x1b[2J", nth: 1, now: first.time });
  expect(second.values).toMatchObject({ twice: 510, nth: 2, now: second.time });
});

test("*$args is the target of each parameter that would show only an address", () => {
  expect(run.of(TRACEPOINTS.targets).map(({ values }) => values)).toEqual([
    { "*bytes": "r".charCodeAt(0), "*tag": { name: "box" } },
    { "*bytes": null, "*tag": null },
  ]);
});

test("a hit computes with $time, which it reads once", () => {
  const [first, second] = run.of(TRACEPOINTS.gaps).map(({ values }) => values as Record<string, number>);
  expect(first.gap).toBe(first.now);
  expect(second.gap).toBe(second.now - first.now);
  expect(second.gap).toBeGreaterThan(0);
  expect(run.counts(TRACEPOINTS.never)).toMatchObject({ frames: 0, undecided: 0 });
});

test("readers know a value by its name", () => {
  const [first, second] = run.of(TRACEPOINTS.named);
  const where = `twice > 0 && nth == 2 && who.starts_with("na") && $time > ${first.time - 1}`;
  expect(jsonLines(tracepin(["dump", run.file, "--json", "--where", where]).stdout)).toMatchObject([
    { frame: second.frame },
  ]);
  const commands = [`tfind ${second.frame}`, "print twice + 1", "print ++$shown", "tfind", "print next", "tdump"];
  const { stdout } = tracepin(["replay", run.file, "--batch", ...commands.flatMap((it) => ["--ex", it])]);
  expect(stdout).toMatch(/^\$1 = 511\n\$2 = 2\n[^]*^\$3 = 0x8\n[^]*^id = 255\nbig = 0x7\nnext = 0x8$/m);
  const csv = tracepin(["export", run.file, "--format", "csv", "-o", "-"]).stdout;
  expect(csv.split(/\r?\n/)[0]).toContain("twice,$time,who,nth,now");
});

test("collect/x is hexadecimal in text, and a number in JSON", () => {
  expect(shown(TRACEPOINTS.hex)[0]).toBe("id = -2, big = 0x10000000000, next = 0x10000000001");
  expect(run.of(TRACEPOINTS.hex)[1].values).toEqual({ id: 255, big: 7, next: 8 });
});

test("printf shows numbers as C does, and cuts none unless it is asked to", () => {
  expect(shown(TRACEPOINTS.numbers)).toEqual([
    "-2|   -2|fffffffe|254|1099511627776|0x10000000000|2.50|-2|A|100%",
    "255|  255|ff  |255|7|0x7|-0.12|255|A|100%",
  ]);
  expect(run.of(TRACEPOINTS.numbers)[1].values).toEqual({ id: 255, big: 7, ratio: -0.125, 65: 65 });
});

test("%s shows any value, and the program's text cannot steer a terminal", () => {
  const name = String.raw`two\nlines\u001b[2J`;
  expect(shown(TRACEPOINTS.texts)).toEqual([
    `${name}|two|   raw|${name}|{name = "box"}|8`,
    "naïve|na|(null)|naïve|<unreadable at 0x0>|8",
  ]);
  expect(shown(TRACEPOINTS.lines)).toEqual([expect.stringMatching(/^one\n {4}\\u001btwo 0x[0-9a-f]+ two\\nlines\S+$/)]);
  expect(shown(TRACEPOINTS.entry)).toEqual(["alice became zlice"]);
});

test("a command file takes dprintf", () => {
  const file = join(scratchDirectory(), "commands.gdb");
  const commands = [
    String.raw`dprintf show,"id %d, # of bytes %d\n", id, $_strlen(name)`,
    '  condition $bpnum $_streq(name, "naïve")',
    "trace address",
    "commands",
    String.raw`  printf "port %d\n", ntohs(port)`,
    "end",
  ];
  writeFileSync(file, commands.join("\r\n"));
  const { stdout } = tracepin(["trace", "-x", file, "--", program()]);
  expect(stdout.match(/(?<=texts\.c:\d+: ).*/g)).toEqual(["port 8080", "id 255, # of bytes 6"]);
});

test("the new keywords are still fair names", () => {
  const { collect } = parseTracepoint("f if as > printf collect as, printf, (as) as other, as as third limit 1");
  expect(collect!.map(({ text, name }) => name ?? text)).toEqual(["as", "printf", "other", "third"]);
});

test.each([
  ['f printf "%d %d", a', "this format takes 2 values, and is given 1 (column 10)"],
  ['f printf "%n", a', "`printf` has no conversion `%n`"],
  ['f printf "%9999d", a', "at most 4096"],
  ["f printf a", "expected a format in double quotes"],
  ['f printf "a" printf "b"', "a tracepoint takes one `printf`"],
  ["f collect a as b, b", "two values are named `b` (column 19)"],
  ["f collect a as limit 1", "expected a name"],
  ["f collect/q a", "one of the formats"],
])("%s is refused", (text, message) => expect(() => parseTracepoint(text)).toThrow(message));

test.each([
  ['show printf "%d", *tag', "%d cannot show `struct tag`"],
  ["show collect $args as all", "`$args` stands by itself"],
])("%s is refused at its site", (text, message) => {
  expect(tracepin(["trace", "-e", text, "--", program()]).stderr).toContain(message);
});
