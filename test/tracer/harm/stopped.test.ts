// A thread may wait for tracepin to arm a new library or program, but not for long if tracepin has been stopped.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { statusOf } from "../../support/process.js";
import { until } from "../../support/tracepin.js";
import {
  attach,
  END_OF_ROUND,
  finish,
  leave,
  makeRound,
  plugin,
  READY,
  sideBySide,
  start,
  untraced,
} from "./support.js";

const LONGEST_HOLD_MS = 6000;
const UNHARMED = { status: 0, stdout: `${READY}22\n${END_OF_ROUND}24\n${END_OF_ROUND}`, stderr: "" };

const CASES: Record<string, [string, string[]]> = {
  "a dlopen under --pending": ["dlopen", ["record", "--pending", "-e", "plugin_work"]],
  "a dlopen under $stack": ["dlopen", ["record", "-e", "work collect $stack"]],
  "a dlopen under cover": ["dlopen", ["cover", "--pending"]],
  "an exec under --follow-forks": ["exec", ["record", "--follow-forks", "-e", "work"]],
};

const command = (place: string) => [compile("harm/places.c"), place, plugin()];

async function stopAndContinue([place, args]: [string, string[]]) {
  const program = await start(command(place));
  const run = await attach(args, program);
  run.child.kill("SIGSTOP");
  await until(() => statusOf(run.pid, "State").startsWith("T"));

  const round = makeRound(program);
  const wentOn = await Promise.race([round.then(() => true), sleep(LONGEST_HOLD_MS, false, { ref: false })]);
  run.child.kill("SIGCONT");
  await round;
  await makeRound(program);

  const { status } = await leave(run);
  return { wentOn, status, program: await finish(program) };
}

const outcomeOf = sideBySide(CASES, stopAndContinue);

test.each(["dlopen", "exec"])("the case %s passes untraced", (place) => {
  expect(untraced(command(place), 2)).toEqual(UNHARMED);
});

test.each(Object.keys(CASES))("a stopped tracepin holds %s for only seconds, and can be continued", async (name) => {
  expect(await outcomeOf(name)).toEqual({ wentOn: true, status: 0, program: UNHARMED });
});
