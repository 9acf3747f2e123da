import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { Collector } from "../../../host/command/otlp/collector.js";
import { run } from "../../../host/ui/cli/export.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { jsonLines, newTracePath, startTracepin, tracepin, until } from "../../support/tracepin.js";
import { expectOrders, ORDER_TRACEPOINTS } from "./orders.js";
import { readOtlp } from "./otlp-support.js";

type Answer = (response: ServerResponse, earlier: number) => void;

async function mockCollector(answer: Answer = (response) => response.end("{}")) {
  const requests: (Pick<IncomingMessage, "url" | "headers"> & { body: string })[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => "");
    answer(response, requests.push({ url: request.url, headers: request.headers, body }) - 1);
  });
  const close = () => (server.close(), server.closeAllConnections());
  onTestFinished(close);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, requests, lines: () => requests.map(({ body }) => body).join("") };
}

test("export gives calls as spans, nested by thread, and other snapshots as logs", async () => {
  const [since, file, output] = [Date.now(), newTracePath(), join(scratchDirectory(), "out")];
  tracepin(["record", "-o", file, ...ORDER_TRACEPOINTS, "--", compile("secrets/orders.c")], { input: "2\n" });
  const exported = async (flags: object) => {
    await run(file, { format: "otlp", output, ...flags } as never);
    return readFileSync(output, "utf8");
  };
  expectOrders(await exported({}), since);
  expect(await exported({ reveal: ["*_token"] })).toContain("PLANT-member");
  const { spans } = readOtlp(await exported({ where: "cents == 100" }));
  expect(spans.map(({ name, parentSpanId }) => [name, parentSpanId])).toEqual(Array(4).fill(["charge", undefined]));
});

describe("--otlp", () => {
  test("it sends while the run goes on, and the trace keeps what only looks like a secret", async () => {
    const [since, collector] = [Date.now(), await mockCollector()];
    const env = { ...process.env, DEBUGINFOD_URLS: "", OTEL_EXPORTER_OTLP_HEADERS: "x-team=a%20b" };
    const words = ["trace", "--json", "--otlp", `${collector.url}/otlp/`, ...ORDER_TRACEPOINTS];
    const tracing = startTracepin([...words, "--", compile("secrets/orders.c"), "--token=PLANT-flag"], { env });
    tracing.send("2\n");
    await until(() => readOtlp(collector.lines()).spans.length === 12 && readOtlp(collector.lines()).logs.length === 4);
    tracing.send("0\n");
    const { stdout, stderr } = await tracing.ended;
    expectOrders(collector.lines(), since);
    expect(stderr).toContain(`sent 12 spans and 4 logs to ${collector.url}/otlp, 0 dropped`);
    expect(jsonLines(stdout).filter(({ values }) => values.password === "PLANT-one").length).toBe(4);
    expect(new Set(collector.requests.map(({ url, headers }) => `${url} ${headers["x-team"]}`))).toEqual(
      new Set(["/otlp/v1/traces a b", "/otlp/v1/logs a b"]),
    );
  });

  test("a collector that does not answer holds up neither the program nor its trace", async () => {
    let isHolding = true;
    const held: ServerResponse[] = [];
    const collector = await mockCollector((response) => (isHolding ? held.push(response) : response.destroy()));
    const words = ["record", "--otlp", collector.url, "-e", "charge", "--on-full", "wait", "--buffer-size", "64K"];
    const tracing = startTracepin([...words, "--", compile("secrets/orders.c")]);
    tracing.send("1\n");
    await until(() => held.length > 0);
    tracing.send("1000\n");
    await tracing.printed("served 1000");
    isHolding = false;
    for (const response of held) response.destroy();
    tracing.send("0\n");
    const { status, stderr } = await tracing.ended;
    expect(stderr).toContain(`warning: cannot send to ${collector.url}: `);
    expect(stderr).toContain(`sent 0 spans and 0 logs to ${collector.url}, dropped 4004 spans and 0 logs: `);
    expect([status, stderr]).toEqual([0, expect.stringContaining("recorded 8008 snapshots in trace.tpin, 0 lost")]);
  });

  test("what does not fit the queue is dropped at once", async () => {
    const collector = new Collector((await mockCollector()).url, () => undefined);
    const bytes = Buffer.alloc(1 << 20, " ");
    for (let batch = 0; batch < 70; batch++) collector.take({ signal: "spans", count: 10, bytes });
    expect([collector.isFull, collector.dropped.spans]).toEqual([true, 60]);
    await collector.close();
    expect([collector.isFull, collector.sent.spans + collector.dropped.spans]).toEqual([false, 700]);
  });

  test("it tries again where the protocol says so, and counts what is refused", async () => {
    const answers: Answer[] = [
      (response) => response.writeHead(503).end(),
      (response) => response.destroy(),
      (response) => response.end('{"partialSuccess":{"rejectedSpans":"2","errorMessage":"too old"}}'),
      (response) => response.writeHead(401).end('{"message":"who\\u001b?"}'),
    ];
    const mock = await mockCollector((response, earlier) => answers[earlier](response, earlier));
    const warnings: string[] = [];
    const collector = new Collector(mock.url.replace("//", "//ada:pw@"), (why) => warnings.push(why));
    collector.take({ signal: "spans", count: 5, bytes: Buffer.from("{}") });
    await until(() => collector.sent.spans > 0);
    collector.take({ signal: "logs", count: 7, bytes: Buffer.from("{}") });
    await collector.close();
    expect(collector).toMatchObject({ name: mock.url, sent: { spans: 3, logs: 0 }, dropped: { spans: 2, logs: 7 } });
    expect(warnings).toEqual(["it answered 503 Service Unavailable"]);
    expect(collector.failure).toBe("it answered 401 Unauthorized (who\\u001b?)");
    expect(mock.requests[0].headers.authorization).toBe(`Basic ${btoa("ada:pw")}`);
  });

  test("it refuses what is no URL of a collector", () => {
    for (const url of ["localhost:4318", "", "file:///x"])
      expect(() => new Collector(url, () => undefined)).toThrow("--otlp takes the http or https URL");
  });
});
