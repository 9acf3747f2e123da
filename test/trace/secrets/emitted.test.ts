import { expect, test } from "vitest";
import { collectionOf, Emitted } from "../../../host/agent/script/emitted.js";
import { Redactor } from "../../../host/trace/secrets/redactor.js";
import { Machine } from "../../../host/trace/values/machine.js";
import { objectOf } from "../../../host/trace/values/json.js";
import { readingsAt } from "../../../host/trace/values/reader.js";
import { plantedIn } from "./support.js";

test("what an agent script emits is masked, though all its texts lie in one field", () => {
  const users = [1, 2].map((id) => ({ id, tokens: [["PLANT-a", "PLANT-bb"], [`PLANT-${id}`]] }));
  const emitted = new Emitted(JSON.stringify({ users, password: "PLANT-c", url: "pg://ada:PLANT-d@db" }));
  const [body, redactor] = [emitted.body(emitted.type), new Redactor({ redact: ["tokens", "password"] })];
  const probes = [{ kind: "line", position: {}, collection: collectionOf(emitted.type, 0n) }];
  const [probe] = redactor.note({ note: "probes", first: 0, probes } as never as {
    note: "probes";
    first: 0;
    probes: never[];
  }).probes;
  redactor.maskRows({ bytes: body, count: 1, probe: [0], start: [0, body.length / 8] } as never);
  expect(plantedIn(body)).toEqual([]);
  expect(objectOf(readingsAt(new Machine({ probe, body } as never)))).toEqual({
    users: [1, 2].map((id) => ({ id, tokens: null })),
    password: null,
    url: "pg://ada:*******@db",
  });
});
