import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, PROGRAMS, scratchDirectory } from "../../support/compile.js";
import { Started, tracepin } from "../../support/tracepin.js";
import { attachCover, byComment, cover, parseLcov, readLcov, sourceOf } from "./support.js";

interface GcovFile {
  lines: { line_number: number; count: number }[];
  functions: { name: string; start_line: number; execution_count: number }[];
}

const shop = () => compile("cover/shop.c", "gcc -O0 -g -pthread");
const plugin = () => compile("cover/plugin.c", "gcc -O0 -g -shared -fPIC", "plugin.so");

describe("a program with threads and a plugin, beside gcov", () => {
  const built = {
    "shop.c": () => compile("cover/shop.c", "gcc -O0 --coverage -fprofile-update=atomic -pthread"),
    "plugin.c": () => compile("cover/plugin.c", "gcc -O0 --coverage -shared -fPIC", "plugin.so"),
  };
  let run: ReturnType<typeof cover>;
  let instrumented: { status: number | null; stdout: string };
  beforeAll(() => {
    run = cover(["--", shop(), plugin()]);
    instrumented = spawnSync(built["shop.c"](), [built["plugin.c"]()], { encoding: "utf8" });
  });

  test("prints the same and ends the same", () => {
    expect([run.status, run.stdout]).toEqual([3, instrumented.stdout]);
    expect(Object.keys(run.files)).toEqual(["plugin.c", "shop.c"]);
  });

  test.each(["shop.c", "plugin.c"] as const)("has the same lines and functions in %s", (name) => {
    const json = execFileSync("sh", ["-c", "gcov --json-format --stdout *.gcda"], { cwd: dirname(built[name]()) });
    const gcov: GcovFile = JSON.parse(json.toString()).files[0];
    const { lines, functions } = run.files[name];
    const theirs = new Map<number, boolean>(gcov.lines.map((it) => [it.line_number, it.count > 0]));
    expect(functions).toEqual(new Map(gcov.functions.map((it) => [it.name, it.execution_count > 0])));

    // As the manual has it: gcov lists a function's heading and each label, and the line table lists its braces.
    const textOf = (line: number) => sourceOf(name)[line - 1];
    const headings = gcov.functions.map((it) => it.start_line);
    const isListedByOne = (line: number) => headings.includes(line) || /^[{}]$|^\s*(case|default)\b/.test(textOf(line));
    const shared = (all: Map<number, boolean>) => new Map([...all].filter(([line]) => !isListedByOne(line)));
    expect(shared(lines)).toEqual(shared(theirs));
    expect(new Set(shared(lines).values())).toEqual(new Set([true, false]));
  });

  test("genhtml reads the file, and comes to the totals of the summary", () => {
    // lcov 2 warns as it guesses where functions end, and lcov 1 would misread a file that told it.
    const noGuess = ["--rc", "derive_function_end_line=0"];
    const genhtml = spawnSync("genhtml", [...noGuess, "-o", scratchDirectory(), run.file], { encoding: "utf8" });
    expect([genhtml.status, genhtml.stderr]).toEqual([0, ""]);
    const totals = [...genhtml.stdout.matchAll(/: (\S+) \((\d+ of \d+ \w+)\)/g)].map(([, a, b]) => `${b} (${a})`);
    expect(run.stderr).toContain(`${totals[0]} and ${totals[1]} ran, in 2 files`);
  });
});

test.each([
  ["launched", []],
  ["started by a child", ["--follow-forks", "--", "sh", "-c", '"$0"; exit $?']],
])("the constructors of a program's libraries are covered when it is %s", (_, before) => {
  const library = compile("cover/early.c", "gcc -O0 -g -shared -fPIC", "libearly.so");
  const program = compile("cover/shop.c", `gcc -pthread -Wl,--no-as-needed ${library}`);
  const { status, files } = cover([...before, program]);
  expect([status, byComment(files, "early.c")]).toEqual([1, { ran: "true", never: "false" }]);
});

test("a library without a build id that is replaced at its path is covered in both versions", () => {
  const versions = ["early.c", "plugin.c"].map((name) =>
    compile(`cover/${name}`, "gcc -g -shared -fPIC -Wl,--build-id=none", "version.so"),
  );
  const place = join(scratchDirectory(), "current.so");
  const { files, stderr } = cover(["--", compile("cover/reload.c", "gcc -g"), place, ...versions]);
  expect(stderr).not.toContain("warning");
  expect(Object.keys(files)).toEqual(["early.c", "plugin.c", "reload.c"]);
});

describe("optimised code and other languages", () => {
  const ONLY_WHAT_RAN = { ran: "true", never: "false" };

  test("C++ at -O2 has its inlined functions, overloads and handlers, and no system header", () => {
    const { files, stdout } = cover(["--", compile("cover/shapes.cpp", "g++ -O2 -g")]);
    expect(stdout).toBe("small 2\nsmall 8\na dozen\n");
    expect(Object.keys(files)).toEqual(["shapes.cpp"]);
    expect(byComment(files, "shapes.cpp")).toEqual(ONLY_WHAT_RAN);
    expect(Object.fromEntries(files["shapes.cpp"].functions)).toMatchObject({
      _ZN6shapes5checkEi: true,
      _ZN6shapes5checkEPKc: false,
      "shapes::note_small": true,
      "shapes::note_huge": false,
    });
  });

  test("with line tables only, functions are known by their symbols", () => {
    const functionsWith = (flag: string) =>
      cover(["--", compile("cover/shop.c", `clang -pthread ${flag}`), plugin()]).files["shop.c"].functions;
    expect(functionsWith("-gline-tables-only")).toEqual(functionsWith("-g"));
  });

  test("Rust has its own file only", () => {
    const { files } = cover(["--", compile("cover/orders.rs", "rustc -O -g")]);
    expect(Object.keys(files)).toEqual(["orders.rs"]);
    expect(byComment(files, "orders.rs")).toEqual(ONLY_WHAT_RAN);
  });

  test("a running Go program grows its stacks through tripwires in its runtime", async () => {
    const path = join(scratchDirectory(), "orders");
    execFileSync("go", ["build", "-o", path, "orders.go"], { cwd: join(PROGRAMS, "cover") });
    const program = await new Started([path]).printed("ready");
    const run = await attachCover(program.pid, "--include", "orders.go", "--include", "src/runtime/");
    program.send();
    expect(await program.ended).toMatchObject({ status: 0, stdout: `ready\n${"10004\n".repeat(4)}` });
    expect((await run.ended).status).toBe(0);
    const files = readLcov(run.file);
    expect(byComment(files, "orders.go")).toEqual(ONLY_WHAT_RAN);
    expect(files["orders.go"].functions.get("main.refund")).toBe(false);
    expect(files["stack.go"].functions.get("runtime.copystack")).toBe(true);
    expect(files["print.go"].functions.has("fmt.Println")).toBe(false);
  });
});

describe("choosing, and bad input", () => {
  test("--module and --exclude choose, and with -o - only the file is on stdout", () => {
    const choices = ["--module", "plugin", "--module", "shop", "--module", "absent", "--exclude", "cover/sh*.c"];
    const { stdout, stderr } = tracepin(["cover", "-o", "-", ...choices, "--", shop(), plugin()]);
    expect(stdout).toMatch(/^TN:\n[^]*end_of_record\n$/);
    expect(Object.keys(parseLcov(stdout))).toEqual(["plugin.c"]);
    expect(stderr).toContain("--module absent matched nothing");
  });

  test("a file's name cannot add a record, or steer a terminal", () => {
    const directory = scratchDirectory();
    writeFileSync(join(directory, "odd.c"), '#line 1 "/a\\nDA:9,1\\033[2J.c"\nint main(void) { return 0; }\n');
    execFileSync("gcc", ["-g", "odd.c", "-o", "odd"], { cwd: directory });
    const { stdout, stderr } = tracepin(["cover", "-o", "-", "--", join(directory, "odd")]);
    expect(stdout).toContain("SF:/a\\nDA:9,1\\u001b[2J.c\n");
    expect(stderr).toContain("/a\\nDA:9,1\\u001b[2J.c\n");
  });

  test("a program without line tables is not run, and the file that was there survives", () => {
    const output = join(scratchDirectory(), "kept.info");
    writeFileSync(output, "kept");
    const run = tracepin(["cover", "-o", output, "--", compile("cover/shop.c", "gcc -pthread"), plugin()]);
    expect([run.status, run.stdout, readFileSync(output, "utf8")]).toEqual([1, "", "kept"]);
    expect(run.stderr).toMatch(/nothing to cover.*\n.*build it with -g/);
  });

  test("an output that cannot be written, or is the program, is refused before the run", () => {
    const program = join(scratchDirectory(), "shop");
    copyFileSync(shop(), program);
    for (const [output, message] of [
      [program, "is a program or a library"],
      [join(program, "x"), "cannot write"],
    ]) {
      const run = tracepin(["cover", "-o", output, "--", program, plugin()]);
      expect(run).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(message) });
    }
  });
});
