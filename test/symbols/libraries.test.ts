import { copyFileSync, renameSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { liveAddress } from "../../host/model/address.js";
import type { Scope } from "../../host/model/value.js";
import { Image } from "../../host/symbols/process/image.js";
import { Program } from "../../host/symbols/program.js";
import { compile, scratchDirectory } from "../support/compile.js";
import { Gdb } from "./support/gdb.js";
import { hitsOf, named, open, refusal } from "./support/hits.js";
import { Missing } from "./support/stopped-thread.js";

const LIBRARY_BUILD = "gcc -O2 -g -shared -fPIC -Wl,--version-script=library.map,-soname,libdemo.so.1";
let library: string;
let plugin: string;

function userOf(directory: string, flags = "-O2 -g") {
  return compile("debuginfo/library_user.c", `gcc ${flags} ${directory}/libdemo.so.1 -Wl,-rpath,${directory}`);
}

function stoppedWhenReady(path: string) {
  const gdb = new Gdb([path, plugin]);
  onTestFinished(() => gdb.close());
  gdb.runTo("ready");
  const addressOf = (name: string) => liveAddress(BigInt(/0x\w+/.exec(gdb.execute(`print &${name}`))![0]));
  return { pid: gdb.pid, addressOf };
}

beforeAll(() => {
  library = compile("debuginfo/library.c", LIBRARY_BUILD, "libdemo.so.1.2");
  symlinkSync(library, join(dirname(library), "libdemo.so.1"));
  plugin = compile("debuginfo/plugin.c", "gcc -O2 -g -shared -fPIC", "plugin.so");
});

test.each(["-O2 -g", "-O2 -no-pie -fno-pie"])("thread-locals and copied variables are found, with %s", (flags) => {
  const globals = (scope: Scope) => ({
    perThread: scope.global("per_thread"),
    level: scope.global("shared_level"),
    errno: scope.errno(),
  });
  const requests = {
    touch: { at: named("touch", "libdemo.so"), read: globals },
    visit: { at: named("visit", "plugin.so"), read: (scope: Scope) => ({ visits: scope.global("visits") }) },
    work: {
      at: named("work", "library_user"),
      read: (scope: Scope) => ({ ...globals(scope), own: scope.global("own_counter") }),
    },
    sum: named("sum"),
    convert: named("convert"),
  };
  const hits = hitsOf([userOf(dirname(library), flags), plugin], requests, "ready");
  expect(hits.touch).toEqual(
    [
      [5, 21],
      [6, 21],
      [5, 22],
      [7, 22],
    ].map(([perThread, errno]) => ({ perThread, errno, level: 42 })),
  );
  expect(hits.visit.map((it) => it.visits)).toEqual([expect.any(Missing), 71, expect.any(Missing), 71]);
  expect(hits.work).toMatchObject([0, 1].map(() => ({ perThread: 5, level: 42, own: 3 })));
  expect(hits.sum).toEqual([{ value: 10 }]);
  expect(hits.convert).toEqual([{ value: 11 }]);
});

test("an IFUNC's resolver is run only where no slot holds its choice", () => {
  const { pid, addressOf } = stoppedWhenReady(userOf(dirname(library)));
  const callResolver = vi.fn(() => addressOf("fast_sum"));
  const { image } = open(pid);
  const mapped = image.modules.map((module) => ({ module, bias: image.biasOf(module) }));
  const program = new Program(new Image(mapped, image.memory, callResolver));
  const sites = (name: string) =>
    program.resolve(named(name, "libdemo")).map((it) => program.image.live(it.module, it.address));
  expect(sites("sum")).toEqual([addressOf("fast_sum")]);
  expect(callResolver).not.toHaveBeenCalled();
  expect(sites("unused_sum")).toEqual([addressOf("fast_sum")]);
  expect(callResolver.mock.calls).toEqual([[addressOf("choose")]]);
  expect(refusal(() => open(library).resolve(named("sum")))).toMatch(/chooses the code of `sum` when it is loaded/);
});

test("a module is named by its file, its soname or a glob, and only its default version is exported", () => {
  const { pid, addressOf } = stoppedWhenReady(userOf(dirname(library)));
  const program = open(pid);
  expect(program.modules[0]).toMatchObject({ name: "library_user", interpreter: "/lib64/ld-linux-x86-64.so.2" });
  for (const module of ["libdemo.so.1.2", "libdemo.so.1", "libdemo.so", "libd*", library]) {
    expect(program.resolve(named("touch", module)).map((it) => it.module.name)).toEqual(["libdemo.so.1.2"]);
  }
  const module = program.moduleAt(addressOf("convert_new"));
  expect(module?.soname).toBe("libdemo.so.1");
  expect(program.image.exported("convert", [module])).toBe(addressOf("convert_new"));
  expect(module?.exported("fast_sum")).toBeUndefined();
  expect(refusal(() => program.resolve(named("touch", "libdem")))).toMatch(
    /no program or library `libdem`.*\n.*libdemo/,
  );
  // The program calls it through a stub, which is no copy of it.
  expect(refusal(() => program.resolve(named("touch", "library_user")))).toMatch(/no function `touch`/);
});

test("a program and a library that were replaced on disk are read as they are mapped", () => {
  const directory = scratchDirectory();
  const [ownLibrary, ownProgram] = [join(directory, "libdemo.so.1"), join(directory, "user")];
  copyFileSync(library, ownLibrary);
  copyFileSync(userOf(directory), ownProgram);
  const { pid, addressOf } = stoppedWhenReady(ownProgram);
  const expected = [addressOf("convert_new"), addressOf("ready")];
  for (const path of [ownLibrary, ownProgram]) {
    copyFileSync(plugin, `${path}.new`);
    renameSync(`${path}.new`, path);
  }
  const program = open(pid);
  const sites = [named("convert", "libdemo.so"), named("ready", "user")].flatMap((it) => program.resolve(it));
  expect(sites.map((it) => program.image.live(it.module, it.address))).toEqual(expected);
});

test("a process that does not exist is named", () => {
  expect(refusal(() => open(2 ** 30))).toBe(`no process ${2 ** 30}`);
});
