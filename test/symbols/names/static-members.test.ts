import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { expectValues } from "./support.js";

const THROUGH_OBJECTS = {
  ...{ "small.live": 40, "large->live": 80, "large->made": 8, "small.mine": 5, "small.spare.id": 3 },
  ...{ "small.shared": 77, "both.shared": 77, "small.limit": 40, "large->ratio": 2.5 },
  ...{ "small.hidden": 2, "small.Base::hidden": 1, "secret.count": 6, "secret.name": "private" },
};

test.each([
  "g++ -O2 -gdwarf-4",
  "g++ -O0 -gdwarf-5",
  "clang++ -O0 -gdwarf-4",
  "clang++ -O2 -gdwarf-5",
  "g++ -O2 -g -fdebug-types-section",
])("static members are read through objects, from %s", (compiler) => {
  const program = compile("names/statics.cpp", `${compiler} -std=c++17`);
  const inMethod = { "this->live": 80, live: 80, hidden: 2, "this->limit": 40, shared: 77 };
  const { file } = expectValues(
    [
      ["look", THROUGH_OBJECTS],
      ["store::Pool<long>::use", inMethod],
    ],
    program,
  );
  const input = "tfind start\nprint small.live + large->live + both.limit\ntfind\nprint live + this->shared\n";
  expect(tracepin(["replay", file], { input }).stdout).toMatch(/= 160\n[^]*= 157\n/);
});

test("a script reads a static member through a pointer", () => {
  const program = compile("names/statics.cpp", "g++ -O0 -gdwarf-5 -std=c++17");
  const clause = 'pid$target::look:entry { printf("%d %d", large->live, large->limit); }';
  expect(tracepin(["script", "-q", "-n", clause, "--", program]).stdout).toContain("80 40");
});
