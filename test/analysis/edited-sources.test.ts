import { execFileSync } from "node:child_process";
import { readFileSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { editWarning } from "../../host/analysis/edited-sources.js";
import { TraceFile } from "../../host/trace/trace-file.js";
import { Sources } from "../../host/trace/values/sources.js";
import { PROGRAMS, scratchDirectory } from "../support/compile.js";
import { record, tracepin } from "../support/tracepin.js";

const ORIGINAL = readFileSync(join(PROGRAMS, "view/service.c"), "utf8");
const SHIFTED = `// One line more.\n${ORIGINAL}`;
/** Moves only the lines after the first of `handle`. */
const LONGER_BODY = ORIGINAL.replace("    long row = look_up", "    fields++;\n$&");
const EDITED = "service.c has been edited since the build, so its lines may not be those that ran";

/** Each text that is written is newer than the program, as after an edit or a checkout. */
function build(compiler: string) {
  const directory = scratchDirectory();
  const [source, program] = [join(directory, "service.c"), join(directory, "service")];
  writeFileSync(source, ORIGINAL);
  execFileSync(compiler, ["-w", "-O2", "-gdwarf-5", "-pthread", "service.c", "-o", program], { cwd: directory });
  const later = new Date(Date.now() + 60_000);
  const write = (text: string) => {
    writeFileSync(source, text);
    utimesSync(source, later, later);
  };
  const warningFor = (trace: string, text: string) => {
    write(text);
    const file = TraceFile.open(trace);
    file.close();
    return editWarning(file.catalogue, new Sources(new Map()), file.probes[0].position);
  };
  return { source, write, warningFor, program, run: () => record("handle", [program, "1"]).file };
}

test("gcc's source is known by what the run found, whatever its time and line ends", () => {
  const { write, warningFor, run } = build("gcc");
  write(ORIGINAL);
  const trace = run();
  for (const same of [ORIGINAL, `\ufeff${ORIGINAL.replaceAll("\n", "\r\n")}`])
    expect(warningFor(trace, same)).toBeUndefined();
  expect(warningFor(trace, LONGER_BODY)).toBe(EDITED);

  const commands = ["tfind start", "list", "info source"].flatMap((command) => ["--ex", command]);
  const { stdout, stderr } = tracepin(["replay", trace, "--batch", ...commands]);
  expect(stderr).toBe(`warning: ${EDITED}.\n`);
  expect(stdout).toContain(`lines.\n${EDITED}.\n`);
});

test("an edit between the build and the run is found by the line table", () => {
  const { write, warningFor, run } = build("gcc");
  write(LONGER_BODY);
  expect(warningFor(run(), LONGER_BODY)).toBe(EDITED);
});

describe("a bounded trace", () => {
  let built: ReturnType<typeof build>;
  beforeAll(() => void (built = build("gcc")));

  test.each([
    ["--max-size 6K", "max-size"],
    ["--circular --max-size 6K", "exited"],
    ["--circular --buffer-size 4K", "exited"],
  ])("under %s has the checksum, and keeps its bound", (flags, stop) => {
    built.write(ORIGINAL);
    const { file, info } = record("handle collect *(char *)$rsp@400", [built.program, "400"], flags.split(" "));
    expect(info.stop).toBe(stop);
    expect(info.frames).toBeGreaterThan(0);
    expect(info.frames).toBeLessThan(3 * 400);
    expect(statSync(file).size).toBeLessThanOrEqual(6 * 1024);
    expect([ORIGINAL, LONGER_BODY].map((text) => built.warningFor(file, text))).toEqual([undefined, EDITED]);
  });
});

test.each([
  ["clang", "by its checksum", EDITED],
  ["gcc", "by where its functions are", EDITED.replace("has been", "seems to have been")],
])("a source of %s's that the run did not find is judged %s", (compiler, _, warning) => {
  const { source, warningFor, run } = build(compiler);
  renameSync(source, `${source}.away`);
  const trace = run();
  expect([ORIGINAL, SHIFTED].map((text) => warningFor(trace, text))).toEqual([undefined, warning]);
});
