import { constants } from "node:os";
import { expect, test } from "vitest";
import type { Scope } from "../../host/model/value.js";
import { compile } from "../support/compile.js";
import { functionsOf, hitsOf, named, open } from "./support/hits.js";

const SOURCE = "debuginfo/standalone.c";
const STATIC_GLIBC = ["gcc -O2 -g -static", "gcc -O2 -g -static-pie"];

test.each([...STATIC_GLIBC, "musl-gcc -O2 -g -static", "musl-gcc -O2 -g"])(
  "errno and thread-locals are found in a program built by %s",
  (command) => {
    const read = (scope: Scope) => ({ errno: scope.errno(), calls: scope.global("calls") });
    const { failed } = hitsOf([compile(SOURCE, command)], { failed: { at: named("failed"), read } });
    expect(failed).toEqual([{ errno: constants.errno.EBADF, calls: 7 }]);
  },
);

test("errno is missing, with the reason, where a static program is stripped", () => {
  const program = open(compile(SOURCE, "gcc -O2 -static -s"));
  const [{ start }] = functionsOf(program.modules[0].code());
  const [site] = program.resolve({ kind: "address", address: start });
  expect(site.scope().errno().place).toEqual({ kind: "missing", why: expect.stringContaining("static and stripped") });
});

test.each(STATIC_GLIBC.flatMap((command) => ["_start", "main"].map((from) => [command, from])))(
  "a call of an IFUNC is one hit, when built by %s and resolved at %s",
  (command, from) => {
    const read = (scope: Scope) => {
      const { type } = scope.global("text")!;
      return { text: { type, place: { kind: "word", term: { op: "register", register: "rdi" } } as const } };
    };
    const { strlen } = hitsOf([compile(SOURCE, command)], { strlen: { at: named("strlen"), read } }, from);
    expect(strlen.filter((it) => it.text === "a text of the program's own")).toHaveLength(1);
  },
);
