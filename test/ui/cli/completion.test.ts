import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { defineCommands } from "../../../host/ui/cli/commands.js";
import { offerAt } from "../../../host/ui/cli/completion/offers.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { CLI, Started, tracepin, until } from "../../support/tracepin.js";

const shop = compile("../../examples/shop.c");

/** The cursor is at `|`, or else at the end. Gives the words on offer, or what the shell is to offer. */
async function offered(line: string) {
  const [before, after = ""] = line.split("|");
  const offer = await offerAt(defineCommands(), before, after);
  if (offer.kind !== "words") return offer.kind;
  return [...new Set(offer.words.map(({ word }) => word).filter((word) => word.startsWith(offer.typed)))].sort();
}

test.each([
  ["tracepin rep", ["replay", "report"]],
  ["tracepin help du", ["dump"]],
  ["tracepin compl", ["completion"]],
  ["tracepin --v", ["--version"]],
  ["tracepin nonsense ", []],
  ["tracepin record --no-a", ["--no-agent", "--no-agent-reload"]],
  ["tracepin record --on-full ", ["drop", "stop", "wait"]],
  ["tracepin record -e 'a collect b' --method=t", ["--method=trap"]],
  ["tracepin record --duration ", []],
  ["tracepin record -e --on-full --ki", ["--kill"]],
  ["tracepin record -o ", "files"],
  ["tracepin script -qs ", "files"],
  ["tracepin record --debug-dir=", "directories"],
  ["tracepin record -e f -- ", "programs"],
  ["tracepin record -e f -- ls --me", "files"],
  ["tracepin dump --count 3 ", "files"],
  ["tracepin report a.tpin ", "files"],
  ["tracepin ctl -p 1 s", ["save", "status", "stop"]],
  ["tracepin ctl -p 1 save ", "files"],
  ["tracepin completion ", ["bash", "fish", "zsh"]],
  ["tracepin list ", "programs"],
  ["tracepin trace -e syscall:opena", ["syscall:openat", "syscall:openat2"]],
  ["tracepin trace -e signal:", ["signal:fatal"]],
  ["tracepin trace -e syscall:read%", ["syscall:read%return"]],
  ["tracepin trace -e charge%r", ["charge%return"]],
  ["tracepin stat -e cycles,wa", ["cycles,wakeups"]],
  ["tracepin profile --event page", ["page-faults"]],
  ["tracepin profile --event wa", []],
  ["tracepin trace -e pri", []],
  ["tracepin trace -e pri| -- SHOP", ["price_order"]],
  ["tracepin trace -e 'cha|' --kill -- SHOP", ["charge"]],
  ["tracepin trace -e 'charge collect cha|' -- SHOP", []],
  ["tracepin trace -e 'cha| -- SHOP", ["charge"]],
  ["tracepin scope SHOP cha", ["charge"]],
])("%s", async (line, expected) => {
  expect(await offered(line.replace("SHOP", shop))).toEqual(expected);
});

test("a C++ function is offered by its name in the source", async () => {
  const directory = scratchDirectory();
  writeFileSync(join(directory, "a.cpp"), "namespace till { int ring(int n) { return n; } } int main() {}");
  await new Started(["g++", "a.cpp"], { cwd: directory }).ended;
  expect(await offered(`tracepin scope ${directory}/a.out till::`)).toEqual(["till::ring"]);
});

function startShopAs(name: string) {
  const path = join(scratchDirectory(), name);
  copyFileSync(shop, path);
  return new Started([path]);
}

test("a process is offered by name and by id, with the functions of its libraries", async () => {
  const { pid } = startShopAs(`till${process.pid}`);
  await until(() => readFileSync(`/proc/${pid}/maps`, "utf8").includes("libc.so"));
  expect(await offered(`tracepin record -p till${process.pid}`)).toEqual([`till${process.pid}`]);
  expect(await offered(`tracepin record -p ${pid}`)).toContain(String(pid));
  expect(await offered(`tracepin ctl -p${pid} add 'libc.so!usle`)).toEqual(["libc.so!usleep"]);
});

test("a name that a shell would run is not offered", () => {
  startShopAs("odd$(true)");
  startShopAs("oddly");
  expect(tracepin(["complete", "--", 'tracepin record -p "odd']).stdout).toBe("words\todd\noddly\n");
});

const SHELLS = {
  bash: ["bash --norc", "source <(tracepin completion bash)"],
  zsh: ["zsh --no-rcs", "bindkey -e; autoload compinit; compinit -u -D; source <(tracepin completion zsh)"],
  fish: ["fish --no-config", "set fish_autosuggestion_enabled 0; tracepin completion fish | source"],
};
const LEFT = "\x02";

describe.each(Object.entries(SHELLS))("in %s", (name, [shell, loading]) => {
  test("Tab completes words, files and programs", async () => {
    const cwd = scratchDirectory();
    // This stands in for the command, and shows the words that a line has come to.
    const standIn = `#!/bin/sh\ncase $1 in complet*) exec ${process.execPath} ${CLI} "$@";; esac\nIFS=,; echo "got[$*]"`;
    mkdirSync(join(cwd, "bin"));
    writeFileSync(join(cwd, "bin/tracepin"), standIn, { mode: 0o755 });
    writeFileSync(join(cwd, "my trace.tpin"), "");
    const env = { PATH: `${cwd}/bin:/usr/bin:/bin`, HOME: cwd, TERM: "vt100" };
    const terminal = new Started(["script", "--quiet", "--command", shell, "/dev/null"], { cwd, env });
    const lines = () => Array.from(terminal.stdout.matchAll(/got\[(.*)\]/g), ([, words]) => words);
    const type = async (keys: string) => {
      const count = lines().length;
      terminal.send(`${keys}\n`);
      await until(() => lines().length > count);
      return lines().at(-1);
    };

    await type(`${loading}; tracepin ready`);
    expect(await type("tracepin record --on-full=w\t-e syscall:futex_req\t--output=my\t")).toBe(
      "record,--on-full=wait,-e,syscall:futex_requeue,--output=my trace.tpin",
    );
    expect(await type("tracepin trace -- sha256s\t")).toBe("trace,--,sha256sum");
    expect(await type(`tracepin scope ${shop} 'shop!pri\t`)).toBe(`scope,${shop},shop!price_order`);
    // Fish does not show what follows the cursor.
    if (name !== "fish") {
      const rest = `' -- ${shop}`;
      expect(await type(`tracepin trace -e 'pri${rest}${LEFT.repeat(rest.length)}\t`)).toBe(
        `trace,-e,price_order,--,${shop}`,
      );
    }
    terminal.send("exit\n");
    await terminal.ended;
  });
});
