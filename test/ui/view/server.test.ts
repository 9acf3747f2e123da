import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { execFileSync } from "node:child_process";
import { beforeAll, describe, expect, test } from "vitest";
import { drive } from "../../../host/ui/view/scan.js";
import { PROGRAMS, ROOT, scratchDirectory } from "../../support/compile.js";
import { jsonLines, record, startTracepin, tracepin, until } from "../../support/tracepin.js";
import { serving } from "./viewing.js";

const SAMPLE = join(ROOT, "test/trace/samples/format-3/shop.trace");

async function request(url: URL, path: string, headers = {}) {
  const [response] = await once(get({ host: url.hostname, port: url.port, path, headers }), "response");
  return { status: response.statusCode, headers: response.headers, body: (await response.toArray()).join("") };
}

describe("the server", () => {
  let url: URL;
  let oneTimeUrl: URL;
  beforeAll(async () => {
    const server = await serving(SAMPLE);
    [url, oneTimeUrl] = [new URL(server.url), new URL(server.oneTimeUrl)];
  });
  const ask = async (question: string, query = "") =>
    jsonLines((await request(url, `/api/${question}${url.search}&${query}`)).body).at(-1);

  test.each(["/", "/main.js", "/main.css", "/api/overview"])("gives %s only for the token", async (path) => {
    expect((await request(url, path + url.search)).status).toBe(200);
    for (const query of ["", "?token=", url.search.slice(0, -1), `${url.search.slice(0, -1)}x`, `${url.search}0`]) {
      expect((await request(url, path + query)).status).toBe(403);
    }
  });

  test("answers to loopback's names, and no others", async () => {
    const statusFor = async (host: string) => (await request(url, `/${url.search}`, { host })).status;
    expect(await statusFor("localhost:9000")).toBe(200);
    for (const host of ["example.test", `127.0.0.1.example.test:${url.port}`, "example.test:localhost"]) {
      expect(await statusFor(host)).toBe(403);
    }
  });

  test("takes the browser's token once", async () => {
    expect((await request(url, `/${oneTimeUrl.search}`)).headers.location).toBe(`/${url.search}`);
    expect((await request(url, `/${oneTimeUrl.search}`)).status).toBe(403);
  });

  test("lets the page load nothing from elsewhere, and run nothing inline", async () => {
    const policy = (await request(url, `/${url.search}`)).headers["content-security-policy"];
    expect(policy).toContain("default-src 'none'");
    expect(policy).not.toMatch(/unsafe|\*|http/);
  });

  test("serves no file by its path", async () => {
    for (const path of ["/../../package.json", "/%2e%2e/cli/main.js", `/${ROOT}/README.md`, "/api/constructor", "/%"]) {
      expect((await request(url, path + url.search)).status).toBe(404);
    }
  });

  test("says what is wrong with a question", async () => {
    const problems = {
      "rows&first=-1&count=5": "`first` must be a whole number",
      "rows&first=0&count=1e9": "`count` must be a whole number from 1 to 500",
      "snapshot&frame=999": "no snapshot #999",
      "plot&from=5&to=5&width=10": "`to` must be a time after",
      "timeline&from=0&to=Infinity&width=10": "`to` must be a time after",
      "count&where=(((": "syntax error",
      "count&where=nonesuch": "nonesuch",
    };
    for (const [asked, message] of Object.entries(problems)) {
      const [, question, query] = /(\w+)&(.*)/.exec(asked)!;
      expect(await ask(question, query)).toMatchObject({ kind: "error", message: expect.stringContaining(message) });
    }
  });

  test("goes on after requests that are no HTTP, or are dropped", async () => {
    const whole = `GET /api/outline${url.search}&of=calls HTTP/1.1\r\nHost: localhost\r\n\r\n`;
    for (const text of [
      "\0\xff\r\n\r\n",
      "GET http://[ HTTP/1.1\r\nHost: localhost\r\n\r\n",
      whole.slice(0, 20),
      whole,
    ]) {
      await once(connect(Number(url.port), url.hostname).end(text).resume(), "close");
    }
    const sampleFrames = jsonLines(readFileSync(SAMPLE.replace(/trace$/, "jsonl"), "utf8")).length;
    expect(await ask("count")).toEqual({ kind: "answer", answer: sampleFrames });
  });

  test("lets other work run during a scan, and gives the scan up once it is not wanted", async () => {
    function* endless() {
      for (;;) yield undefined;
    }
    let isWanted = true;
    setImmediate(() => (isWanted = false));
    expect(await drive(endless(), () => isWanted)).toBeUndefined();
  });
});

describe("the command", () => {
  test("prints its URL, opens a browser, listens on loopback, finds moved sources and ends on Ctrl-C", async () => {
    const [built, moved] = [scratchDirectory(), scratchDirectory()];
    const source = readFileSync(join(PROGRAMS, "view/service.c"), "utf8");
    writeFileSync(join(moved, "service.c"), source);
    execFileSync("gcc", ["-O2", "-g", `-fdebug-prefix-map=${moved}=${built}`, "service.c", "-o", "service"], {
      cwd: moved,
    });
    const { file } = record("handle", [join(moved, "service"), "1"]);
    const [browser, opened] = [join(moved, "browser"), join(moved, "opened")];
    writeFileSync(browser, `#!/bin/sh\necho "$1" > ${opened}.part && mv ${opened}.part ${opened}\n`, { mode: 0o755 });

    const view = startTracepin(["view", file, "--source-dir", moved], { env: { ...process.env, BROWSER: browser } });
    await view.printed("token=");
    expect(view.stdout).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=\w{48}\n$/);
    const url = new URL(view.stdout);
    const hexPort = Number(url.port).toString(16).toUpperCase().padStart(4, "0");
    expect(readFileSync("/proc/net/tcp", "utf8")).toContain(`0100007F:${hexPort} 00000000:0000 0A`);

    await until(() => existsSync(opened));
    const given = new URL(readFileSync(opened, "utf8"));
    expect((await request(url, `/${given.search}`)).headers.location).toBe(`/${url.search}`);

    const { answer } = jsonLines((await request(url, `/api/source${url.search}&frame=0&level=0`)).body).at(-1);
    expect(answer.lines[answer.line - answer.first]).toContain("long handle(");

    const second = tracepin(["view", SAMPLE, "--no-open", "--port", url.port]);
    expect(second).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(`port ${url.port}`) });

    view.child.kill("SIGINT");
    expect((await view.ended).status).toBe(0);
  });

  test("refuses a port that cannot be", () => {
    expect(tracepin(["view", SAMPLE, "--port", "70000"])).toMatchObject({ status: 2, stdout: "" });
  });
});
