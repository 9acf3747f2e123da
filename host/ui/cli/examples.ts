// The examples that end each command's --help.

import type { Command } from "commander";

type Example = readonly [purpose: string, line: string];

const EXAMPLES: Partial<Record<string, readonly Example[]>> = {
  tracepin: [
    ["See a program's calls as they happen", "tracepin trace -e 'libc.so.6!open64 collect file' -- cat /etc/hostname"],
    ["Record a running process", "tracepin record -p 812 --duration 2s -e 'parse collect order->id'"],
    ["Read what was recorded", "tracepin dump trace.tpin"],
    ["See a command's flags and examples", "tracepin record --help"],
  ],
  record: [
    ["Two seconds of a running process", "tracepin record -p 812 --duration 2s -e 'parse collect order->id'"],
    ["A line's variables, in a program that it starts", "tracepin record -e 'orders.c:42 if price > 100' -- ./shop"],
    ["Every function, at a cost that is bounded", "tracepin record -p 812 -e '*' --max-overhead 5%"],
    ["The moments before a crash", "tracepin record --circular --background -p shop -e 'db_*' -e signal:fatal"],
  ],
  trace: [
    ["A library's function, and who calls it", "tracepin trace -e 'libc.so.6!write collect fd, $stack' -- ls"],
    ["Only the slow calls", "tracepin trace -p shop -e 'charge%return if $duration > 10ms'"],
    ["System calls that fail", "tracepin trace -e 'syscall:*%return if $errno != 0' -- ls /nowhere"],
  ],
  ctl: [
    ["Add a tracepoint to the run", "tracepin ctl -p 812 add 'parse collect order->id'"],
    ["Write what it has so far", "tracepin ctl -p 812 save now.tpin"],
    ["End it", "tracepin ctl -p 812 stop"],
  ],
  stat: [
    ["Count a program's events", "tracepin stat -- sort /etc/passwd"],
    ["Five seconds of a running process", "tracepin stat -p 812 --duration 5s --json"],
    ["Only what one function costs", "tracepin stat -p 812 -e page-faults,instructions --within parse"],
  ],
  profile: [
    ["Sample a running process", "tracepin profile -p 812 --duration 10s -o cpu.tpin"],
    ["See where its time went", "tracepin report cpu.tpin --lines"],
    ["Watch a server's busiest functions", "tracepin profile --top -p nginx --follow-forks"],
  ],
  heap: [
    ["Record a program's allocations", "tracepin heap -o heap.tpin -- ./shop"],
    ["See which stacks allocate, and what is still live", "tracepin report heap.tpin"],
  ],
  cover: [
    ["Which lines a program's tests reach", "tracepin cover -o tests.info -- ./run-tests"],
    ["Which lines a running process uses in a minute", "tracepin cover -p 812 --duration 1m"],
  ],
  list: [
    ["A program's functions", "tracepin list ./shop 'parse*'"],
    ["The USDT probes of a process and its libraries", "tracepin list -p 812 'usdt:*'"],
  ],
  scope: [
    ["What can be collected at a line", "tracepin scope ./shop orders.c:42"],
    ["Every copy of a function in a process", "tracepin scope -p 812 parse"],
  ],
  info: [["Whether anything was lost", "tracepin info trace.tpin"]],
  dump: [
    ["The first ten snapshots", "tracepin dump trace.tpin --count 10"],
    ["Some of them, for another tool", "tracepin dump trace.tpin --where 'order->id > 100' --json"],
  ],
  replay: [
    ["At a prompt", "tracepin replay trace.tpin"],
    ["From a script", "tracepin replay trace.tpin --batch --ex 'tfind if price > 100' --ex tdump"],
  ],
  dap: [["As the command of an editor's debug adapter", "tracepin dap trace.tpin"]],
  gdbserver: [
    ["In GDB, to trace a process", "target remote | tracepin gdbserver -p 812"],
    ["In GDB, to browse a recording", "target remote | tracepin gdbserver --trace trace.tpin"],
  ],
  script: [
    ["Count a program's system calls", "tracepin script -n 'syscall:::entry { @[probefunc] = count(); }' -c 'ls /'"],
    [
      "The sizes that a process allocates",
      "tracepin script -n 'pid$target:libc:malloc:entry { @ = quantize(arg0); }' -p 812",
    ],
  ],
  report: [
    ["Calls and times by function", "tracepin report trace.tpin"],
    ["The slow part of the call tree", "tracepin report trace.tpin --tree --min-duration 1ms"],
    ["What changed between two runs", "tracepin report before.tpin after.tpin"],
  ],
  query: [
    [
      "Each function's slowest call",
      "tracepin query trace.tpin 'select function, max(duration) from calls group by all'",
    ],
    [
      "A check that can fail a build",
      "tracepin query trace.tpin 'select duration from calls' --expect 'duration < 2ms'",
    ],
  ],
  export: [
    ["For Perfetto's timeline", "tracepin export trace.tpin --format perfetto -o trace.pftrace"],
    ["For go tool pprof", "tracepin export trace.tpin --format pprof -o trace.pb.gz"],
    ["A copy without its passwords", "tracepin export trace.tpin --format tpin --redact password -o bug.tpin"],
    ["Where a profile waited, for a flame graph", "tracepin export trace.tpin --format folded --weight waits -o -"],
    [
      "A small copy, with its sources",
      "tracepin export trace.tpin --format tpin --where 'id == 7' --with-sources -o bug.tpin",
    ],
  ],
  view: [
    ["In your browser", "tracepin view trace.tpin"],
    ["On a server, for an ssh tunnel", "tracepin view trace.tpin --port 8080 --no-open"],
  ],
  doctor: [["After installing, or when a run fails to start", "tracepin doctor"]],
  completion: [
    ["In ~/.bashrc", "source <(tracepin completion bash)"],
    ["In ~/.zshrc, after compinit", "source <(tracepin completion zsh)"],
    ["In ~/.config/fish/config.fish", "tracepin completion fish | source"],
  ],
};

export function addExamples(command: Command): void {
  const examples = EXAMPLES[command.name()]?.map(([purpose, line]) => `  # ${purpose}\n  ${line}`);
  if (examples) command.addHelpText("after", `\nExamples:\n${examples.join("\n\n")}`);
  command.commands.forEach(addExamples);
}
