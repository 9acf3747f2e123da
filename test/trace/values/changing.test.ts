// Readers and writers keep what they can from one hit to the next. Nothing of an earlier hit may show in a later one.

import { beforeAll, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { jsonLines, tracepin } from "../../support/tracepin.js";
import { traced } from "./tracing.js";

const ROUTES = Array.from({ length: 12 }, (_, call) => {
  const places = Array.from({ length: call % 4 }, (_, at) => at);
  return {
    number: 0 - call,
    name: ['Größe "XL"', "0x0", null][call % 3],
    corners: [
      { x: call, y: 0.1 },
      { x: 1, y: call / 4 },
    ],
    points: places.map((at) => ({ x: call - at, y: 1.5 })),
    stops: places.map((at) => "abcdefghijkl"[call].repeat(at + 1)),
    fares: Object.fromEntries(places.map((at) => [Math.floor(call / 4) + at, call])),
  };
});

let run: ReturnType<typeof traced>;
beforeAll(() => {
  run = traced(["travel collect *route"], compile("values/changing.cpp", "g++ -O1 -g"));
});

test("the library and JSON give each hit its own values and notes", () => {
  for (const snapshots of [run.snapshots, jsonLines(tracepin(["dump", run.file, "--json"]).stdout)]) {
    expect(snapshots.map(({ values }) => values["*route"])).toEqual(ROUTES);
    expect(snapshots.map(({ missing = {} }) => Object.keys(missing))).toEqual(
      ROUTES.map(({ name }) => (name === null ? ["*route.name"] : [])),
    );
  }
});

test("so does the text for people", () => {
  const lines = tracepin(["dump", run.file]).stdout.split("\n");
  expect(lines[6].split(": *route = ")[1]).toBe(
    '{number = -6, name = "Größe \\"XL\\"", corners = {{x = 6, y = 0.1}, {x = 1, y = 1.5}}, ' +
      'points = {{x = 6, y = 1.5}, {x = 5, y = 1.5}}, stops = {"g", "gg"}, fares = {["1"] = 6, ["2"] = 6}}',
  );
  expect(lines[4]).toContain(
    "name = 0x0, corners = {{x = 4, y = 0.1}, {x = 1, y = 1}}, points = {}, stops = {}, fares = {}}",
  );
});
