import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { TracepinError } from "../../host/model/error.js";
import { linkedType } from "../../host/model/type.js";
import { Program } from "../../host/symbols/program.js";
import { compile, scratchDirectory } from "../support/compile.js";
import { functionsOf, named, open, refusal } from "./support/hits.js";

const HEADERS_SIZE = 1024;

function tolerating(action: () => unknown) {
  try {
    action();
  } catch (error) {
    if (!(error instanceof TracepinError)) throw error;
  }
}

/** Asks everything of a file. Each question may be refused, and none may fail in another way. */
function exercise(path: string, source: string) {
  tolerating(() => {
    const program = Program.ofFile(path);
    const [module] = program.modules;
    tolerating(() => [module.buildId, module.soname, module.interpreter, module.key, module.exported("main")]);
    tolerating(() => functionsOf(module.code()).map((it) => module.code().landingPads(it)));
    tolerating(() => [module.code().entryPoints, module.code().segments.map((it) => it.bytes)]);
    tolerating(() => program.functions().map((it) => program.positionsAt(it.address)));
    for (const location of [named("*"), named("mian"), { kind: "everyLine", file: source } as const]) {
      tolerating(() => {
        const scopes = program.resolve(location).map((it) => it.scope());
        const variables = scopes.flatMap((it) => [...it.parameters, ...it.locals]);
        variables.forEach(({ type }) => type.kind === "pointer" && linkedType(type.target));
        return [scopes[0].global("sink"), scopes[0].type("struct order"), scopes[0].errno()];
      });
    }
    program.close();
  });
}

test.each([
  ["debuginfo/copies.c", "gcc -O2 -g"],
  ["debuginfo/arguments.c", "clang -O2 -gdwarf-4"],
  ["cases/exception_unwind.cpp", "g++ -O0 -g"],
])("damage to %s built by %s is refused or survived", (source, command) => {
  const built = compile(source, command);
  const sound = readFileSync(built);
  const listing = execFileSync("readelf", ["-SW", built], { encoding: "utf8" });
  const sections = Array.from(listing.matchAll(/ \w{16} (\w+) (\w+) /g), (it) => [
    Number(`0x${it[1]}`),
    Number(`0x${it[2]}`),
  ]);
  const regions = [[0, HEADERS_SIZE], [sound.length - 2 * HEADERS_SIZE, 2 * HEADERS_SIZE], ...sections].filter(
    ([, size]) => size > 0,
  );
  const inRegion = fc
    .constantFrom(...regions)
    .chain(([start, size]) => fc.integer({ min: start, max: start + size - 1 }));
  const byte = fc.oneof(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), fc.nat(255));
  const changes = fc.array(fc.tuple(fc.oneof(inRegion, fc.nat(sound.length - 1)), byte), {
    minLength: 1,
    maxLength: 30,
  });
  const length = fc.oneof({ arbitrary: fc.constant(sound.length), weight: 9 }, fc.nat(sound.length));
  const path = join(scratchDirectory(), "damaged");
  const property = fc.property(changes, length, (bytes, cut) => {
    const damaged = Buffer.from(sound);
    for (const [offset, value] of bytes) damaged[offset] = value;
    writeFileSync(path, damaged.subarray(0, cut));
    exercise(path, source);
  });
  fc.assert(property, { seed: 1, numRuns: Number(process.env.TRACEPIN_DAMAGE_RUNS ?? 60), endOnFailure: true });
});

test("a file that is no program is refused by name", () => {
  const path = join(scratchDirectory(), "file");
  expect(refusal(() => open(path))).toBe(`no file ${path}`);
  writeFileSync(path, "#!/bin/sh\n");
  expect(refusal(() => open(path))).toMatch(/is not an x86-64 ELF program/);
  expect(refusal(() => open(scratchDirectory()))).toMatch(/is not an x86-64 ELF program/);
  expect(refusal(() => open(compile("debuginfo/plugin.c", "gcc -c")))).toMatch(/is not an x86-64 ELF program/);
  writeFileSync(path, readFileSync(compile("debuginfo/copies.c")).subarray(0, 2000));
  expect(refusal(() => open(path).resolve(named("main")))).toMatch(/is damaged: it is shorter than its headers say/);
});
