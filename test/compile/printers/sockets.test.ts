import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { buildByOldGo, buildByOldRust } from "../../support/old-compilers.js";
import { tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { traced } from "../../trace/values/tracing.js";

const FOUR = { AF_INET: { port: 8080, address: "10.0.0.200" } };
const six = (scope_id: number) => ({ AF_INET6: { port: 443, address: "2001:db8::ff00:42", scope_id } });
const LOCAL = { AF_UNIX: { path: "/run/a socket whose name is long" } };

test.each(["gcc -O2 -g", "clang++ -Wno-deprecated -O0 -g"])("the C library's addresses, by %s", (compiler) => {
  const tracepoints = [
    "any collect *it",
    "any if it->port == 8080 collect it->sa_data, it->AF_INET.address",
    "four collect it, it.sin_port, it.sin_addr.s_addr",
    ...["six", "local", "stored"].map((name) => `${name} collect *it`),
  ];
  const run = traced(tracepoints, compile("shown/sockets.c", compiler));
  const [any, chosen, four, ...others] = tracepoints.map((it) => run.of(it));
  expect([...any, ...others.flat()].map(({ values }) => values["*it"])).toEqual([
    ...[FOUR, six(0), LOCAL, { AF_UNIX: { abstract: "bus" } }, { other: { family: 16, data: Array(14).fill(0) } }],
    ...[six(3), LOCAL, six(3)],
  ]);
  expect(chosen).toMatchObject([
    { values: { "it->AF_INET.address": "10.0.0.200" }, bytes: { "it->sa_data": "1f900a0000c8".padEnd(28, "0") } },
  ]);
  expect(four.map(({ values }) => Object.values(values))).toEqual([
    [FOUR, 0x901f, 0xc800000a],
    [{ sin_family: 0, sin_port: 0x100, sin_addr: "0.0.0.0" }, 0x100, 0],
  ]);
  expect(tracepin(["dump", run.file]).stdout).toContain("*it = AF_INET {port = 8080, address = 10.0.0.200}");
});

test.each([
  ["Go", buildGo],
  ["an older Go", buildByOldGo],
])("the addresses and func values of %s", (_, build) => {
  const tracepoint = "main.look collect *it, hook, it.Short[3], len(it.Long)";
  const [{ values, symbols }] = traced([tracepoint], build("shown/sockets.go")).snapshots;
  expect(values).toMatchObject({ "it.Short[3]": 200, "len(it.Long)": 16 });
  expect(values["*it"]).toMatchObject({
    ...{ Short: "10.0.0.200", Long: "10.0.0.201", Six: "2001:db8::42", None: null },
    ...{ A: "192.0.2.1", B: "2001:db8::1:2", Zoned: { address: "fe80::1", zone: "eth0" }, Zero: null },
    Port: { ip: "127.0.0.1", port: 8080 },
  });
  expect(symbols).toEqual({ "*it.Hooks[0]": "main.plain", "*it.Hooks[2]": "main.main.func1", hook: "main.main.func1" });
});

test.each([
  ["Rust", () => compile("shown/sockets.rs", "rustc -g --edition 2021")],
  ["an older Rust", () => buildByOldRust("shown/sockets.rs")],
])("the addresses and function pointers of %s", (_, build) => {
  const [{ values, symbols }] = traced(["sockets::look collect *it"], build()).snapshots;
  expect(values["*it"]).toMatchObject({
    hosts: [{ V4: "10.0.0.200" }, { V6: "2001:db8::42" }],
    ends: [{ V4: { ip: "127.0.0.1", port: 8080 } }, { V6: { ip: "::1", port: 443, flowinfo: 0, scope_id: 0 } }],
  });
  expect(symbols).toEqual({ "*it.hooks[0]": "sockets::plain" });
});
