import { expect, test } from "vitest";
import { explainBpftrace } from "../../../host/tools/script/bpftrace.js";
import { compile } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { rowsOf } from "./support.js";

test.each([
  [
    'uretprobe:/bin/bash:readline { printf("comm %s %s\\n", comm, str(retval)); }',
    'pid$target:a.out:readline:return { printf("comm %s %s\\n", execname, copyinstr(arg1)); }',
  ],
  [
    "tracepoint:syscalls:sys_enter_openat { @[str(args->filename)]++; } t:syscalls:sys_exit_* /args.ret < 0/ { @n += 2; }",
    "syscall::openat:entry { @[copyinstr(pathname)] = count(); } syscall::*:return /(errno ? -errno : arg1) < 0/ { @n = sum(2); }",
  ],
  [
    "u:libc:rand { @t[tid] = nsecs; } ur:libc:rand /@t[tid]/ { $d = nsecs - @t[tid]; @ = hist($d); delete(@t[tid]); }",
    "pid$target:libc:rand:entry { self->t = timestamp; } pid$target:libc:rand:return /self->t/ { this->d = timestamp - self->t; @ = quantize(this->d); self->t = 0; }",
  ],
  [
    "usdt:/usr/bin/python3:python:gc__start { @live[arg0] = (uint32)arg1; delete(@live, arg0); }",
    "python$target:::gc-start { live[arg0] = (uint32_t)arg1; live[arg0] = 0; }",
  ],
  [
    "profile:hz:99 { @[ustack] = lhist(cpu, 0, 8, 1); } interval:s:5 { print(@); clear(@); exit(); }",
    "profile-99hz { @[ustack()] = lquantize(cpu, 0, 8, 1); } tick-5s { printa(@); trunc(@); exit(0); }",
  ],
])("%s is shown in D", (text, inD) => {
  expect(explainBpftrace(text)?.hints).toEqual(["the same in D is:", `tracepin script -qn '${inD}' -p PID`]);
});

test("what D lacks is named", () => {
  expect(explainBpftrace("kprobe:vfs_read { @ = count(); }")?.hints[0]).toContain(
    "`kprobe:vfs_read` has no counterpart",
  );
  expect(explainBpftrace("u:libc:malloc { @ = stats(arg0); }")?.hints.at(-1)).toContain("no function `stats`");
});

test("D is not taken for bpftrace's language", () => {
  expect(explainBpftrace("profile:::tick-1s, pid$target::f:entry { x = comm ? t:u; }")).toBeUndefined();
});

test.each(["-n", "-e"])("the script that the error shows for %s runs", (flag) => {
  const events = compile("script/events.c");
  const { stderr } = tracepin(["script", flag, `uprobe:${events}:report { @[args->event->id < 30]++; }`, "--", events]);
  const [, inD] = /-qn '(.*)'/.exec(stderr)!;
  expect(rowsOf(jsonLines(tracepin(["script", "--json", "-n", inD, "--", events]).stdout), "")).toEqual({
    0: 70,
    1: 30,
  });
});
