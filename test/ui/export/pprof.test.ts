// test/interop/pprof.test.ts gives these files, and a profile, to `go tool pprof`, which Go must first build.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { Profile } from "pprof-format";
import { expect, test } from "vitest";
import { asPprof, weightsCalls, weightsHeap } from "./pprof-support.js";

function read(path: string) {
  const { stringTable, sampleType, defaultSampleType, ...profile } = Profile.decode(gunzipSync(readFileSync(path)));
  const string = (index) => stringTable.strings[Number(index)];
  const names = new Map(profile.function.map(({ id, name }) => [id, string(name)]));
  const places = new Map(
    profile.location.map(({ id, line }) => [id, line.map((it) => names.get(it.functionId)).join("+")]),
  );
  const samples = profile.sample.map(({ locationId, value }) => ({
    stack: locationId.map((id) => places.get(id)).join(" "),
    ...Object.fromEntries(sampleType.map(({ type }, index) => [string(type), Number(value[index])])),
  })) as Record<string, never>[];
  return { samples, shown: string(defaultSampleType) };
}

test("a heap has Go's sample types, and its peak", async () => {
  const { samples, shown } = read(await asPprof(weightsHeap().file, { weight: "live" }));
  expect(shown).toBe("inuse_space");
  expect(samples.filter(({ stack }) => /^(leak|borrow) main$/.test(stack)).map(Object.values)).toEqual([
    ["leak main", 3, 3000, 3, 3000, 3000],
    ["borrow main", 2, 100_000, 0, 0, 50_000],
  ]);
});

test("calls have their hits and their self time", async () => {
  const { file, snapshots } = weightsCalls();
  const { samples } = read(await asPprof(file));
  expect(samples.map(({ stack, hits }) => `${stack} ${hits}`)).toEqual(["main 1", "leak main 3"]);
  expect(samples[0].time + samples[1].time).toBe(snapshots.at(-1).values.$duration);
});
