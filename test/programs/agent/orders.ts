import { emit, tracepoint } from "tracepin/agent";

let total = 0;
const charges = tracepoint("charge collect amount", (hit) => {
  total += Number(hit.values["amount"]);
  if (total < 1000) return;
  emit({ total, pid: Process.id });
  charges.remove();
});

tracepoint("price_order if order->quantity > 100", (hit) => emit({ who: hit.evaluate("order->customer") }), {
  hold: 60_000,
});
