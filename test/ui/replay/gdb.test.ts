// The same commands, over GDB's own trace of the same program, print the same.

import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { scratchDirectory } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { ledgerProgram, lineOf, recordLedger } from "./ledger.js";

const walk = (search: string) => ["tfind start", "while ($trace_frame != -1)", search, "end"];

const SCRIPTS: Record<string, string[]> = {
  "tfind, to the end": walk("tfind"),
  "tfind -": ["tfind 3", "while $trace_frame != -1", "tfind -", "end"],
  "tfind N": ["tfind 2", "tfind $trace_frame + 2", "tfind 99", "output $trace_frame", "tfind 1", "tfind none"],
  "tfind tracepoint": [...walk("tfind tracepoint"), "tfind 1", "tfind tracepoint", "tfind end"],
  "tfind pc": [...walk("tfind pc"), "tfind 1", "set $there = $pc", "tfind 2", "tfind pc $there"],
  "tfind line": [
    ...walk("tfind line"),
    ...walk(`tfind line ${lineOf("check")}`),
    ...walk(`tfind line ledger.c:${lineOf("post")}`),
  ],
  "tfind range and outside": [
    "tfind 1",
    "set $there = $pc",
    ...["range $there, $there", "range 0, $there - 1", "outside 0, $there", "outside $there + 1, $there + 999"].flatMap(
      (search) => walk(`tfind ${search}`),
    ),
  ],
  "the loop in the manual": [
    "tfind start",
    "while ($trace_frame != -1)",
    '  printf "Frame %d, PC = %08X, line %d of %s in %s\\n", \\',
    "    $trace_frame, $pc, $trace_line, $trace_file, $trace_func",
    "  tfind",
    "end",
  ],
  "blocks and variables": [
    "set $i = 0",
    "set var $sum = 0",
    "while 1",
    "  tfind $i++",
    "  if $trace_frame == -1",
    "    loop_break",
    "  end",
    "  if $trace_line != " + lineOf("post"),
    '    echo other\\t\\"one\\"\\n',
    "    loop_continue",
    "  else",
    "    set $sum += entry->id * twice",
    "  end",
    "  output $sum",
    "  echo \\n",
    "end",
  ],
  print: [
    "tfind 3",
    "p *entry",
    "p $.lines[1]",
    "p $$.id + $.cents",
    "p totals",
    ...["x", "d", "u", "o", "t", "z"].map((format) => `p/${format} totals`),
    "p/c totals[2] + 60",
    "p/x entry->rate",
    "p/f entry->rate",
    "p/s motto",
    "p/a &totals[2]",
    "p entry->side",
    "p/d entry->side",
    "tfind 0",
    "p $1.id - entry->id",
    "p $1",
    "p $",
    "set print pretty on",
    "p *entry->lines",
    "set print pretty off",
    "info locals",
  ],
  x: [
    "tfind 5",
    "x/6dw totals",
    "x/2xw totals",
    "x",
    "output $_ == (void *)&totals[3]",
    "x/3xg totals",
    "x/10xb totals",
    "x/9uh totals",
    "x/2tb totals",
    "x/2ow &totals[2]",
    "x/-2dw &totals[4]",
    "x/9c motto",
    "x/s motto",
    "x/fg &rate",
  ],
  types: [
    "tfind 0",
    ...[
      "entry",
      "*entry",
      "entry->lines",
      "&entry->lines",
      "entry->side",
      "struct line",
      "enum side",
      "turn * 1.5",
      "unsigned long",
    ].flatMap((subject) => [`whatis ${subject}`, `ptype ${subject}`]),
  ],
  printf: [
    "tfind 3",
    'printf "%5d|%-5d|%+d|%05d|%.3d|%x|%#X|%#o|%u|%lu|%hu|%c|%%\\n", turn, turn, turn, -turn, turn, -1, 255, 8, -1, -1, -1, 65',
    'printf "%s|%12s|%-12s|%.3s|%p|%p\\n", motto, motto, entry->lines[0].code, motto, totals, entry->previous',
    'printf "%f|%.0f|%.0f|%8.2f|%-8.1f|%e|%.0E|%+08.1f|%f\\n", entry->rate, 2.5, 3.5, 0.125, 0.25, 12345.678, 9.6, -1.0, 1e22',
    'printf "%g|%g|%g|%g|%g|%#g|%.3g|%g|%d\\n", 0.0, 100000.0, 1e6, 0.0001, 0.00001234, 1.0, 999.6, 5e-300, 2.75',
  ],
  list: ["list 20,24", "list", "list 30", "list -", "list ,12", `list ledger.c:${lineOf("post")}`, "list 5,"],
};

const MARK = "=== ";

/** What each script printed, by its name. */
function sections(printed: string) {
  const parts = printed.split(MARK).slice(1);
  return Object.fromEntries(
    parts.map((part) => [part.slice(0, part.indexOf("\n")), part.slice(part.indexOf("\n") + 1)]),
  );
}

let saved: string;
let ours: Record<string, string>;
let theirs: Record<string, string>;

beforeAll(() => {
  const [script, setUp] = ["script", "set-up"].map((name) => join(scratchDirectory(), name));
  const lines = Object.entries(SCRIPTS).flatMap(([name, commands]) => [`echo ${MARK}${name}\\n`, ...commands]);
  writeFileSync(script, [...lines, `echo ${MARK}\\n`, ""].join("\n"));
  const program = ledgerProgram();
  saved = join(scratchDirectory(), "gdb.tf");
  writeFileSync(
    setUp,
    `trace ${lineOf("post")}
     actions
       collect $regs, $args, $locals, *entry, totals, motto, rate
     end
     trace ${lineOf("check")}
     target remote | gdbserver - ${program}
     break main
     break ${lineOf("done")}
     continue
     tstart
     continue
     tstop
     tsave ${saved}
    `,
  );
  const settings = ["set width 0", "set sysroot /"].flatMap((setting) => ["-iex", setting]);
  const gdb = spawnSync("gdb", ["-nx", "-batch", ...settings, "-x", setUp, "-x", script, program], {
    encoding: "utf8",
  });
  expect(gdb.status, gdb.stderr).toBe(0);
  // An anonymous union's members are shown in their holder, as C names them.
  theirs = sections(gdb.stdout.replaceAll("{count = 3, mask = 3}", "count = 3, mask = 3").replace(/(\\000)+"/g, '"'));

  const replay = tracepin(["replay", recordLedger(), "--batch", "-x", script]);
  expect([replay.status, replay.stderr]).toEqual([0, ""]);
  ours = sections(replay.stdout);
});

test.each(Object.keys(SCRIPTS))("%s", (name) => {
  expect(theirs[name]).toMatch(/\n.*\n/);
  expect(ours[name]).toBe(theirs[name]);
});

test("a file that GDB saved is read with its program, and says so without", () => {
  const commands = ["tfind 3", "output entry->id + twice"].flatMap((command) => ["--ex", command]);
  expect(tracepin(["replay", saved, "--program", ledgerProgram(), "--batch", ...commands]).stdout).toMatch(/\n106$/);
  expect(tracepin(["dump", saved])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("with --program FILE"),
  });
});
