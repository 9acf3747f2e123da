import { openSync, writeSync, closeSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { blockedIn, changedCode, startProgram, stateOf, statusOf, SYSTEM_CALLS } from "../../support/process.js";
import { newTracePath, readTrace, Started, until, valuesOf } from "../../support/tracepin.js";
import { attachHere, range } from "./support.js";

/** It counts thread 0's calls, and records none. */
const COUNTER = "chain+8 if $esi == 0 && $calls++ < 0";

async function batch(program: Started, number: number, count: number) {
  program.send(`${count}\n`);
  await program.printed(`batch ${number}:`);
}

describe("a tracepoint that stays", () => {
  test.each([
    { agent: true, method: "auto" },
    { agent: false, method: "trap" },
  ] as const)("has every hit once while its neighbours come and go: %o", async (options) => {
    const program = await startProgram("steering/chain.c", 2);
    const before = stateOf(program.pid);
    const session = await attachHere(program.pid, { ...options, tracepoints: [COUNTER] });
    program.send("0\n");
    for (const offset of [6, 12, 2]) await session.add(`chain+${offset} if $esi == 99`);
    // This one brings the signal guard, and faults in every thread.
    await session.add("chain if *nowhere");
    await session.disable(2);
    await session.disable(5);
    await session.enable(2);
    await batch(program, 1, 1);
    const { variables, tracepoints } = await session.stop();
    expect(program.stdout).toContain(`batch 1: ${variables[0].value} calls, ok`);
    expect(tracepoints[4].undecided).toBeGreaterThan(0);
    expect(stateOf(program.pid)).toEqual(before);
  });

  test("lets a thread that waits in its old trampoline out past a new patch", async () => {
    const program = await startProgram("steering/chain.c", 1);
    const tracepoints = ["chain+2 collect $edi, *(char *)$rsp@800"];
    const session = await attachHere(program.pid, { tracepoints, onFull: "wait", bufferSize: 16384 });
    program.send("12000\n");
    await until(() => session.status().frames > 0);
    const worker = Number(readdirSync(`/proc/${program.pid}/task`).find((tid) => Number(tid) !== program.pid));
    const naps = () => Number(statusOf(worker, "voluntary_ctxt_switches"));
    // Nobody reads yet, so the host stops taking snapshots once it holds a megabyte. Until then `status` takes all there
    // are. So the thread is held for good if it has woken to find no room, and `status` then takes nothing.
    for (let frames = 0; frames < session.status().frames;) {
      frames = session.status().frames;
      const before = naps();
      await until(() => naps() >= before + 2 && blockedIn(worker) === SYSTEM_CALLS.clock_nanosleep);
    }
    await session.disable(1);
    await session.add("chain+6 collect $edi");
    const seen = [[], []];
    program.child.stdin.end();
    for await (const { tracepoint, values } of session.snapshots()) seen[tracepoint - 1].push(values.$edi);
    expect((await program.ended).stdout).toContain("12000 calls, ok");
    expect(seen[1].length).toBeGreaterThan(0);
    expect(seen.flat()).toEqual(range(0, 12000));
  });
});

test("disabling puts the bytes back, a larger record finds room, and a bad change changes nothing", async () => {
  const program = await startProgram("steering/chain.c", 1);
  const output = newTracePath();
  const session = await attachHere(program.pid, {
    tracepoints: ["chain collect $edi", "chain+2 collect $edi"],
    stringSize: 50_000,
    output,
  });
  await batch(program, 1, 2);
  await session.disable(1);
  await batch(program, 2, 2);
  await session.disable(2);
  expect(changedCode(program.pid)).not.toContain(compile("steering/chain.c"));
  await batch(program, 3, 2);
  await session.enable(1);

  for (const [tracepoint, message] of [
    ["no_such_function", /no function/],
    ["chain+1", /inside an instruction/],
    ["batch_done collect no_such_variable", /no_such_variable/],
    ["batch_done if", /expected/i],
  ] as const) {
    await expect(session.add(tracepoint)).rejects.toThrow(message);
  }
  await expect(session.enable(3)).rejects.toThrow(/no tracepoint 3/);
  expect(await session.add("batch_done collect (char *)wide")).toBe(3);
  await batch(program, 4, 2);
  await session.stop();
  await expect(session.disable(1)).rejects.toThrow(/has ended/);

  const { info, snapshots } = readTrace(output);
  const calls = snapshots.slice(0, -1).map(({ tracepoint, values }) => `${tracepoint}:${values.$edi}`);
  expect(calls).toEqual(["1:0", "2:0", "1:1", "2:1", "2:2", "2:3", "1:6", "1:7"]);
  expect(snapshots.at(-1)).toMatchObject({ tracepoint: 3, values: { "(char *)wide": "w".repeat(39999) } });
  expect(info.tracepoints.map(({ enabled, hits }) => [enabled, hits])).toEqual([
    [true, 4],
    [false, 4],
    [true, 1],
  ]);
});

test("where the new patches cannot be placed, the old ones are put back", async () => {
  const program = await startProgram("steering/chain.c", 1);
  const output = newTracePath();
  const session = await attachHere(program.pid, { tracepoints: ["chain collect $edi"], output });
  // As another tool might, this turns `inc %eax` and the one after it into an `add $2, %eax` and a `nop`.
  const memory = openSync(`/proc/${program.pid}/mem`, "r+");
  writeSync(memory, Buffer.of(0x83, 0xc0, 0x02, 0x90), 0, 4, Number(session.sites[0][0].address) + 14);
  closeSync(memory);
  await expect(session.add("chain+14 collect *nowhere")).rejects.toThrow(/differs from the file/);
  await batch(program, 1, 3);
  expect((await session.stop()).tracepoints).toHaveLength(1);
  expect(valuesOf(readTrace(output).snapshots, "$edi")).toEqual([0, 1, 2]);
  expect(program.stdout).toContain("3 calls, ok");
});

test("a change reaches followed children, and programs that start later", async () => {
  const [stepper, counts] = [compile("target/stepper.c"), compile("steering/counts.c")];
  const shell = await new Started(["sh", "-c", `${stepper}; ${counts} 2; true`]).printed("ready");
  const child = Number(readFileSync(`/proc/${shell.pid}/task/${shell.pid}/children`, "utf8"));
  const output = newTracePath();
  const options = { tracepoints: ["batch_done"], followForks: true, pending: true, output };
  const session = await attachHere(shell.pid, options);
  await session.add("stepper!step collect index");
  await session.add("counts!count");
  await session.disable(1);
  shell.child.stdin.end("3\n");
  await session.finished;
  const hits = readTrace(output).snapshots.map(({ tracepoint, pid, values }) => [
    tracepoint,
    pid === child,
    values.index,
  ]);
  expect(hits).toEqual([...range(0, 3).map((index) => [2, true, index]), [3, false, 0], [3, false, 1]]);
});
