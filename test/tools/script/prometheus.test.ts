import { get } from "node:http";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { serveOrders } from "./prometheus-support.js";

test("--prometheus serves the aggregations as they are at each scrape, without their secrets", async () => {
  const { running, url } = await serveOrders();
  const scrape = async () => (await (await fetch(url)).text()).split("\n");
  const series = async (name: string) => (await scrape()).filter((line) => line.startsWith(`tracepin_${name}`));
  await expect.poll(() => series("value"), { timeout: 100_000 }).toEqual(["tracepin_value 612"]);
  expect((await series("orders")).sort()).toEqual([
    'tracepin_orders_total{customer="a\\"d\\\\a\\n"} 4',
    'tracepin_orders_total{customer="zoë"} 2',
  ]);
  expect(await series("most")).toEqual(["tracepin_most 100"]);
  expect(await series("cents")).toEqual([
    ...[
      [0, 0],
      [1, 2],
      [3, 6],
      [7, 6],
      [15, 6],
      [31, 6],
      [63, 6],
      [127, 12],
      ["+Inf", 12],
    ].map(([bound, count]) => `tracepin_cents_bucket{le="${bound}"} ${count}`),
    "tracepin_cents_count 12",
  ]);
  expect(await series("steps_bucket")).toEqual(
    [
      [-1, 0],
      [1, 2],
      [3, 6],
      ["+Inf", 12],
    ].map(([bound, count]) => `tracepin_steps_bucket{probefunc="charge",le="${bound}"} ${count}`),
  );
  expect(await series("sessions")).toEqual(['tracepin_sessions_total{t="<redacted> #1"} 6']);
  expect(await series("by")).toContainEqual(expect.stringMatching(/{arg1="<redacted> #[12]",cents="100"} 6$/));
  expect(await series("length")).toEqual([]);
  const all = await scrape();
  expect(all.join("\n")).not.toContain("PLANT");
  expect(all).toEqual(
    expect.arrayContaining(["# TYPE tracepin_cents histogram", 'tracepin_script_drops_total{kind="event"} 0']),
  );

  running.send("1\n");
  await expect.poll(() => series("value"), { timeout: 100_000 }).toEqual(["tracepin_value 814"]);
  const status = await new Promise((resolve) =>
    get(url, { headers: { host: "example.org" } }, (it) => resolve(it.resume().statusCode)),
  );
  expect(status).toBe(403);

  const second = tracepin([
    "script",
    "--prometheus",
    url.port,
    "-n",
    "BEGIN { @ = count(); }",
    "--",
    compile("secrets/orders.c"),
  ]);
  expect(second).toMatchObject({ stdout: "", stderr: expect.stringContaining(`cannot serve on port ${url.port}: `) });
  running.send("0\n");
  expect(await running.ended).toMatchObject({ status: 0, stdout: expect.stringMatching(/\b814\b/) });
});
