import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratchDirectory } from "../support/compile.js";
import { Started } from "../support/tracepin.js";
import { serveOrders } from "../tools/script/prometheus-support.js";
import { freeAddress } from "./free-address.js";

test("Prometheus scrapes a script, and answers queries over its metrics", async () => {
  const [{ running, url }, address, directory] = [await serveOrders(), await freeAddress(), scratchDirectory()];
  const job = { job_name: "orders", scrape_interval: "1s", static_configs: [{ targets: [url.host] }] };
  writeFileSync(join(directory, "prometheus.yml"), JSON.stringify({ scrape_configs: [job] }));
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
  const prometheus = new Started([join(ROOT, "build/interop/prometheus/usr/bin/prometheus"), ...flags], {
    cwd: directory,
  });
  await prometheus.printed("Server is ready");
  const query = async (text: string) => {
    const { data } = await (await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(text)}`)).json();
    return data.result.map(({ value }) => Number(value[1]));
  };
  await expect.poll(() => query("tracepin_value"), { timeout: 100_000, interval: 200 }).toEqual([612]);
  expect(await query(String.raw`tracepin_orders_total{customer="a\"d\\a\n"}`)).toEqual([4]);
  expect(await query('tracepin_orders_total{customer="zoë"}')).toEqual([2]);
  expect(await query("sum(tracepin_by_total)")).toEqual([12]);
  // Half of the charges are of 100, which is in the bucket from 64 to 127.
  expect(await query("histogram_quantile(0.75, tracepin_cents_bucket)")).toEqual([95]);
  running.send("0\n");
  expect((await running.ended).status).toBe(0);
});
