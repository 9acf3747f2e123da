import { compile } from "../../support/compile.js";
import { startTracepin, until } from "../../support/tracepin.js";

const SCRIPT = `
pid$target::serve:entry { @orders[order->customer] = count(); this->t = stringof(order->session_token); @sessions[this->t] = count(); }
pid$target::charge:entry {
  @cents = quantize(cents); @steps[probefunc] = lquantize(cents, 0, 4, 2); @most = max(cents); @ = sum(cents);
  @by[copyinstr(arg1), cents] = count(); @length = max(strlen(password));
}
pid$target::note:entry { @notes[text] = count(); }`;

/** Serves the metrics of programs/secrets/orders.c, which has by then taken three orders on each of its two threads. */
export async function serveOrders() {
  const running = startTracepin(["script", "--prometheus", 0, "-qn", SCRIPT, "--", compile("secrets/orders.c")]);
  await running.printed("serving metrics at ");
  await until(() => /\/metrics\n/.test(running.stderr));
  running.send("3\n");
  await running.printed("served 3");
  return { running, url: new URL(/http:\S+/.exec(running.stderr)![0]) };
}
