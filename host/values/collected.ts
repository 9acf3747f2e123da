import type { Collected, Collection } from "../model/collection.js";
import type { Frame } from "../model/frame.js";
import { Machine } from "./machine.js";
import { onceEach } from "./once.js";
import { readerOf, type Reading } from "./reading.js";
import { stackOf } from "./stack.js";

type CollectedReader = (machine: Machine, frame: Frame) => readonly [string, Reading];

function collectedReader(item: Collected, { limits }: Collection): CollectedReader {
  if (item.kind === "stack") return (_, frame) => [item.name, { kind: "stack", ...stackOf(frame) }];
  const read = readerOf(item.value, limits, { wasCollected: true });
  return (machine) => [item.name, read(machine)];
}

const readersOf = onceEach((collection: Collection) =>
  collection.collected.map((item) => collectedReader(item, collection)),
);

/** All that a frame's tracepoint collected, by name. */
export function readingsOf(frame: Frame): (readonly [string, Reading])[] {
  const machine = new Machine(frame);
  return readersOf(frame.probe.collection).map((read) => read(machine, frame));
}
