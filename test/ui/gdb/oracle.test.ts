// Each script is run by stock GDB against gdbserver and against tracepin.

import { expect, test } from "vitest";
import { CHARGED, gdb, GDBSERVER, inEachFrame, orders, printed, TAXED, TRACEPIN } from "./support.js";

const ECHO = "echo --\\n";

/** What comes after the script's first `ECHO`. Stacks and libraries lie elsewhere under each server. */
async function under(server: string, program: string, count: number, script: string) {
  const opening = `target remote | ${server} ${program} ${count}\nbreak main\ncontinue\n`;
  const { stdout } = await gdb(opening + script, program);
  return stdout
    .slice(stdout.indexOf("--\n"))
    .replace(/0x(0000)?7f[\da-f]{10}/g, "0x7f…")
    .replace(/^(Trace started at|Trace buffer has|\[Inferior|\ttrace buffer usage|\$trace_timestamp).*\n/gm, "");
}

const underBoth = (program: string, count: number, script: string, flags = "") =>
  Promise.all([`${TRACEPIN} gdbserver ${flags} --`, GDBSERVER].map((it) => under(it, program, count, script)));

async function agreed(...parameters: Parameters<typeof underBoth>) {
  const [ours, theirs] = await underBoth(...parameters);
  expect(ours).toBe(theirs);
  return ours;
}

const find = (what: string) => `tfind ${what}\nprintf "${what}: %d\\n", $trace_frame`;

test("collection, conditions, state variables and each tfind", async () => {
  const output = await agreed(
    orders(),
    6,
    `tvariable $count = 100
    tvariable $seen
    set default-collect total
    trace ${CHARGED} if order->id % 2 == 1 && (total > 1000 || customer[0] != 99) || order->flags == 4
    actions
      collect $args, $locals, *order, order->flags, $_ret, $rsi, order->name[1]@2
      collect/s customer
      teval $count = $count + due, due > 20 ? ($seen = $seen * 2 + 1) : ($seen = -1)
      collect $count, $seen
    end
    trace ${TAXED} if ($seen = $seen + 1, part >= 8)
    actions
      collect part, taxed, $seen
      collect/s9 customers[1]
    end
    trace done
    tstart
    break done
    continue
    tstop
    ${ECHO}
    tstatus
    info tvariables
    info tracepoints
    ${inEachFrame('tdump\nprintf "line %d\\n", $trace_line')}
    tfind start
    print *order
    print order[1].id
    print $count
    backtrace
    ${["tracepoint 3", "", "-", "2", "pc", "start", `line ${TAXED}`, "line", "0", "range tax, tax + 200"].map(find).join("\n")}
    ${["outside tax, tax + 200", "99", "1", "none", "tracepoint 4", "end"].map(find).join("\n")}
    print total`,
  );
  expect(printed(output, "due")).toEqual(["12", "36", "48"]);
  expect(printed(output, "$count")).toEqual(["112", "148", "196"]);
  expect(printed(output, "part")).toEqual(["8", "10"]);
  expect(output).toContain('"bob"');
});

test("optimised code, with the agent", async () => {
  const output = await agreed(
    orders("-O2"),
    3,
    `trace *charge if order->id != 1
    actions
      collect order->id, order->price, discount
      collect/s customer
    end
    trace ${TAXED}
    actions
      collect part, rate
    end
    tstart
    break done
    continue
    tstop
    ${ECHO}
    ${inEachFrame()}`,
    "--agent",
  );
  expect(printed(output, "order->price")).toEqual(["0.5", "2.5"]);
  expect(printed(output, "discount")).toEqual(["0.25", "0.25"]);
  expect(printed(output, "part")).toEqual(["0", "2", "4"]);
});

test("pass counts, enabling, and a second experiment", async () => {
  const output = await agreed(
    orders(),
    12,
    `tvariable $calls
    trace charge
    actions
      teval $calls = $calls + 1
      collect order->id, $calls
    end
    trace ${TAXED}
    actions
      collect part
    end
    passcount 3
    tstart
    break ${CHARGED} if order->id == 4
    continue
    ${ECHO}
    tstatus
    info tvariables
    ${inEachFrame()}
    passcount 0 3
    disable 3
    condition 4 order->id == 7
    tstart
    continue
    enable 3
    disable 2
    trace done
    tbreak done
    continue
    tstop enough
    tstatus
    ${inEachFrame()}`,
  );
  expect(output).toContain("Trace stopped by tracepoint 3.");
  expect(output).toContain("Data collected at tracepoint 5");
  expect(printed(output, "order->id")).toEqual(["0", "1", "2", "5", "6", "7"]);
  expect(printed(output, "part")).toEqual(["0", "2", "4", "16", "18", "20", "22"]);
});

test("a full buffer stops the trace, and a circular one keeps its newest frames", async () => {
  const experiment = (circular: string) => `set circular-trace-buffer ${circular}
    tstart
    continue
    echo circular ${circular}\\n
    tstatus
    ${circular === "on" ? "tstop" : ""}
    ${inEachFrame()}`;
  const outputs = await underBoth(
    orders(),
    200,
    `set trace-buffer-size 420
    trace ${TAXED}
    actions
      collect taxed
    end
    break done
    tbreak charge if order->id == 25
    ${ECHO}
    ${experiment("off")}
    ${experiment("on")}`,
  );
  const taxedBefore = (id: number) => String(id * (id - 1));
  for (const output of outputs) {
    const [, full, circular] = output.split(/^circular o.*$/m);
    const [first, last] = [full, circular].map((part) => printed(part, "taxed").filter((it) => it !== "<unavailable>"));
    expect(full).toContain("Trace stopped because the buffer was full.");
    expect(circular).toMatch(/Buffer contains \d+ trace frames \(of 175 created total\)/);
    // A frame takes 21 bytes. gdbserver keeps some room for itself, and ends a full buffer with empty frames.
    for (const { length } of [first, last]) expect(output === outputs[0] ? [20] : [17, 18, 19, 20]).toContain(length);
    expect(first).toEqual(first.map((_, id) => taxedBefore(id)));
    expect(last).toEqual(last.map((_, index) => taxedBefore(200 - last.length + index)));
  }
});

test("while-stepping", async () => {
  const output = await agreed(
    orders(),
    4,
    `trace ${CHARGED}
    actions
      collect $rip, due
      while-stepping 6
        collect $rip, $rax, total
      end
    end
    passcount 3
    tstart
    break done
    continue
    ${ECHO}
    tstatus
    ${inEachFrame()}`,
  );
  expect(output).toContain("Collected 21 trace frames.");
  expect(new Set(printed(output, "total"))).toEqual(new Set(["0", "12", "36"]));
});
