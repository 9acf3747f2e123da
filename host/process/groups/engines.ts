// Asks Docker, Podman and CRI runtimes for a container, through their own commands, which know where the engine is.

import { execFile } from "node:child_process";
import { describeSystemError, unlessFailed } from "../../system/errno.js";

const PATIENCE_S = 10;
/** A node lists hundreds of containers, each with its annotations. */
const MOST_ANSWER_BYTES = 64 << 20;
/** As `docker ps` shows it. A shorter one could be a mistyped name, such as `db`, that begins some container's id. */
const SHORTEST_ID = 12;

export interface Container {
  readonly id: string;
  /** What names this container and no other. */
  readonly fullName: string;
  /** Its first process, in the engine's pid namespace. */
  readonly pid: number;
  readonly isPaused: boolean;
}

/** Why an engine has no running container of that name. */
export class NoAnswer extends Error {}

export interface Engine {
  readonly command: string;
  /** What may come before a name and a colon, to ask this engine alone. Kubernetes writes a container's id so. */
  readonly prefixes: readonly string[];
  /** Gives at least one running container, or throws `NoAnswer`. */
  find(name: string): Promise<Container[]>;
}

/** Runs the command with no shell, and gives the JSON that it prints. */
function ask(command: string, words: readonly string[]): Promise<unknown> {
  const options = { timeout: PATIENCE_S * 1000, killSignal: "SIGKILL", maxBuffer: MOST_ANSWER_BYTES } as const;
  return new Promise((resolve, reject) => {
    const child = execFile(command, words, options, (error, stdout, stderr) => {
      const answer = error ? undefined : unlessFailed(() => JSON.parse(stdout) as unknown);
      if (answer) return resolve(answer);
      if (!error) return reject(new NoAnswer("its answer is not JSON"));
      if (error.killed) return reject(new NoAnswer(`no answer in ${PATIENCE_S} s`));
      // Warnings come before the error.
      const complaint = stderr.trim().split("\n").at(-1)!;
      reject(new NoAnswer(complaint || describeSystemError(error).trim()));
    });
    child.stdin?.end();
  });
}

const isId = (name: string, id: string): boolean => name.length >= SHORTEST_ID && id.startsWith(name);
const isPid = (value: unknown): value is number => Number.isInteger(value) && (value as number) > 0;

interface Inspected {
  readonly Id?: string;
  readonly Name?: string;
  readonly State?: { readonly Status?: string; readonly Paused?: boolean; readonly Pid?: number };
}

/** Podman answers in Docker's form, except that Docker puts a slash before the name. */
function likeDocker(command: string): Engine {
  const find = async (name: string): Promise<Container[]> => {
    if (name.includes("/")) throw new NoAnswer("its names have no `/`");
    const answer = await ask(command, ["container", "inspect", "--", name]);
    const { Id: id, Name: written, State: state } = (answer as Inspected[])[0] ?? {};
    if (!id || !state) throw new NoAnswer("its answer describes no container");
    const own = written?.replace(/^\//, "");
    if (own !== name && !isId(name, id))
      throw new NoAnswer(`that begins the id of \`${own}\`; an id needs ${SHORTEST_ID} digits`);
    if (!isPid(state.Pid)) throw new NoAnswer(`it is not running, but ${state.Status}`);
    return [{ id, fullName: `${command}:${own}`, pid: state.Pid, isPaused: state.Paused === true }];
  };
  return { command, prefixes: [command], find };
}

interface Listed {
  readonly id: string;
  readonly metadata?: { readonly name?: string };
  readonly labels?: Readonly<Record<string, string>>;
}

function pathOf({ metadata, labels = {} }: Listed): string {
  return [labels["io.kubernetes.pod.namespace"], labels["io.kubernetes.pod.name"], metadata?.name]
    .filter(Boolean)
    .join("/");
}

/** `name` is [[NAMESPACE/]POD/]CONTAINER. crictl's own filters are regular expressions, so they are not used. */
async function findInCri(name: string): Promise<Container[]> {
  const { containers = [] } = (await ask("crictl", ["ps", "--output", "json"])) as { containers?: Listed[] };
  const named = containers.filter((it) => `/${pathOf(it)}`.endsWith(`/${name}`) || isId(name, it.id));
  if (named.length === 0) throw new NoAnswer("no running container has that name");
  return Promise.all(
    named.map(async (listed) => {
      const { info } = (await ask("crictl", ["inspect", "--output", "json", listed.id])) as { info?: { pid?: number } };
      // The CRI leaves `info` to the runtime. containerd and CRI-O both put the pid there.
      if (!isPid(info?.pid)) throw new NoAnswer("the runtime does not say which process the container is");
      return { id: listed.id, fullName: `cri:${pathOf(listed)}`, pid: info.pid, isPaused: false };
    }),
  );
}

export const ENGINES: readonly Engine[] = [
  likeDocker("docker"),
  likeDocker("podman"),
  { command: "crictl", prefixes: ["cri", "containerd", "cri-o"], find: findInCri },
];
