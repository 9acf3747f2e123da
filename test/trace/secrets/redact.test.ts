import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { run as exportTrace } from "../../../host/ui/cli/export.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { startProgram } from "../../support/process.js";
import { attachTo, readTrace, record, tracepin, until } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { decompressed, plantedIn } from "./support.js";

const NAMES = ["password", "pin", "authorization", "*_key", "token"];
const redacting = (names: string[]) => names.flatMap((name) => ["--redact", name]);

const TRACEPOINTS = [
  'login collect $args, $rdx, (char *)$arg1, password[1], strlen(password), $last = pin, password == "PLANT-typed"',
  'login if pin == 1414417488 printf "%s %s %d %d", user, password, pin, tries',
  "login%return collect $entry(password), $entry($rdx), $entry(tries), $retval",
  "save collect *account, note, ((unsigned char *)account)[8]@24, account->raw",
  "save%return collect $entry(*account)",
  "resume collect table[session->owner->pin & 0xffff], session->owner->id",
  "constant collect pin, pin + count",
  "configure",
];

const ACCOUNT = {
  ...{ id: 7, pin: null, user: "ada", password: null, url: "pg://ada:*********@db/shop", raw: null, api_key: null },
  headers: [
    { name: "Accept", value: "text/html" },
    { name: "Authorization", value: null },
  ],
};

async function exported(trace: string, format: string, flags = {}) {
  const output = join(scratchDirectory(), "out");
  await exportTrace(trace, { format, output, ...flags } as never);
  return output;
}

function expectMasked(path: string) {
  const { snapshots, info } = readTrace(path);
  const of = (number: number) => snapshots.find(({ tracepoint }) => tracepoint === number);
  expect(plantedIn(decompressed(path))).toEqual([]);
  expect(Object.entries(of(1).values).filter(([, value]) => value !== null)).toEqual([
    ["user", "ada"],
    ["tries", 2],
  ]);
  expect(new Set(Object.values(of(1).missing))).toEqual(new Set(["redacted"]));
  expect(Object.values(of(3).values)).toEqual([null, null, 2, 3]);
  expect(of(4).values).toMatchObject({
    "*account": ACCOUNT,
    note: "changed to ************ today",
    "account->raw": null,
  });
  expect(of(4).missing["*account.pin"]).toBe("redacted");
  expect(of(5).values["$entry(*account)"]).toEqual(ACCOUNT);
  expect(Object.values(of(6).values)).toEqual([null, 8]);
  expect(of(7).missing).toEqual({ pin: "redacted", "pin + count": "redacted" });
  expect(of(8).values.url).toBe("https://example.org:8443/a@b?page=2&token=***********");
  expect(info.variables).toEqual([]);
}

describe("--redact", () => {
  let plain: string;
  beforeAll(() => void (plain = record(TRACEPOINTS, compile("secrets/login.c"), ["--reveal", "*"]).file));

  test("for a run, it leaves no copy in the file, and dump says why", () => {
    const { file, stderr } = record(TRACEPOINTS, compile("secrets/login.c"), redacting([...NAMES, "pasword"]));
    expectMasked(file);
    expect(stderr.match(/--redact \S+ matched no/g)).toEqual(["--redact pasword matched no"]);
    expect(tracepin(["dump", file]).stdout).toContain("ada <redacted> <redacted> 2\n");
  });

  test("for a copy, it does the same", async () => {
    expect(plantedIn(decompressed(plain))).toEqual(
      expect.arrayContaining(["LANT-pointer", "LANT-inline", "LANT-header", "LANT-url", "LANT-typed", "PLNT"]),
    );
    expectMasked(await exported(plain, "tpin", { redact: NAMES }));
  });

  test.each(["perfetto", "chrome", "csv", "ctf", "gdb", "otlp", "pprof"])("and for %s", async (format) => {
    const output = await exported(plain, format, { redact: NAMES });
    const paths = statSync(output).isDirectory() ? readdirSync(output).map((it) => join(output, it)) : [output];
    const bytes = Buffer.concat(paths.map((path) => readFileSync(path)));
    const whole = format === "pprof" ? gunzipSync(bytes) : bytes;
    expect(plantedIn(whole)).toEqual([]);
    expect(whole.toString()).toContain(format === "pprof" ? "login" : "text/html");
  });

  test("it masks the items of containers, and the values of maps by their keys", () => {
    const flags = redacting(["password", "tokens", "authorization", "x-api-*"]);
    const { file, snapshots } = record("main.serve collect *request, $args", buildGo("secrets/request.go"), flags);
    expect(plantedIn(decompressed(file))).toEqual([]);
    expect(snapshots[0].values).toMatchObject({ password: null, user: "ada" });
    expect(snapshots[0].values["*request"]).toEqual({
      Path: "/cart",
      Header: { Accept: ["*/*"], Authorization: null, "X-Api-Key": null },
      Extra: { city: { string: "Lima" }, password: null },
      Login: { User: "ada", Tokens: null },
      Password: null,
    });
  });

  test("it clears what earlier records left in the buffer", async () => {
    const program = await startProgram("secrets/login.c", "a=b", "wait");
    const run = await attachTo(
      program.pid,
      ["login", "greet collect *(struct account *)round"],
      ["--buffer-size", "64K", "--on-full", "wait"],
    );
    program.send("\nq");
    await run.ended;
    const copy = await exported(run.file, "tpin", { redact: ["password", "pin"] });
    expect(readTrace(copy).snapshots.length).toBe(6000);
    expect(plantedIn(decompressed(copy))).toEqual([]);
  });

  test("it holds for a circular trace that is finished after its host was killed", async () => {
    const program = await startProgram("secrets/login.c", "a=b", "wait");
    const run = await attachTo(program.pid, "login", [...redacting(["password", "pin"]), "--circular"]);
    // A stopped host takes nothing from the buffer.
    run.child.kill("SIGSTOP");
    program.send();
    await program.printed("done");
    run.child.kill("SIGKILL");
    await until(
      () => statSync(run.file, { throwIfNoEntry: false }) !== undefined && readTrace(run.file).info.stop === "killed",
    );
    expect(readTrace(run.file).snapshots.length).toBe(3000);
    expect(plantedIn(decompressed(run.file))).toEqual([]);
  });
});

test("by default a trace has no secret argument, no copy of one, and no password of a URL", () => {
  const command = [compile("secrets/login.c"), "--db-password=PLANT-argument", "pg://ada:PLANT-command@db"];
  const { file, info, snapshots } = record(
    ["configure", "greet", "save collect account->url", "syscall:execve"],
    command,
  );
  expect(plantedIn(decompressed(file))).toEqual([]);
  expect(info.command.slice(1)).toEqual(["--db-password=<redacted>", "pg://ada:<redacted>@db"]);
  expect(snapshots[0].values).toEqual({ "account->url": ACCOUNT.url });
  expect(snapshots[1]).toMatchObject({ values: { setting: null }, missing: { setting: "redacted" } });
  expect(snapshots[2].values).toEqual({ name: "ada", round: null });
  expect(snapshots.at(-1).values.argv).toEqual(["true", "--token", null, "--user=ada"]);
});
