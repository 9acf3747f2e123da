// What programs/secrets/orders.c must look like in OTLP, whoever has decoded it.

import { hostname } from "node:os";
import { expect } from "vitest";
import { plantedIn } from "../../trace/secrets/support.js";
import { readOtlp } from "./otlp-support.js";

export const ORDER_TRACEPOINTS = [
  ...["serve collect *order", "serve%return collect $retval, $entry(*order) as before"],
  ...["charge", "charge%return collect $retval, $entry(cents) as cents", 'note if text printf "saw %.9s", text'],
].flatMap((it) => ["-e", it]);

/** After two orders on each thread, none of them before `since`. */
export function expectOrders(lines: string, since: number) {
  const { spans, logs, byId } = readOtlp(lines);
  const [served, charged] = ["serve", "charge"].map((name) => spans.filter((span) => span.name === name));
  expect(plantedIn(Buffer.from(lines))).toEqual([]);
  expect([served.length, charged.length, logs.length, byId.size]).toEqual([4, 8, 4, 12]);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(4);
  expect(new Set(spans.map(({ attributes }) => attributes["thread.id"])).size).toBe(2);
  for (const { attributes, resource, parentSpanId, traceId, spanId, startTimeUnixNano } of served) {
    const id = attributes["*order.id"];
    expect(attributes).toMatchObject({
      ...{ "*order.amount": 2.5, "*order.rush": true, "*order.big": "18446744073709551615", "*order.sizes": [3, 4] },
      ...{ "*order.customer": id === 1 ? 'a"d\\a\n' : "zoë", "*order.session_token": "<redacted>" },
      ...{ $retval: id + 102, "before.id": id, "code.function.name": "serve", "code.file.path": "orders.c" },
    });
    expect(resource).toMatchObject({ "service.name": "orders", "host.name": hostname() });
    expect(`${traceId} ${spanId} ${parentSpanId ?? ""}`).toMatch(/^[\da-f]{32} [\da-f]{16} $/);
    expect(Number(startTimeUnixNano) / 1e6).toSatisfy((time) => time > since - 1000 && time < Date.now() + 1000);
  }
  for (const { attributes, parentSpanId, traceId, startTimeUnixNano, endTimeUnixNano } of charged) {
    const parent = byId.get(parentSpanId);
    expect([parent.name, parent.traceId, parent.attributes["thread.id"]]).toEqual([
      "serve",
      traceId,
      attributes["thread.id"],
    ]);
    expect([parent.attributes["*order.id"], 100]).toContain(attributes.cents);
    expect(attributes).toMatchObject({
      password: "<redacted>",
      "return.cents": attributes.cents,
      $retval: attributes.cents + 1,
    });
    const times = [parent.startTimeUnixNano, startTimeUnixNano, endTimeUnixNano, parent.endTimeUnixNano];
    expect(times.toSorted()).toEqual(times);
  }
  for (const { body, attributes, spanId } of logs) {
    expect([body.stringValue, byId.get(spanId).name]).toEqual(["saw GET /cart", "serve"]);
    expect(attributes.text).toBe(
      "GET /cart?page=2&token=*********** HTTP/1.1\r\nCookie: ************\r\nHost: shop\r\n",
    );
  }
}
