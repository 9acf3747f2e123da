import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeSites } from "../../host/compile/describe-sites.js";
import { parseLocation } from "../../host/compile/language/tracepoint.js";
import { Program } from "../../host/symbols/program.js";
import { compile, PROGRAMS, scratchDirectory } from "../support/compile.js";
import { infoOf, jsonLines, newTracePath, record, tracepin } from "../support/tracepin.js";
import { cover } from "../tools/cover/support.js";

const SOURCE = "target/sequences.c";
const UNHARMED = { status: 0, stdout: "0 changed, 0 lost\n" };
const CAUSE = "in a restartable sequence (rseq)";
const SHAPES = ["plain", "bare", "padded", "winding", "handed", "lined"];
/** Of each shape: three threads make 20,000. */
const CALLS = 60_000;

const output = (file: string, ...args: string[]) => execFileSync(file, args, { encoding: "utf8" });
const build = (flags = "") => compile(SOURCE, `gcc -O2 -g -pthread ${flags}`.trim());

function linesMarked(word: string) {
  const lines = readFileSync(join(PROGRAMS, SOURCE), "utf8").split("\n");
  return lines.flatMap((text, index) => (text.endsWith(`// ${word}`) ? index + 1 : []));
}

/** By the program's labels and objdump: the instructions of the first five shapes, and which of them must stay. */
function instructionsOf(file: string) {
  const symbols = Array.from(output("nm", file).matchAll(/^(\w+) \w (\S+)$/gm));
  const at = (name: string) => parseInt(symbols.find((symbol) => symbol[2] === name)![1], 16);
  const kept = Array.from({ length: 11 }, (_, index) => [at(`keep_${index}`), at(`kept_${index}`)]);
  const within = (start: number, end: number) => {
    const listing = output("objdump", "-d", `--start-address=${start}`, `--stop-address=${end}`, file);
    return Array.from(listing.matchAll(/^ +(\w+):\t[^\t]+\t/gm), ([, address]) => parseInt(address, 16));
  };
  const all = SHAPES.slice(0, -1).flatMap((name) => within(at(name), at(`${name}_end`) + 1));
  all.push(at("plain_abort"), at("bare_abort"), at("handed_abort"), ...within(at("winding_abort"), at("kept_8")));
  const mustStay = (address: number) => kept.some(([start, end]) => start <= address && address < end);
  return { inside: all.filter(mustStay), outside: all.filter((address) => !mustStay(address)) };
}

function withoutSectionHeaders(file: string) {
  const path = join(scratchDirectory(), "sequences");
  const bytes = readFileSync(file);
  const [E_SHOFF, E_SHNUM, HEADER_SIZE] = [40, 60, 64];
  bytes.writeBigUInt64LE(0n, E_SHOFF);
  writeFileSync(path, bytes.fill(0, E_SHNUM, HEADER_SIZE), { mode: 0o755 });
  return path;
}

const locationOf = (address: number) => `*0x${address.toString(16)}`;

test("the program loses nothing untraced", () => {
  expect(output(build())).toBe(UNHARMED.stdout);
});

test.each([
  ["auto", ""],
  ["trap", ""],
  ["auto", "-static"],
  ["auto", "-fuse-ld=lld"],
])("every instruction around a sequence is traced by %s, and none in it changes, built with '%s'", (method, flags) => {
  const { outside } = instructionsOf(build(flags));

  const tracepoints = outside.map((address) => `${locationOf(address)} if $rsi == 0`);
  const run = record(tracepoints, build(flags), ["--method", method]);

  expect(outside).toHaveLength(16);
  expect(run).toMatchObject(UNHARMED);
  expect(run.stderr).not.toContain("warning");
});

test("every instruction from the store of the descriptor to the commit is refused", () => {
  const program = Program.ofFile(build());
  const { inside } = instructionsOf(build());

  const sites = inside.flatMap((address) => [...describeSites(program, parseLocation(locationOf(address)))]);

  expect(sites).toMatchObject(Array(31).fill({ method: null, reason: expect.stringContaining(CAUSE) }));
});

test("each call of a function with a sequence has one entry and one return", () => {
  const file = newTracePath();
  const tracepoints = ["plain", "bare", "lined"].flatMap((name) => ["-e", name, "-e", `${name}%return`]);

  const run = tracepin(["record", "-o", file, ...tracepoints, "--on-full", "wait", "--", build()]);

  expect(run).toMatchObject(UNHARMED);
  expect(infoOf(file).tracepoints.map(({ hits }) => hits)).toEqual(Array(6).fill(CALLS));
});

test("a site in a sequence is left out with a warning, or refused if it is the only one", () => {
  const line = `sequences.c:${linesMarked("inside")[1]}`;

  const all = record("sequences.c:* if $rsp == 0", build());
  const only = tracepin(["record", "-e", line, "--", build()]);
  const scope = tracepin(["scope", "--json", build(), line]);

  expect(all).toMatchObject(UNHARMED);
  expect(all.stderr).toMatch(/restartable sequence \(rseq\).*left out/);
  expect(only).toMatchObject({ stdout: "", stderr: expect.stringContaining(CAUSE) });
  expect(only.status).not.toBe(0);
  expect(jsonLines(scope.stdout)).toMatchObject([{ method: null, reason: expect.stringContaining(CAUSE) }]);
});

test.each([
  ["with relocations that leave zeros in the file", () => build("-fuse-ld=lld")],
  ["with packed relocations", () => build("-Wl,-z,pack-relative-relocs")],
  ["at fixed addresses", () => build("-fno-pie -no-pie")],
  ["among other data", () => build('-DSECTION=".data"')],
  ["among constants", () => build('-static -Wl,--eh-frame-hdr -DSECTION=".data.rel.ro"')],
])("descriptors are found %s, with and without section headers", (_, built) => {
  const start = /^(\w+) t lined_start$/m.exec(output("nm", built()))![1];
  for (const file of [built(), withoutSectionHeaders(built())]) {
    const scope = tracepin(["scope", "--json", file, `*0x${start}`]);
    expect(jsonLines(scope.stdout)).toMatchObject([{ method: null, reason: expect.stringContaining(CAUSE) }]);
  }
});

test("a library's descriptor is found where the loader looks its abort handler up by name", () => {
  const library = build("-shared -fPIC");
  const start = /^(\w+) t padded_start$/m.exec(output("nm", library))![1];

  const scope = tracepin(["scope", "--json", library, `*0x${start}`]);

  expect(output("readelf", "-rW", library)).toMatch(/R_X86_64_64 .* padded_abort/);
  expect(jsonLines(scope.stdout)).toMatchObject([{ method: null, reason: expect.stringContaining(CAUSE) }]);
});

test.each([
  ["is filled in as the program runs", "-DFILLED", ""],
  ["has a signature of the program's own", "-DSIGNATURE=0x1badcafe", "glibc.pthread.rseq=0"],
])("a sequence whose descriptor %s is left alone", (_, flag, tunables) => {
  const built = compile("target/hidden_sequence.c", `gcc -O2 -g -pthread ${flag}`);
  const inside = /^(\w+) t inside$/m.exec(output("nm", built))![1];
  const file = newTracePath();
  const tracepoints = ["-e", "count", "-e", `*0x${inside}`];
  const launch = (args: string[]) =>
    tracepin(["record", "-o", file, ...args, "--", built], { env: { ...process.env, GLIBC_TUNABLES: tunables } });

  expect(launch(tracepoints)).toMatchObject({ stdout: "", stderr: expect.stringContaining(CAUSE) });
  expect(launch(tracepoints.slice(0, 2))).toMatchObject({ status: 0, stdout: "0 lost\n" });
  expect(infoOf(file).tracepoints).toMatchObject([{ hits: 3 }]);
});

test("cover leaves out the lines of a sequence, and says so", () => {
  const run = cover(["--", build()]);

  const outcomes = (word: string) => linesMarked(word).map((line) => run.files["sequences.c"].lines.get(line));
  expect(run).toMatchObject({ ...UNHARMED, stderr: expect.stringContaining("restartable sequences (rseq)") });
  expect(outcomes("inside")).toEqual([undefined, undefined, undefined]);
  expect([...outcomes("before"), ...outcomes("after")]).toEqual([true, true]);
});
