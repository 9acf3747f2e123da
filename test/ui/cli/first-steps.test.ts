import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, ROOT } from "../../support/compile.js";
import { Started, tracepin } from "../../support/tracepin.js";

const run = (file: string, ...args: string[]) =>
  execFileSync(file, args, { cwd: ROOT, encoding: "utf8", stdio: "pipe" });

test("the demo traces the running example", () => {
  const output = run(join(ROOT, "scripts/demo"));
  const [, id, customer, quantity] = /order->id = (\d+), order->customer = "(.*)", order->quantity = (\d)/.exec(
    output,
  )!;
  expect(customer).toBe(["north-depot", "harbour-cafe", "school-board"][Number(id) % 3]);
  expect(Number(quantity)).toBe(1 + (Number(id) % 7));
  expect(output).toContain("Found trace frame");
});

test("the library's example counts each customer's orders", () => {
  const shop = new Started([compile("../../examples/shop.c")]);
  run(join(ROOT, "node_modules/.bin/tsc"), "--project", "examples");
  const output = run(process.execPath, "build/examples/count-customers.js", String(shop.pid));
  const counts = Array.from(output.matchAll(/'[a-z-]+' => (\d+)/g), ([, count]) => Number(count));
  expect(counts).toHaveLength(3);
  expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
});

test("`doctor` finds nothing missing where the tests run", () => {
  expect(tracepin(["doctor"])).toMatchObject({ status: 0, stdout: expect.stringContaining("ok      a trial run") });
});
