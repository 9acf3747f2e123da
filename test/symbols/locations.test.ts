import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { hex, liveAddress } from "../../host/model/address.js";
import { register } from "../../host/model/term.js";
import { compile } from "../support/compile.js";
import { lineInDivmod, PYTHON } from "../support/installed.js";
import { functionsOf, lineWith, named, open, refusal } from "./support/hits.js";

const COPIES = "debuginfo/copies.c";
const run = (tool: string, ...words: string[]) => execFileSync(tool, words, { encoding: "utf8", maxBuffer: 1 << 26 });

function symbolOf(path: string, name: string) {
  const [, start, size] = new RegExp(`^(\\w+) (\\w+) . ${name}$`, "m").exec(run("nm", "-S", path))!;
  return { start: BigInt(`0x${start}`), size: Number(`0x${size}`) };
}

test("offsets, addresses and the list of functions agree with nm", () => {
  const path = compile(COPIES);
  const program = open(path);
  const { start, size } = symbolOf(path, "unrolled");
  expect(program.resolve({ kind: "offset", name: "unrolled", offset: 7n })).toMatchObject([
    { address: start + 7n, kind: "address" },
  ]);
  expect(program.resolve({ kind: "address", address: start })[0].scope().atCall).toBe(true);
  const { line } = lineWith(COPIES, "void unrolled(");
  expect(program.functions("cop*!unr*")).toEqual([
    { name: "unrolled", module: "copies", address: start, size, file: "copies.c", line },
  ]);
  expect(program.functions("tick")).toHaveLength(1);
});

test("a location that matches nothing says what is near", () => {
  const path = compile(COPIES);
  const program = open(path);
  const { line } = lineWith(COPIES, "static inline void tick(");
  expect(refusal(() => program.resolve(named("tic")))).toBe(
    `no function \`tic\` in copies\ndid you mean \`tick\` (copies.c:${line})?`,
  );
  expect(refusal(() => program.resolve(named("tcik")))).toContain("did you mean `tick`");
  const blank = lineWith(COPIES, "// Called 3 times");
  expect(refusal(() => program.resolve(blank))).toMatch(
    new RegExp(`^no code at copies.c:${blank.line}\n.* ${blank.line - 3} and ${line}$`),
  );
  expect(refusal(() => program.resolve({ kind: "line", file: "copis.c", line: 1 }))).toMatch(/did you mean `copies.c`/);
  expect(refusal(() => program.resolve({ kind: "line", file: "ies.c", line }))).toMatch(/no code from a source file/);
  expect(refusal(() => program.resolve({ kind: "offset", name: "unrolled", offset: 9999n }))).toMatch(
    /outside the function/,
  );
  expect(refusal(() => program.resolve({ kind: "offset", name: "tick", offset: 1n }))).toMatch(/inlined everywhere/);
  expect(refusal(() => program.resolve({ kind: "address", address: symbolOf(path, "sink").start }))).toMatch(
    /^no code at 0x/,
  );
});

test("every line of a file is found", () => {
  const path = compile(COPIES, "gcc -O0 -g");
  const rows = run("readelf", "--debug-dump=decodedline", path).matchAll(/^copies\.c +(\d+) /gm);
  const lines = [...new Set(Array.from(rows, (it) => Number(it[1])))].sort((a, b) => a - b);
  const sites = open(path).resolve({ kind: "everyLine", file: "debuginfo/copies.c" });
  expect(sites.map((it) => it.position.line)).toEqual(lines);
});

test.each(["gcc -O2 -g", "clang -O2 -g"])(
  "positions with inlined callers agree with addr2line, built by %s",
  (command) => {
    const path = compile("cases/same_name.c", `${command} -w same_name_other.c`);
    const program = open(path);
    const addresses = program
      .functions()
      .filter((it) => it.file)
      .flatMap(({ address, size }) => Array.from({ length: size }, (_, at) => address + BigInt(at)));
    const expected = run("llvm-addr2line", "-fips", "-e", path, ...addresses.map(hex))
      .replaceAll(/ \(discriminator \d+\)/g, "")
      .replaceAll("\n (inlined by) ", " < ");
    const describe = (address: bigint) =>
      program
        .positionsAt(liveAddress(address))
        .map((it) => `${it.function} at ${it.file}:${it.line ?? 0}`)
        .join(" < ");
    expect(expected).toContain("scale at same_name.c:19 < ");
    expect(addresses.map(describe)).toEqual(expected.trimEnd().split("\n"));
    expect(program.positionsAt(liveAddress(1))).toEqual([]);
  },
);

test("a stripped program's code image has its functions and landing pads", () => {
  const command = "g++ -O2 -save-temps=obj -Wa,-L";
  const labelled = compile("cases/exception_unwind.cpp", command);
  // The call site tables name each landing pad by a label, which the assembler was told to keep.
  const labels = Array.from(readFileSync(`${labelled}.s`, "utf8").matchAll(/uleb128 (\.L\d+)-\.L/g), (it) => it[1]);
  const symbols = run("nm", labelled);
  const pads = [...new Set(labels)].map((it) => BigInt(`0x${new RegExp(`(\\w+) t \\${it}\n`).exec(symbols)![1]}`));
  const frames = Array.from(run("readelf", "-wf", labelled).matchAll(/pc=(\w+)\.\.(\w+)/g), ([, start, end]) => ({
    start: BigInt(`0x${start}`),
    end: BigInt(`0x${end}`),
  }));
  run("strip", labelled);
  const image = open(labelled).modules[0].code();
  expect(new Set(functionsOf(image))).toEqual(new Set(frames));
  expect(pads.length).toBeGreaterThan(2);
  expect(new Set(functionsOf(image).flatMap((it) => image.landingPads(it)))).toEqual(new Set(pads));
});

test("functions, lines, globals and types are found in Debian's running Python and its libc", async () => {
  const python = spawn(PYTHON, ["-c", "print(flush=True); input()"]);
  onTestFinished(() => void python.kill());
  await once(python.stdout, "data");
  const program = open(python.pid!);
  const places = (name: string, module?: string) =>
    program.resolve(named(name, module)).map((site) => site.scope().parameters.map((it) => [it.name, it.place]));
  const inRegister = (name: "rdi" | "rsi" | "rdx") => ({ kind: "word", term: register(name) });
  expect(places("builtin_divmod")).toEqual([
    [
      ["module", inRegister("rdi")],
      ["args", inRegister("rsi")],
      ["nargs", inRegister("rdx")],
    ],
  ]);
  expect(places("access", "libc.so.6")).toEqual([
    [
      ["file", inRegister("rdi")],
      ["type", inRegister("rsi")],
    ],
  ]);
  const number = lineInDivmod();
  const [line] = program.resolve({ kind: "line", file: "bltinmodule.c.h", line: number });
  expect(line.position).toMatchObject({ function: "builtin_divmod", line: number });
  const scope = line.scope();
  const addressOf = (name: string) => ({ kind: "memory", address: { value: program.image.exported(name) } });
  expect(scope.global("_Py_NoneStruct")).toMatchObject({
    type: { name: "PyObject", size: 16 },
    place: addressOf("_Py_NoneStruct"),
  });
  expect(scope.global("stdout")).toMatchObject({ type: { name: "FILE *" }, place: addressOf("stdout") });
  expect(scope.global("builtin_methods")).toMatchObject({ type: { kind: "array" }, place: { kind: "memory" } });
  expect(scope.type("PyDictKeysObject")?.kind).toBe("struct");
  const [strlen] = program.resolve(named("strlen", "libc.so.6"));
  expect(program.positionsAt(program.image.live(strlen.module, strlen.address))[0].function).toMatch(
    /^__strlen_(sse2|avx2|evex)/,
  );
});
