import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, ROOT, scratchDirectory } from "../support/compile.js";
import { newTracePath, Started, startTracepin, tracepin } from "../support/tracepin.js";
import { expectOrders, ORDER_TRACEPOINTS } from "../ui/export/orders.js";
import { freeAddress } from "./free-address.js";

/** `decoded` ends it, and gives all that it took. */
async function startReceiver() {
  const address = await freeAddress();
  const receiver = await new Started([join(ROOT, "build/interop/otlp-receiver"), address]).printed("ready");
  const decoded = async () => (receiver.child.stdin.end(), (await receiver.ended).stdout);
  return { url: `http://${address}`, decoded };
}

test.each(["none", "gzip"])("the Collector's receiver takes a run, with the compression %s", async (compression) => {
  const [since, receiver] = [Date.now(), await startReceiver()];
  const env = { ...process.env, DEBUGINFOD_URLS: "", OTEL_EXPORTER_OTLP_COMPRESSION: compression };
  const words = ["record", "--otlp", receiver.url, ...ORDER_TRACEPOINTS, "--", compile("secrets/orders.c")];
  const run = startTracepin(words, { env });
  run.send("2\n0\n");
  expect((await run.ended).stderr).toContain(`sent 12 spans and 4 logs to ${receiver.url}, 0 dropped`);
  expectOrders(await receiver.decoded(), since);
});

test("it takes each line of an export", async () => {
  const [since, receiver] = [Date.now(), await startReceiver()];
  const [trace, output] = [newTracePath(), join(scratchDirectory(), "out")];
  tracepin(["record", "-o", trace, ...ORDER_TRACEPOINTS, "--", compile("secrets/orders.c")], { input: "2\n" });
  tracepin(["export", trace, "--format", "otlp", "-o", output]);
  for (const body of readFileSync(output, "utf8").trimEnd().split("\n")) {
    const url = `${receiver.url}/v1/${"resourceSpans" in JSON.parse(body) ? "traces" : "logs"}`;
    const { status } = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
    expect(status).toBe(200);
  }
  expectOrders(await receiver.decoded(), since);
});
