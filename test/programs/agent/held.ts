import { emit, onEnd, tracepoint } from "tracepin/agent";

tracepoint("numbers", (hit) => emit({ whole: hit }));
tracepoint("numbers", (hit) => emit({ values: hit.values, tid: hit.tid }));
tracepoint("inspect collect *pair, item->name, ratio", ({ values }) =>
  emit({ pair: values["*pair"], name: values["item->name"] }),
);

function attempt(work: () => unknown) {
  try {
    return work();
  } catch (error) {
    return (error as Error).message.split("\n")[0];
  }
}

let kept: { name: string };
tracepoint(
  "inspect",
  (hit) => {
    const expressions = ["ratio * 2", "item->name", "item->next->color", "names", "names[30]", "mine", "wild->big"];
    emit({ evaluated: expressions.map((it) => hit.evaluate(it)), missing: hit.missing });

    const item = (kept = hit.follow("item"));
    const { parts, next } = item;
    emit({
      followed: [item.$type, item.color, item.flag, item.big, parts[0].name, parts[1], next.big, next.next],
      containers: [hit.follow("names"), hit.follow("some").$at(3), item.$address === hit.evaluate("item")],
    });
    emit({
      called: [hit.invoke("scaled", 1.5, -2, 0.25), hit.invoke("length_of", "größe", "GREEN")],
      next: hit.invoke("next_of", item).name,
    });
    const mistakes = [
      () => hit.evaluate("itme"),
      () => hit.follow("wild").big,
      () => hit.invoke("sum_of", 1),
      () => hit.invoke("next_of", "cart"),
      () => ptr(16).readU32(),
    ];
    emit({ refused: mistakes.map(attempt) });
  },
  { hold: 60_000 },
);

onEnd(async () => {
  await new Promise((resolve) => setTimeout(resolve, 1));
  console.log("last\x1b", { call: 1n });
  emit({ afterwards: attempt(() => kept.name), odd: { "": [1, 2.5], mixed: [1, "\0n1", null, true], none: [] } });
});
