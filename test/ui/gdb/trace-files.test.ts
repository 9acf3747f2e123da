import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { jsonLines, record, Started, tracepin, valuesOf } from "../../support/tracepin.js";
import { CHARGED, fileWith, gdb, GDBSERVER, inEachFrame, orders, printed, TAXED, TRACEPIN } from "./support.js";

const newPath = () => join(scratchDirectory(), "my trace.tf");

function dump(file: string, program: string) {
  const { stdout, stderr, status } = tracepin(["dump", "--json", file, "--program", program]);
  return { snapshots: jsonLines(stdout), stderr, status };
}

describe.each(["-O0", "-O2"])("a recording of a PIE program and its library at %s", (level) => {
  const TRACEPOINTS = [
    "charge collect $args, *order",
    `${TAXED} collect part, taxed`,
    `${CHARGED} collect $locals, ++$n, $n`,
  ];
  let recorded: string | undefined;
  const recording = () => (recorded ??= record(TRACEPOINTS, [orders(level), "3"]).file);

  const BROWSE = inEachFrame(`tdump\nif $tracepoint == 1\nprintf "price = %g\\n", order->price\nend`);
  function expectValues(output: string) {
    expect(printed(output, "customer").map((it) => it.split(" ")[1])).toEqual(['"ann"', '"bob"', '"cy"']);
    expect(printed(output, "discount")).toEqual(["0.25", "0.25", "0.25"]);
    expect(printed(output, "price")).toEqual(["0.5", "1.5", "2.5"]);
    expect(printed(output, "part")).toEqual(["0", "2", "4"]);
    expect(printed(output, "taxed")).toEqual(["0", "0", "2"]);
    expect(printed(output, "due")).toEqual(["0", "12", "24"]);
    expect(printed(output, "$n")).toEqual(["1", "2", "3"]);
  }

  test("is exported for stock GDB, and read back", async () => {
    const file = newPath();
    const exported = () => tracepin(["export", recording(), "--format", "gdb", "-o", file]).status;
    if (level === "-O0") {
      writeFileSync(`${file}.gdb`, "trace charge\n");
      expect([exported(), readFileSync(`${file}.gdb`, "utf8")]).toEqual([1, "trace charge\n"]);
      rmSync(`${file}.gdb`);
    }
    expect(exported()).toBe(0);
    const { stdout } = await gdb(`${BROWSE}\ntfind 1\nprint total\nprint $xmm9.v2_int64[0]`, "-x", `${file}.gdb`);
    expectValues(stdout);
    expect([printed(stdout, "$1"), printed(stdout, "$2")]).toEqual([["<unavailable>"], ["<unavailable>"]]);
    expect(printed(stdout, "*order")[2]).toContain("id = 2");
    const { snapshots } = dump(file, orders(level));
    expect(valuesOf(snapshots.slice(6), "customer")[0]).toBe("cy");
    expect(snapshots[7].values).toEqual({ part: 4, taxed: 2 });
  });

  test("is browsed through gdbserver --trace", async () => {
    const { stdout } = await gdb(`target remote | ${TRACEPIN} gdbserver --trace ${recording()}
      ${BROWSE}
      tfind 3
      tfind line ${CHARGED}
      print $trace_frame
      print $r15`);
    expectValues(stdout);
    expect([printed(stdout, "$1"), printed(stdout, "$2")]).toEqual([["5"], ["<unavailable>"]]);
  });
});

test("a register that only other frames have is unavailable: with the script, without it, and after tsave", async () => {
  const [program, file, saved] = [orders("-O2 -no-pie"), newPath(), newPath()];
  const recording = record(["charge collect customer", "charge collect order, discount"], [program, "1"]).file;
  tracepin(["export", recording, "--format", "gdb", "-o", file]);
  const browse = inEachFrame("info args\nprint $rax");
  const server = `target remote | ${TRACEPIN} gdbserver --trace ${recording}`;
  const [scripted, bare, resaved] = await Promise.all([
    gdb(`show architecture\n${browse}`, "-x", `${file}.gdb`),
    gdb(`target tfile ${file}\n${browse}`, program),
    gdb(`${server}\ntsave "${saved}"\ndisconnect\ntarget tfile ${saved}\n${browse}`, program),
  ]);
  const ABSENT = "<unavailable>";
  expect(scripted.stdout).toContain('is set to "i386:x86-64"');
  expect(scripted.stdout).not.toContain("cannot read XML");
  expect(printed(scripted.stdout, "customer")).toEqual([expect.stringContaining('"ann"'), ABSENT]);
  expect(printed(scripted.stdout, "discount")).toEqual([ABSENT, "0.25"]);
  expect(printed(scripted.stdout, "order")[0]).toBe(ABSENT);
  for (const { stdout } of [scripted, bare, resaved]) expect(printed(stdout, "$1")).toEqual([ABSENT]);
  for (const { stdout } of [bare, resaved]) expect(printed(stdout, "discount")).toEqual([ABSENT, ABSENT]);
  expect(resaved.stderr).toContain("tsave leaves out the registers");
});

describe("filler never passes for a value", () => {
  const FILLER = /deadbeef|-559038737|3735928559/;
  const ABSENT = "<unavailable>";

  function exported(recording: string, ...flags: string[]) {
    const file = newPath();
    expect(tracepin(["export", recording, "--format", "gdb", "-o", file, ...flags]).status).toBe(0);
    return `${file}.gdb`;
  }

  test("in a masked register, in half a vector, or in a GDB that reads no XML", async () => {
    const tracepoints = ["scale collect factor, pin", "add_lanes collect pair[0]", "spread collect quad, pair"];
    const recording = record(tracepoints, [compile("gdb/registers.c", "gcc -g -O2 -fno-ipa-cp -fno-ipa-sra")]).file;
    const script = exported(recording, "--redact", "pin");
    const browse = `${inEachFrame("info args\ninfo all-registers")}\ntfind 0\nprint $xmm0.v2_double`;
    // The script asks grep whether GDB has expat.
    const withoutXml = dirname(fileWith("#!/bin/sh\nexit 1\n", "grep"));
    chmodSync(join(withoutXml, "grep"), 0o755);
    const [scripted, served, refused] = await Promise.all([
      gdb(browse, "-x", script),
      gdb(`target remote | ${TRACEPIN} gdbserver --trace ${recording}\n${browse}`),
      new Started(["gdb", "-nx", "-batch", "-x", script, "-ex", "tfind start"], {
        env: { PATH: `${withoutXml}:${process.env.PATH}` },
      }).ended,
    ]);
    expect([printed(scripted.stdout, "pin"), printed(served.stdout, "pin")]).toEqual([[ABSENT], ["4321"]]);
    for (const { stdout } of [scripted, served]) {
      const values = ["factor", "pair", "quad", "$1"].flatMap((name) => printed(stdout, name));
      expect(values).toEqual(["0.25", ABSENT, ABSENT, `{1, 2, ${ABSENT}, ${ABSENT}}`, "{0.25}"]);
      expect(stdout).not.toMatch(FILLER);
    }
    expect(refused.stdout).toContain("cannot read XML");
    expect(refused.stdout).not.toContain("Found trace frame");
  });

  test("in the stack pointer at the first instruction of unoptimised code", async () => {
    const recording = record(["sum collect point, extra"], [compile("gdb/registers.c", "gcc -g -O0")]).file;
    // The caller's frame has only the point, and the call has pushed a return address.
    const browse = "tfind start\nprint extra\nprint (long) point - (long) $rsp";
    const { stdout } = await gdb(browse, "-x", exported(recording));
    expect([printed(stdout, "$1"), printed(stdout, "$2")]).toEqual([["77"], ["8"]]);
  });

  test("in the stack slots of parameters, which do not cover the caller's variables", async () => {
    const recording = record(["sum collect $regs, $args, *point"], [compile("gdb/registers.c", "clang -g -O0")]).file;
    const browse = "tfind start\ninfo args\nprint ((struct point *) $rdi)->y\nprint ((struct point *) $rdi)->z";
    const { stdout } = await gdb(browse, "-x", exported(recording));
    expect(["extra", "$1", "$2"].flatMap((name) => printed(stdout, name))).toEqual([ABSENT, "2", "3"]);
  });
});

test("tracepoints at one address keep their own numbers and actions", async () => {
  const [program, file] = [orders("-O0"), newPath()];
  const tracepoints = ["charge collect discount", "charge collect *order", `${TAXED} collect part`];
  tracepin(["export", record(tracepoints, [program, "1"]).file, "--format", "gdb", "-o", file]);
  const { stdout } = await gdb(inEachFrame("tdump"), "-x", `${file}.gdb`);
  expect(stdout.match(/(?<=collected at tracepoint )\d+/g)).toEqual(["1", "2", "3"]);
  expect(printed(stdout, "discount")).toEqual(["0.25"]);
  expect(printed(stdout, "*order")).toHaveLength(1);
  expect(tracepin(["info", file, "--program", program]).stdout).not.toMatch(/limit \d/);
});

describe("what tsave writes", () => {
  async function saved(server: string, program: string) {
    const file = newPath();
    await gdb(
      `target remote | ${server} ${program} 3
      break main
      continue
      tvariable $n = 10
      set default-collect total
      trace charge if order->id > 0
      actions
        teval $n = $n + 1
        collect $args, *order, $n
      end
      trace ${TAXED}
      actions
        collect $locals, taxed
        while-stepping 1
          collect $rip
        end
      end
      tstart
      break done
      continue
      tstop
      tsave "${file}"`,
      program,
    );
    return file;
  }

  test.each([
    ["gdbserver, of a PIE program", GDBSERVER, "-O0"],
    ["tracepin, of a fixed one", `${TRACEPIN} gdbserver --`, "-O0 -no-pie"],
  ])("from %s, is read", async (_, server, flags) => {
    const file = await saved(server, orders(flags));
    const { snapshots, stderr } = dump(file, orders(flags));
    expect(stderr).toBe("");
    const [calls, lines] = ["customer", "part"].map((name) => snapshots.filter(({ values }) => name in values));
    expect(snapshots.map(({ tracepoint }) => tracepoint)).toEqual([3, 3, 2, 3, 3, 2, 3, 3]);
    expect(calls.map(({ values }) => [values.customer, values.discount, values["*order"], values.$n])).toEqual([
      ["bob", 0.25, { id: 1, name: "box", flags: 1, price: 1.5 }, 11],
      ["cy", 0.25, { id: 2, name: "box", flags: 2, price: 2.5 }, 12],
    ]);
    expect(valuesOf(calls, "total")).toEqual([0, 12]);
    expect(valuesOf(lines, "part")).toEqual([0, 2, 4]);
    expect(lines[0]).toMatchObject({ function: "tax", line: Number(TAXED.split(":")[1]) });
    if (server !== GDBSERVER) {
      const { stdout } = await gdb(`target tfile ${file}\ntfind 2\nprint $cs\nprint $mxcsr`, orders(flags));
      return expect([printed(stdout, "$1"), printed(stdout, "$2")]).toEqual([["<unavailable>"], ["<unavailable>"]]);
    }

    expect(dump(file, orders("-O0 -no-pie")).snapshots.filter(({ values }) => "customer" in values)).toEqual([]);

    const cut = dump(fileWith(readFileSync(file).subarray(0, -20)), orders(flags));
    expect(cut.snapshots).toEqual(snapshots.slice(0, -1));
    expect(cut.stderr).toContain("ends before");
    expect(dump(file, compile("gdb/workers.c"))).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("very file"),
    });
  });
});
