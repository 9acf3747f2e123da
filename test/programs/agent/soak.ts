// Holds the soak's server at every hundredth call, and fails after some of them. The soak saves it again meanwhile.
import { emit, tracepoint } from "tracepin/agent";

let left = 20;
tracepoint(
  "hot_mix every 100",
  (hit) => {
    emit({ name: hit.follow("order").name });
    if (--left === 0) throw new Error("as planned");
  },
  { hold: true },
);
tracepoint("hot_twice every 100", () => undefined);
