import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { jsonLines, record, tracepin, valuesOf } from "../../support/tracepin.js";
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
    if (server !== GDBSERVER) return;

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
