import type { Collection } from "../../model/collection.js";
import { onceEach } from "../../model/memo.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";

const entryCollectionOf = onceEach(({ entry, scope, limits }: Collection): Collection => ({
  collected: [],
  fields: entry?.fields ?? [],
  scope: scope.entry ?? scope,
  limits,
}));

/** What a return has kept from the start of its call, as a snapshot in itself. */
export function entryFrameOf(frame: RawSnapshot): RawSnapshot | undefined {
  const { probe, entryCaptures: captures } = frame;
  if (!captures) return undefined;
  const collection = entryCollectionOf(probe.collection);
  return { ...frame, captures, entryCaptures: undefined, probe: { ...probe, collection } };
}
