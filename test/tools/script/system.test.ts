// What a script has without declaring it: the structs of system calls, the ids of processes, and scratch memory.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.js";
import { tracepin } from "../../support/tracepin.js";
import { printed } from "./support.js";

const scriptOn = (program: string, text: string, ...flags: string[]) =>
  tracepin(["script", "-qn", text, ...flags, "--", program]);

test("the structs of system calls need no declaration, and are laid out as the C library's headers have them", async () => {
  // prettier-ignore
  const lastMembers = {
    in_addr: "s_addr", sockaddr: "sa_data", sockaddr_un: "sun_path", sockaddr_in: "sin_zero", sockaddr_in6: "sin6_scope_id",
    iovec: "iov_len", timespec: "tv_nsec", timeval: "tv_usec", rlimit: "rlim_max", pollfd: "revents", msghdr: "msg_flags",
    stat: "st_ctim",
  };
  const statements = Object.entries(lastMembers)
    .map(([tag, last]) => `printf("${tag} %d %d\\n", sizeof(struct ${tag}), offsetof(struct ${tag}, ${last}));`)
    .join("\n");
  const headers = ["netinet/in", "sys/un", "sys/uio", "sys/resource", "poll", "sys/stat"];
  expect(await printed(statements)).toBe(
    await printed(statements, headers.map((it) => `#include <${it}.h>`).join("\n")),
  );
});

test("a script builds on such a struct, and its own of that name wins", async () => {
  const statements = `p = (struct peer *)alloca(sizeof(struct peer));
    p->address.in6_u.u6_addr16[5] = 0xffff; p->address.s6_addr[12] = 10; p->address.in6_u.u6_addr8[15] = 7;
    printf("%d %s %s", sizeof(*p), inet_ntoa6(&p->address, 0), inet_ntoa6(&p->address, p->flag + 1));`;
  expect(await printed(statements, "struct peer { __u8 flag; struct in6_addr address; };")).toBe(
    "20 10.0.0.7 ::ffff:10.0.0.7",
  );
  expect(await printed("trace(sizeof(struct times));", "struct times { char c; struct timeval at[2]; };")).toBe("40");
  expect(await printed("trace(sizeof(struct timeval));", "struct timeval { char c; };")).toBe("1");
});

test("they serve at a site of a program that has no debug information", () => {
  const text = `pid$target::connect:entry {
    this->to = (struct sockaddr_in *)copyin(arg1, sizeof(struct sockaddr_in));
    printf("%s:%d\\n", inet_ntoa(&this->to->sin_addr), ntohs(((struct sockaddr_in *)arg1)->sin_port));
  }`;
  expect(scriptOn(compile("script/peer.c", "gcc -O1"), text).stdout).toBe("127.0.0.1:8125\n");
});

test("a process's group and session are those that the kernel gives", async () => {
  const [, , group, session] = readFileSync("/proc/self/stat", "utf8").split(") ").at(-1)!.split(" ");
  const statements = `printf("%d %d %d %d %d", $pgid, $sid, curpsinfo->pr_pgid, curpsinfo->pr_sid, curpsinfo->pr_euid);`;
  expect(await printed(statements)).toBe([group, session, group, session, process.geteuid!()].join(" "));
});

test("scratch memory is aligned, and a string may stand for a `char *`", async () => {
  const statements = `alloca(1); p = probeprov; printf("%d %c %s %s", (long)alloca(3) % 8, p[1], p + 2, (char *)"abc" + 1);`;
  expect(await printed(statements, "char *p;")).toBe("0 t race bc");
});

test("maxframes bounds a stack and its depth", () => {
  const text = `pid$target::connect:entry { trace(ustackdepth); ustack(9); }`;
  expect(scriptOn(compile("script/peer.c", "gcc -O1"), text, "-x", "maxframes=2").stdout).toMatch(
    /^2\n +libc\S*`\w*connect\n +peer`main\+0x\w+\n$/,
  );
});

test("-e checks a script without a process", () => {
  const check = (body: string) => tracepin(["script", "-en", `BEGIN, pid$target::f:entry { ${body} }`]);
  expect(check("trace($target);")).toEqual({ status: 0, stdout: "", stderr: "" });
  expect(check("strlen();")).toMatchObject({ status: 1, stderr: expect.stringContaining("takes 1 argument") });
});
