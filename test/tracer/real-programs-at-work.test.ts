import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS, scratchDirectory } from "../support/compile.js";
import { attachTo, readTrace, Started, until, valuesOf } from "../support/tracepin.js";
import { fetchFrom, outputOf, startNginx, startPostgres } from "./servers.js";
import { LONG_ROUNDS } from "./soak.js";

/** A program that does a lap of work when asked. What it says depends on the number of laps alone. */
interface Running {
  pid: number;
  /** Gives what a client was told, if the program has clients. */
  lap(number: number): Promise<string>;
  end(): Started["ended"];
}

interface Subject {
  name: string;
  start(): Promise<Running>;
  /** Part of its output, and its status. These are known beforehand, so two runs cannot agree by failing alike. */
  says: string;
  status: number;
  /** A tracepoint that follows a pointer, and a value that it must find. */
  reads: { at: string; expression: string; value: unknown };
  alsoTraced: string[];
  flags?: string[];
  /** It takes most of a minute, so only the long soak has it. */
  isSlow?: boolean;
}

const ALL_OF_LIBC = "libc.so.6!* collect $rdi every 1000";
/** Planning all of libc takes seconds, so outside the long soak only one program has it. */
const IN_LIBC = LONG_ROUNDS ? ALL_OF_LIBC : "libc.so.6!*write* collect $rdi every 1000";
const LAPS_WHILE_ARMED = 3;

const source = (name: string) => join(PROGRAMS, "real", name);
const sumOfSquares = (n: number) => (n * (n + 1) * (2 * n + 1)) / 6;
const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

async function drivenByInput(command: string[], inputFor = (lap: number) => `${lap}\n`, cwd = scratchDirectory()) {
  const program = new Started(command, { cwd, env: { PATH: process.env.PATH } });
  return {
    pid: program.pid,
    async lap(number: number) {
      program.send(inputFor(number));
      await program.printed(`lap ${number} done\n`);
      return "";
    },
    end() {
      program.child.stdin.end();
      return program.ended;
    },
  };
}

function serving(server: Started, lap: Running["lap"]): Running {
  const end = () => {
    server.child.kill("SIGTERM");
    return server.ended;
  };
  return { pid: server.pid, lap, end };
}

async function fourAtOnce(request: (client: number) => Promise<string>) {
  return (await Promise.all([0, 1, 2, 3].map(request))).join("\n");
}

function startGit() {
  const directory = scratchDirectory();
  execFileSync("git", ["init", "--quiet"], { cwd: directory, env: { PATH: process.env.PATH } });
  const data = (text: string) => `data ${text.length}\n${text}\n`;
  const commit = (lap: number) =>
    `commit refs/heads/main\nmark :${lap}\ncommitter A <a@example.com> ${lap} +0000\n${data(`change ${lap}`)}` +
    `M 644 inline greeting\n${data("hello\n")}M 644 inline notes/${lap % 50}\n${data(`${lap} `.repeat(20_000))}\n` +
    `get-mark :${lap}\nls :${lap} greeting\n${lap % 20 === 0 ? "checkpoint\n" : ""}progress lap ${lap} done\n`;
  return drivenByInput(["git", "fast-import", "--quiet"], commit, directory);
}

async function startRedis() {
  const cwd = scratchDirectory();
  const settings = ["--port", "0", "--unixsocket", "socket", "--logfile", "log", "--save", "", "--hz", "100"];
  const server = new Started(["redis-server", ...settings], { cwd });
  await until(() => existsSync(join(cwd, "socket")));
  const ask = (...words: string[]) => outputOf("redis-cli", ["-s", "socket", ...words], { cwd });
  const script = `local sum = 0
    for i = 1, 200 do sum = sum + i * i; redis.call("zincrby", KEYS[1], i, "member" .. i * ARGV[1] % 37) end
    return {"squares " .. sum, redis.call("zrange", KEYS[1], 0, -1, "withscores")}`;
  return serving(server, async (lap) => {
    const answers = await fourAtOnce((client) => ask("eval", script, "1", `scores${client}`, `${lap}`));
    const saving = await ask("bgsave");
    let state;
    do state = await ask("info", "persistence");
    while (state.includes("rdb_bgsave_in_progress:1"));
    return answers + saving + /rdb_last_bgsave_status:\w+/.exec(state)![0];
  });
}

/** Larger than a socket's buffer, so that it takes many writes. */
const PAGE = "a line of the page\n".repeat(50_000);

async function startPages() {
  const { server, directory, socket } = await startNginx("root .; location /echo { return 200 $args; }");
  writeFileSync(join(directory, "page"), PAGE);
  return serving(server, (lap) =>
    fourAtOnce(async () => sha256(await fetchFrom(socket, "/page")) + (await fetchFrom(socket, `/echo?${lap}`))),
  );
}

const SQUARES_QUERY = "select 'squares ' || sum(i * i) from generate_series(1, 200) i";

async function startDatabase() {
  const quiet = ["log_line_prefix=", "log_checkpoints=off", "autovacuum=off", "max_logical_replication_workers=0"];
  const { server, directory, run } = await startPostgres(...quiet);
  const ask = (...queries: string[]) => run("psql", "--no-psqlrc", ...queries.flatMap((query) => ["-c", query]));
  await ask("create table notes (client int, note text primary key)");
  const running = serving(server, (lap) =>
    fourAtOnce((client) =>
      ask(
        SQUARES_QUERY,
        `insert into notes select ${client}, md5('${client} ${lap} ' || i) from generate_series(1, 100) i`,
        `select count(*), md5(string_agg(note, '' order by note)) from notes where client = ${client}`,
      ),
    ),
  );
  const end = async () => {
    const { stderr, ...rest } = await running.end();
    return { ...rest, stderr: stderr.replaceAll(directory, "").replace(/shut down at .*/, "") };
  };
  return { ...running, end };
}

function startJava() {
  const classes = scratchDirectory();
  execFileSync("javac", ["-J-XX:-UsePerfData", "-d", classes, source("Laps.java")]);
  return drivenByInput(["java", "-XX:-UsePerfData", "-Xmx128m", "-cp", classes, "Laps"]);
}

async function startGo() {
  const [program, socket] = ["server", "socket"].map((name) => join(scratchDirectory(), name));
  execFileSync("go", ["build", "-o", program, source("server.go")], { env: { ...process.env, CGO_ENABLED: "0" } });
  const server = await new Started([program, socket]).printed("listening");
  return serving(server, (lap) => fourAtOnce((client) => fetchFrom(socket, client ? `/${lap}/${client}` : "/same")));
}

const SUBJECTS: Subject[] = [
  {
    name: "bash",
    start: () => drivenByInput(["bash", source("laps.bash")]),
    says: `squares ${sumOfSquares(200)}`,
    status: 3,
    reads: { at: "bash!find_variable", expression: "(char *)$arg0", value: "seen" },
    alsoTraced: ["bash!execute_*%return every 100", IN_LIBC],
  },
  {
    name: "make",
    start: () => drivenByInput(["make", "--no-builtin-rules", "-f", source("laps.mk")]),
    says: "Pear-2 aPPle-2 fig-2",
    status: 2,
    reads: { at: "make!lookup_file", expression: "(char *)$arg0", value: expect.stringMatching(/^\d+\.words$/) },
    alsoTraced: ["syscall:*%return", IN_LIBC],
  },
  {
    name: "git",
    start: startGit,
    says: `blob ${createHash("sha1").update("blob 6\0hello\n").digest("hex")}\tgreeting`,
    status: 0,
    reads: { at: "libz.so!deflateInit_", expression: "(char *)$arg2", value: expect.stringMatching(/^1\.\d+/) },
    alsoTraced: ["libz.so!deflate%return", "plt:* every 1000", IN_LIBC],
  },
  {
    name: "redis",
    start: startRedis,
    says: `squares ${sumOfSquares(200)}`,
    status: 0,
    reads: { at: "zsetAdd", expression: "(char *)$arg1", value: "member0" },
    alsoTraced: ["*Command%return every 100", ALL_OF_LIBC],
  },
  {
    name: "nginx",
    start: startPages,
    says: sha256(PAGE),
    status: 0,
    reads: { at: "syscall:openat", expression: "pathname", value: expect.stringMatching(/\/page$/) },
    alsoTraced: ["ngx_http_*%return every 100", IN_LIBC],
    flags: ["--follow-forks"],
  },
  {
    name: "PostgreSQL",
    isSlow: true,
    start: startDatabase,
    says: `squares ${sumOfSquares(200)}`,
    status: 0,
    reads: { at: "pg_parse_query", expression: "(char *)$arg0", value: SQUARES_QUERY },
    alsoTraced: ["ExecInit*%return", IN_LIBC],
    flags: ["--follow-forks"],
  },
  {
    name: "node",
    start: () => drivenByInput([process.execPath, source("laps.mjs")]),
    says: `squares ${sumOfSquares(20_000)}`,
    status: 0,
    reads: { at: "uv_fs_open", expression: "(char *)$arg2", value: "squares.gz" },
    alsoTraced: ["uv_*%return every 100", IN_LIBC],
  },
  {
    name: "a JVM",
    isSlow: true,
    start: startJava,
    says: `squares ${sumOfSquares(20_000)}, nulls 20\noverflowed`,
    status: 4,
    reads: { at: "syscall:openat", expression: "pathname", value: "words.txt" },
    alsoTraced: ["libjvm.so!JVM_* every 100", IN_LIBC],
  },
  {
    name: "a Go server",
    start: startGo,
    says: `squares ${sumOfSquares(200)}, true, ${sha256("/same".repeat(20_000))}`,
    status: 0,
    reads: { at: "main.digest", expression: "path", value: "/same" },
    alsoTraced: ["main.*%return", "net/http.* collect $rax every 100", "runtime.mallocgc collect $stack every 100"],
  },
];

/** Keeps the program at work from before the run begins until after it has ended. */
async function workTraced({ start, reads, alsoTraced, flags }: Subject) {
  const program = await start();
  const answers: string[] = [];
  const lap = async () => void answers.push(await program.lap(answers.length + 1));
  const workUntil = async <T>(event: Promise<T>) => {
    let hasHappened = false;
    const work = async () => {
      while (!hasHappened) await lap();
    };
    return (await Promise.all([event.finally(() => (hasHappened = true)), work()]))[0];
  };

  await lap();
  const tracepoints = [`${reads.at} collect ${reads.expression}`, ...alsoTraced];
  const run = await workUntil(attachTo(program.pid, tracepoints, flags));
  for (let count = 0; count < LAPS_WHILE_ARMED; count++) await lap();
  run.child.kill("SIGINT");
  expect(await workUntil(run.ended), run.stderr).toMatchObject({ status: 0 });
  await lap();
  return { result: { answers, ...(await program.end()) }, trace: readTrace(run.file) };
}

async function workUntraced({ start }: Subject, laps: number) {
  const program = await start();
  const answers: string[] = [];
  while (answers.length < laps) answers.push(await program.lap(answers.length + 1));
  return { answers, ...(await program.end()) };
}

test.for(SUBJECTS.filter(({ isSlow }) => LONG_ROUNDS || !isSlow))(
  "$name gives the same output and status when it is traced at work",
  // The soaks beside it load the machine.
  LONG_ROUNDS ? { timeout: 600_000 } : {},
  async (subject) => {
    const { result, trace } = await workTraced(subject);
    const untraced = await workUntraced(subject, result.answers.length);

    expect(untraced.stdout + untraced.answers.join("")).toContain(subject.says);
    expect(untraced.status).toBe(subject.status);
    expect(result).toEqual(untraced);
    const read = new Set(valuesOf(trace.snapshots, subject.reads.expression));
    expect([...read]).toContainEqual(subject.reads.value);
    for (const [index, tracepoint] of subject.alsoTraced.entries())
      expect(trace.info.tracepoints[index + 1].hits, tracepoint).toBeGreaterThan(0);
  },
);
