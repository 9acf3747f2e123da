import { beforeAll, describe, expect, test } from "vitest";
import { attach, openTrace } from "../../../host/index.js";
import type { StackEntry } from "../../../host/trace/values/stack.js";
import { compile } from "../../support/compile.js";
import { startProgram } from "../../support/process.js";
import { newTracePath, record } from "../../support/tracepin.js";
import { C_BUILDS, lineMarked, traced } from "./tracing.js";

const line = (comment: string) => lineMarked("stacks.c", comment);

const PROBE = "probe collect how, $stack, $caller";
const WITHIN_INLINED = `stacks.c:${line("after the call")} collect $stack`;
const WITHIN_REALIGNED = `stacks.c:${line("realigned")} collect $stack, $caller, stacked`;

describe.each([
  ...C_BUILDS.map((build) => [build, []]),
  ["gcc -O2", ["--method", "trap"]],
  ["gcc -O2", ["--kernel-reads"]],
] as [string, string[]][])("the stack of a program built by %s, traced with %j,", (build, flags) => {
  let run: ReturnType<typeof traced>;
  beforeAll(() => {
    const program = compile("values/stacks.c", `${build} -g -pthread -fomit-frame-pointer`);
    run = traced(
      [PROBE, WITHIN_INLINED, WITHIN_REALIGNED],
      [program, compile("values/stack_library.c", "gcc -O2 -shared -fPIC")],
      flags,
    );
  });

  const hit = (how: string) => run.of(PROBE).find(({ values }) => values.how === how)!;
  const entriesOf = ({ values }: (typeof run.snapshots)[0]) => values.$stack as StackEntry[];
  const names = (snapshot: (typeof run.snapshots)[0]) =>
    entriesOf(snapshot)
      .map((entry) => entry.function)
      .join(" ");
  const TO_THE_END = "main( \\S+)* _start$";

  test.each([
    ["inlined", `^probe inner outer inlines ${TO_THE_END}`],
    ["sorted", `^probe compare( \\S+)+ sorts ${TO_THE_END}`],
    ["signal", `^probe handler <signal handler called> faults signals ${TO_THE_END}`],
    ["alternate", `^probe handler <signal handler called> faults signals ${TO_THE_END}`],
    ["thread", "^probe thread_main start_thread \\w*clone3?$"],
    ["realigned", `^probe realigned ${TO_THE_END}`],
    ["deep", `^probe( recurse){50} ${TO_THE_END}`],
    ["loaded", `^probe called_back \\S* loads ${TO_THE_END}`],
    ["last", `^probe leave ends_in_call ${TO_THE_END}`],
  ])("is whole in the case `%s`", (how, chain) => {
    expect(names(hit(how))).toMatch(new RegExp(chain));
    expect(hit(how).truncated).toBeUndefined();
    expect(hit(how).values.$caller).toBe(entriesOf(hit(how))[1].pc);
  });

  test("gives the line of each call, and of an interrupted instruction", () => {
    expect(entriesOf(hit("inlined")).slice(1, 5)).toMatchObject(
      ["in inner", "in outer", "in inlines", "in main"].map((comment) => ({ file: "stacks.c", line: line(comment) })),
    );
    expect(entriesOf(hit("signal"))[3].line).toBe(line("the fault"));
    expect(entriesOf(hit("last"))[2].line).toBe(line("the last instruction"));
  });

  test("is cut past the limit", () => {
    expect(names(hit("too deep"))).toMatch(/^probe( recurse){64}$/);
    expect(hit("too deep").truncated).toEqual(["$stack"]);
  });

  test("can start within an inlined function, or a realigned frame", () => {
    expect(names(run.of(WITHIN_INLINED)[0])).toMatch(new RegExp(`^inner outer inlines ${TO_THE_END}`));
    const [realigned] = run.of(WITHIN_REALIGNED);
    expect(names(realigned)).toMatch(new RegExp(`^realigned ${TO_THE_END}`));
    expect(realigned.values).toMatchObject({ $caller: entriesOf(realigned)[1].pc, stacked: 6 });
  });
});

test("the stack is whole at every instruction of a first call into a library", () => {
  const program = compile("values/steps.c", "gcc -O2 -g -Wl,-z,lazy");
  const { snapshots } = traced(["stepped collect $stack"], program, ["--kernel-reads"]);
  const chains = snapshots.map(({ values }) =>
    (values.$stack as StackEntry[]).map((entry) => entry.function).join(" "),
  );
  expect(chains.length).toBeGreaterThan(500);
  expect(
    chains.filter((chain) => !/^stepped <signal handler called> (.* calls |calls )?main .* _start$/.test(chain)),
  ).toEqual([]);
});

test("the first frame is the site's own position, under the name that was asked for", () => {
  const program = compile("values/stacks.c", "gcc -O2 -g -pthread -fomit-frame-pointer");
  const { snapshots } = traced(
    ["libc.so.6!pthread_create", "probe", "inlines", "outer", "inner"].map((it) => `${it} collect $stack`),
    [program, compile("values/stack_library.c", "gcc -O2 -shared -fPIC")],
  );
  for (const { function: name, file, line, pc, values } of snapshots) {
    const [first, second] = values.$stack as StackEntry[];
    expect(first).toEqual({ function: name, file, line, pc });
    if (name === "inner") expect(["outer", "inlines"]).toContain(second.function);
    if (name === "outer") expect(second.function).toBe("inlines");
    if (name === "inlines") expect(second.function).toBe("main");
  }
  expect(new Set(snapshots.map((it) => it.tracepoint)).size).toBe(5);
});

test("a library that takes another's address is not unwound by the other's rules", async () => {
  const libraries = [200, 400].map((size) =>
    compile("values/replaced.c", `gcc -O2 -shared -fPIC -DFRAME_SIZE=${size}`),
  );
  const target = await startProgram("values/replaced.c", ...libraries);
  const output = newTracePath();
  const session = await attach(target.pid, { tracepoints: ["probe collect $stack"], output });
  target.child.stdin.end("\n");
  expect((await target.ended).status).toBe(0);
  await session.stop();

  const stacks = [...openTrace(output).snapshots()].map(({ values }) => values.$stack as StackEntry[]);
  const chain = ["probe", "call_back", "use", "main"];
  expect(stacks.map((stack) => stack.slice(0, chain.length).map((entry) => entry.function))).toEqual([chain, chain]);
});

test("at the return of a function that is named by an alias, the stack has that function once", () => {
  const [{ values }] = traced(["other_name%return collect $stack"], [compile("values/alias.c")]).snapshots;
  expect((values.$stack as StackEntry[]).slice(0, 2).map((entry) => entry.function)).toEqual(["other_name", "main"]);
});

test("stacks that begin at one place are told apart", () => {
  const { snapshots } = record("leaf collect $rsp, $stack", compile("values/same_place.c"));
  const callers = snapshots.map(({ values }) => values.$stack[2].function);
  expect(new Set(snapshots.map(({ values }) => values.$rsp)).size).toBe(1);
  expect(callers).toEqual(Array(3).fill(["left", "left", "right", "right"]).flat());
});
