import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { attachTo, Started } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { readExactly } from "../../trace/values/tracing.js";

test("a Go server under load shows each request's headers, and the text of its error", async () => {
  const server = new Started([buildGo("../../examples/users.go"), "1000000000"]);
  await expect.poll(() => readdirSync(`/proc/${server.pid}/task`).length).toBeGreaterThan(1);
  const [HANDLE, LOOKUP] = [
    "main.handle collect r.URL.Path, r.Header limit 500",
    "main.lookup%return collect name, $retval",
  ];
  const run = await attachTo(server.pid, [HANDLE, LOOKUP]);
  expect((await run.ended).status).toBe(0);

  const { of } = readExactly(run.file);
  const first = Number(of(HANDLE)[0].values["r.Header"]["X-Request-Id"]);
  expect(of(HANDLE).map(({ values }) => values)).toEqual(
    Array.from({ length: 500 }, (_, index) => ({
      "r.URL.Path": (first + index) % 2 ? "/users/bob" : "/users/ann",
      "r.Header": { "User-Agent": ["demo"], "X-Request-Id": [String(first + index)] },
    })),
  );
  const error = {
    "*fmt.wrapError": { msg: "lookup bob: no such user", err: { "*errors.errorString": "no such user" } },
  };
  const results = new Set(of(LOOKUP).map(({ values }) => JSON.stringify(values.$retval)));
  expect(results).toEqual(
    new Set(
      [
        { r0: 41, r1: null },
        { r0: 0, r1: error },
      ].map((it) => JSON.stringify(it)),
    ),
  );
  expect(server.child.exitCode).toBeNull();
});
