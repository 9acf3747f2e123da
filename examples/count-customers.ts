// Counts the orders of each customer of a running examples/shop.c for a second, through the library.
// usage: node build/examples/count-customers.js PID

import { attach } from "tracepin";

const session = await attach(Number(process.argv[2]), {
  tracepoints: ["price_order collect order->customer"],
  duration: 1000,
});

const orders = new Map<unknown, number>();
for await (const { values } of session.snapshots()) {
  const customer = values["order->customer"];
  orders.set(customer, (orders.get(customer) ?? 0) + 1);
}
console.log(orders);
