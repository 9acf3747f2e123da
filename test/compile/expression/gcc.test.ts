import { beforeAll, describe, expect, test } from "vitest";
import { tracepin } from "../../support/tracepin.js";
import { traced } from "../../trace/values/tracing.js";
import { askGcc, comparable, randomExpressions, type Round } from "./random-c.js";

const texts = randomExpressions(200, Number(process.env.SEED ?? 1));

describe("a random expression has the value that gcc gives it", () => {
  let rounds: Round[];
  let run: ReturnType<typeof traced>;

  const isFloat = (index: number) => typeof rounds[0][index] === "number";
  const collected = (index: number) => `evaluated collect ${texts[index]}`;
  const assigned = (index: number) => `evaluated collect $result = ${texts[index]}`;
  const tested = (index: number) =>
    `evaluated if ${texts[index]}${isFloat(index) ? ` == answers[${index}]` : ""} collect o - rounds`;
  const OPERANDS = "evaluated collect *o";

  beforeAll(() => {
    const built = askGcc(texts);
    rounds = built.rounds;
    const uses = texts.flatMap((_, index) => [
      collected(index),
      tested(index),
      ...(isFloat(index) ? [] : [assigned(index)]),
    ]);
    run = traced([OPERANDS, ...uses], built.program);
  });

  const answers = (index: number) => rounds.map((round) => round[index]);
  const onlyValues = (tracepoint: string) => run.of(tracepoint).map(({ values }) => Object.values(values)[0]);

  function expectAnswers(values: unknown[], index: number) {
    const expected = answers(index);
    expect(
      values.map((value, round) => comparable(value, expected[round])),
      texts[index],
    ).toEqual(expected);
  }

  test("when it is collected", () => {
    texts.forEach((_, index) => expectAnswers(onlyValues(collected(index)), index));
  });

  test("as a condition in the target", () => {
    texts.forEach((text, index) => {
      const holds = (answer: bigint | number) => (isFloat(index) ? !Number.isNaN(answer) : answer !== 0n);
      const expected = answers(index).flatMap((answer, round) => (holds(answer) ? [round] : []));
      expect(onlyValues(tested(index)), text).toEqual(expected);
      expect(run.counts(tested(index)).undecided, text).toBe(0);
    });
  });

  test("in a state variable in the target", () => {
    texts.forEach((text, index) => {
      if (isFloat(index)) return;
      const expected = answers(index).map((answer) => BigInt.asIntN(64, BigInt(answer)));
      expect(
        onlyValues(assigned(index)).map((value) => BigInt(value as number)),
        text,
      ).toEqual(expected);
    });
  });

  test("in replay, from its operands alone", () => {
    const prints = texts.map((text) => `print ${text}`);
    const input = run
      .of(OPERANDS)
      .flatMap(({ frame }) => [`tfind ${frame}`, ...prints])
      .join("\n");
    const { stdout, stderr } = tracepin(["replay", run.file], { input });
    expect(stderr).toBe("");
    // A char is followed by its character, and a _Bool is a word.
    const printed = Array.from(
      stdout.matchAll(/^\$\d+ = (\S+)/gm),
      ([, word]) => ({ true: "1", false: "0" })[word] ?? word,
    );
    texts.forEach((_, index) =>
      expectAnswers(
        rounds.map((_, round) => printed[round * texts.length + index]),
        index,
      ),
    );
  });
});
