import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { choosing, collecting, type Expectation, traced } from "./tracing.js";

const EXPECTED: Record<string, Expectation> = {
  "texts and characters": [
    "enums::texts",
    { text: "bob", owned: "bobbob", "*owned": "bobbob", letter: "é", "owned.len()": 6 },
  ],
  "slices, vectors, structs and tuples": [
    "enums::holds",
    {
      slice: [-1, 2],
      numbers: [3, 4, 5],
      names: ["a", "bc"],
      "*order": { id: 7, name: "bob", tags: ["new", "paid"], note: { Some: "soon" }, parent: "None" },
      "*pair": [6, 7.5],
      "pair.1": 7.5,
      "numbers[slice[1]]": 5,
      "order.tags[1]": "paid",
      OPENED: 9,
      "VISITORS + 1": 13,
    },
  ],
  "what counted pointers hold": [
    "enums::shares",
    { "**counted": [1, 2], "counted.1": 2, "**atomic": "shared", 'atomic == "shared"': true },
  ],
};

const CONDITIONS: [string, string, number[]][] = [
  ["enums::texts", 'text == "größe"', [1]],
  ["enums::texts", 'owned == "bobbob" || text.is_empty()', [0, 2]],
  ["enums::optional", "number == None", [1]],
  ["enums::optional", 'text != None && text.Some.0 == "here"', [1]],
  ["enums::optional", "outcome.Ok.0 < 0", [0]],
  ["enums::obey", "*command == Move && command.y == -2", [1]],
  ["enums::obey", "command == Quit || command == Command::Write", [0, 2]],
  ["enums::obey", "command.Paint.0 == Red", [3]],
];

const OPTIONS = "enums::optional collect number, text, *outcome";
const COMMANDS = "enums::obey collect *command";

describe.each([0, 2])("Rust at opt-level %i", (level) => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => {
    const conditions = CONDITIONS.map(([location, condition]) => choosing(location, condition, "n"));
    const program = compile("values/enums.rs", `rustc -g -C opt-level=${level}`);
    run = traced([...Object.values(EXPECTED).map(collecting), ...conditions, OPTIONS, COMMANDS], program);
  });

  test.each(Object.entries(EXPECTED))("shows %s", (_, expectation) => {
    const [{ values, missing, truncated }] = run.of(collecting(expectation));
    expect({ values, missing, truncated }).toEqual({ values: expectation[1] });
  });

  test("shows the variant that an enum holds", () => {
    expect(run.of(OPTIONS).map(({ values }) => Object.values(values))).toEqual([
      [{ Some: 5 }, "None", { Ok: -3 }],
      ["None", { Some: "here" }, { Err: "Green" }],
    ]);
    expect(run.of(COMMANDS).map(({ values }) => values["*command"])).toEqual([
      "Quit",
      { Move: { x: 1, y: -2 } },
      { Write: "hi" },
      { Paint: ["Red", 9] },
    ]);
  });

  test.each(CONDITIONS)("finds at %s that `%s` holds for %j", (location, condition, chosen) => {
    expect(run.of(choosing(location, condition, "n")).map(({ values }) => values.n)).toEqual(chosen);
  });
});
