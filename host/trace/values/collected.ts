import type { Collected, Collection } from "../../model/collection.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { entryFrameOf } from "./entry-frame.js";
import { reasons } from "./errors.js";
import { Machine } from "./machine.js";
import { readerOf, type Reading } from "./reading.js";
import { stackOf } from "./stack.js";

type CollectedReader = (machine: Machine, frame: RawSnapshot) => readonly [string, Reading];

function collectedReader(item: Collected, { limits }: Collection): CollectedReader {
  if (item.kind === "stack") return (_, frame) => [item.name, { kind: "stack", ...stackOf(frame) }];
  const read = readerOf(item.value, limits, { wasCollected: true });
  if (item.kind === "value") return (machine) => [item.name, read(machine)];
  return (_, frame) => {
    const entry = entryFrameOf(frame);
    return [item.name, entry ? read(new Machine(entry)) : { kind: "missing", why: reasons.beforeRun }];
  };
}

const readersOf = onceEach((collection: Collection) =>
  collection.collected.map((item) => collectedReader(item, collection)),
);

/** All that a frame's tracepoint collected, by name. */
export function readingsOf(frame: RawSnapshot): (readonly [string, Reading])[] {
  const machine = new Machine(frame);
  return readersOf(frame.probe.collection).map((read) => read(machine, frame));
}
