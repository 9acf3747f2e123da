import { chmodSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile, scratchDirectory } from "../../support/compile.js";
import { CLI, jsonLines, Started, startTracepin, tracepin } from "../../support/tracepin.js";
import { rowsOf } from "./support.js";

const shop = compile("script/shop.c");
const script = (text: string, ...flags: string[]) => tracepin(["script", "-n", text, ...flags, "--", shop]);
const waitingShop = () => new Started([shop, "wait"]).printed("ready");

describe("a launched program", () => {
  let run: ReturnType<typeof script>;
  let rows: (name: string) => Record<string, unknown>;

  beforeAll(() => {
    const text = String.raw`
      struct head { char mark; int id; char *customer; };

      pid$target:a.out:work:entry { @counted[probefunc] = count(); }
      pid$target:a.out:work:entry /arg0 < 10/ { @few = count(); }
      pid$target::work:entry { self->began = timestamp; self->used = vtimestamp; this->order = "first"; }
      pid$target::wor?:entry { this->order = strjoin(this->order, " second"); }
      pid$target::work:entry { @order[this->order] = count(); }
      pid$target::work:return /self->began/ {
        @results = sum(arg1);
        @clocks[timestamp >= self->began, vtimestamp >= self->used, tid != pid, pid == $target, execname] = count();
        self->began = 0;
      }
      pid$target::charge:return { @charged[(int)arg1] = count(); } pid$target::greet:return { @void = sum(arg1 & 0); }

      pid$target::fill:entry /self->calls++ % 2/ { self->buffer = arg0; }
      pid$target::fill:return /self->buffer/ { @filled[copyinstr(self->buffer)] = count(); self->buffer = 0; }
      pid$target:a.out:desc*:entry, pid$target::greet:entry { self->buffers[self->depth++] = arg0; }
      pid$target::greet:return { self->depth--; }
      pid$target::descend:return { @levels[copyinstr(self->buffers[--self->depth]), depth] = count(); }

      pid$target::charge:entry {
        this->head = (struct head *)copyin(arg0, sizeof(struct head));
        @copied[this->head->mark, this->head->id, copyinstr((uintptr_t)this->head->customer, 2)] = count();
        this->last = order->id;
        @source[order->customer, order->state, order->items[this->last], order->price] = sum(tip);
        @callers[ufunc(ucaller), ustack(2)] = count();
      }
      pid$target::charge:entry /order->customer == "bob" && order->state == PAID/ { @paid = sum(order->id); }

      pid$target::charge:entry {
        this->size = 299 + order->id;
        this->copy = (char *)copyin(arg0, this->size);
        this->copy[this->size] = 0;
        @cut[this->copy[0]] = count();
        @uncopied = sum(this->copy[280]);
      }
      pid$target::greet:entry { @greeted[copyinstr(arg0)] = count(); }
      pid$target::greet:entry /!once++/ { self->first = arg0; }
      syscall::close:entry { trace(copyinstr(self->first)); }
      ERROR { @errors[arg5 > 16 ? -1 : arg5] = count(); }

      shop$target:::order-* { @placed[probeprov == strjoin("shop", $$target), probemod, probefunc, probename, copyinstr(arg1)] = sum(arg0); }
      syscall::open*:entry { self->path = arg1; }
      syscall::open*:return { @opened[probefunc, copyinstr(self->path), arg0 < 0, errno] = count(); }`;
    run = script(text, "--json");
    rows = (name) => rowsOf(jsonLines(run.stdout), name);
  });

  test("gives its own status", () => expect(run.status).toBe(3));

  test("is counted exactly, in two threads", () => {
    expect([rows("counted"), rows("few")]).toEqual([{ work: 1000 }, { "": 20 }]);
  });

  test("has its clauses run in order, across descriptions", () => {
    expect(rows("order")).toEqual({ "first second": 1000 });
  });

  test("gives results, clocks and names at returns", () => {
    expect(rows("results")).toEqual({ "": 1000003 * 499 * 500 });
    expect(rows("clocks")).toEqual({ "1 1 1 1 shop": 1000 });
    expect(rows("void")).toEqual({ "": 0 });
    expect(rows("charged")).toEqual({ "-10": 1, "-1": 1 });
  });

  test("is read at a return through a pointer saved at the entry, for each thread and depth", () => {
    expect(rows("filled")).toEqual({ "filled 7": 250, "filled 8": 250 });
    expect(rows("levels")).toEqual({ "0 0": 1, "1 1": 1, "2 2": 1 });
  });

  test("is read by copyin, and by the names of its variables", () => {
    expect(rows("copied")).toEqual({ "97 1 an": 1, "98 2 bo": 1 });
    expect(rows("source")).toEqual({ "ann NEW 2 1.5": -20, "bob PAID 6 2.25": -21 });
    expect(rows("paid")).toEqual({ "": 2 });
  });

  test("has its stacks named", () => {
    expect(Object.keys(rows("callers"))[0]).toMatch(/^shop`main shop`charge,shop`main\+0x[\da-f]+$/);
  });

  test("gives an error for a bad address, and for one that it did not foresee", () => {
    expect(rows("greeted")).toEqual({ "héllo \x1b[2J\uFFFD": 1 });
    expect(rows("errors")).toEqual({ 0: 1, 16: 1, "-1": 3 });
    expect([rows("cut"), rows("uncopied")]).toEqual([{ 97: 1, 98: 1 }, {}]);
    expect(run.stderr).toMatch(/shop:greet:entry: invalid address \(0x10\), at -n: line \d+/);
    expect(run.stderr).toMatch(/syscall::close:entry: the memory at 0x\w+ was not read/);
  });

  test("has its USDT probes and system calls named", () => {
    expect(rows("placed")).toEqual({ "1 shop main order-placed ann": 1, "1 shop main order-placed bob": 2 });
    expect(rows("opened")).toEqual({ "openat /dev/null 0 0": 1, "openat /no/such/file 1 2": 1 });
  });
});

test("empty clauses print the probes, and exit ends the run with its status", () => {
  const { status, stdout } = script("pid$target::charge:, shop$target::: {} pid$target::greet:entry { exit(9); }");
  expect(status).toBe(9);
  const turn = ["charge:entry", "charge:return", "main:order-placed"];
  const records = [...stdout.matchAll(/^ +\d+ +\d+ +(\S+) $/gm)];
  expect(records.map(([line]) => line.length)).toEqual(Array(7).fill(44));
  expect(records.map(([, name]) => name)).toEqual([...turn, ...turn, "greet:entry"]);
});

test("offsets, library calls and watchpoints are probes too", () => {
  const text = `pid$target::charge:0, plt$target::open:entry { @[probefunc, probename] = count(); }
    pid$target:libc:*clos?:entry /probefunc == "close"/ { @public = count(); }
    watch$target:::takings { @takings[arg0, arg1] = count(); }`;
  const rows = jsonLines(script(text, "--json").stdout);
  expect(rowsOf(rows, "")).toEqual({ "charge 0": 2, "open entry": 2 });
  expect(rowsOf(rows, "public")).toEqual({ "": 1 });
  expect(rowsOf(rows, "takings")).toEqual({ "0 -10": 1, "-10 -11": 1 });
});

test("flowindent shows the nesting", () => {
  const { stdout } = script("pid$target::descend:entry, pid$target::descend:return", "-F");
  expect(stdout.replace(/^ *\d+| +$/gm, "")).toBe(
    "CPU FUNCTION\n  -> descend\n    -> descend\n      -> descend\n      <- descend\n    <- descend\n  <- descend\n\n",
  );
});

test("a small buffer loses nothing by default, and says what it loses otherwise", () => {
  const hot = compile("../../bench/peers/hot.c");
  const count = (...flags: string[]) => {
    const text = "pid$target::work:entry { last = arg0; @ = sum(last >= 0); }";
    const { stdout, stderr } = tracepin(["script", "--buffer-size=64K", ...flags, "-n", text, "-c", `${hot} 100000`]);
    return [Number(stdout), Number(/(\d+) events dropped/.exec(stderr)?.[1] ?? 0)];
  };
  expect(count()).toEqual([100000, 0]);
  const [seen, dropped] = count("--on-full=drop");
  expect([seen + dropped, dropped > 0]).toEqual([100000, true]);
});

test("a #! script takes its process from an argument, ticks while it is idle, and prints at Ctrl-C", async () => {
  const directory = scratchDirectory();
  const file = join(directory, "orders.d");
  const text = `#!/usr/bin/env -S tracepin script -qs
    shop$$1:::order-placed { @[copyinstr(arg1)] = count(); }
    pid$1::charge:entry { printf("charged %d\\n", order->id); }
    tick-20ms /ticks++ == 2/ { printf("idle\\n"); }
    END { printf("%s done", execname); }`;
  writeFileSync(file, text);
  chmodSync(file, 0o755);
  symlinkSync(CLI, join(directory, "tracepin"));
  const program = await new Started([shop, "wait", "twice"]).printed("ready");
  const env = { PATH: [directory, dirname(process.execPath)].join(":"), XDG_CACHE_HOME: directory };
  const tracing = await new Started([file, String(program.pid)], { env }).printed("idle");
  program.send();
  await tracing.printed("charged 2");
  await program.printed("finished");
  tracing.child.kill("SIGINT");

  const { status, stdout } = await tracing.ended;
  expect([status, stdout.replace(/ +/g, " ")]).toEqual([
    0,
    "idle\ncharged 1\ncharged 2\ntracepin done\n ann 1\n bob 1\n",
  ]);
  program.send();
  expect((await program.ended).status).toBe(3);
});

test("a probe that names one of two processes fires in that one alone", async () => {
  const [first, second] = [await waitingShop(), await waitingShop()];
  const text = `pid${first.pid}::work:entry, pid${second.pid}::charge:entry { @[pid, probefunc] = count(); }`;
  const tracing = await startTracepin(["script", "--json", "-n", text]).printed("tracing ");
  first.send();
  second.send();
  expect(rowsOf(jsonLines((await tracing.ended).stdout), "")).toEqual({
    [`${first.pid} work`]: 1000,
    [`${second.pid} charge`]: 2,
  });
});

test("-l lists probes in DTrace's columns, and runs nothing", () => {
  const { status, stdout } = tracepin([
    "script",
    "-ln",
    "pid$target:a.out:gr*:, syscall::read:entry, shop*:::",
    "-c",
    `${shop} wait`,
  ]);
  expect(status).toBe(0);
  expect(stdout.replace(/ *(pid|shop)\d+/g, (_, name) => `${name}812`.padStart(11))).toBe(
    [
      "   ID   PROVIDER            MODULE                          FUNCTION NAME",
      "    4     pid812              shop                             greet entry",
      "    5     pid812              shop                             greet return",
      "    6    syscall                                                read entry",
      "    7    shop812              shop                              main order-placed\n",
    ].join("\n"),
  );
});
