import { expect } from "vitest";
import { attachTo, readTrace, Started } from "./tracepin.js";

const SLOW = [500, 1500];

/**
 * Traces a server that serves its own load after a line of input, and logs each request's id, task and duration.
 * `handler` returns the id, and `tracepoint` collects it as `id`. Gives the requests that `--within` has kept, once they agree with the log.
 */
export async function slowRequests(path: string, handler: string, tracepoint: string, hitsEach: number) {
  const server = await new Started([path]).printed("listening");
  const run = await attachTo(server.pid, tracepoint, ["--within", `${handler} if $duration > 250ms`]);
  server.send();
  const [, ...lines] = (await server.ended).stdout.trim().split("\n");
  const log = lines.map((line) => line.split(" ").map(Number));
  await run.ended;
  const { snapshots, info } = readTrace(run.file);
  const returns = snapshots.filter(({ values }) => "$duration" in values);
  // On a loaded machine, other requests may be slow too.
  const slow = [...SLOW, ...log.filter(([, , took]) => took > 251e6).map(([id]) => id)];
  expect(returns.map(({ values }) => values.$retval)).toEqual(expect.arrayContaining(slow));
  expect([snapshots.length, info.lost]).toEqual([(hitsEach + 2) * returns.length, 0]);
  return returns.map((it) => {
    const [id, task, took] = log.find(([id]) => id === it.values.$retval)!;
    expect(it.task).toBe(task);
    expect(it.values.$duration).toBeGreaterThan(0.99 * took);
    return { id, task, hits: snapshots.filter(({ tracepoint, values }) => tracepoint === 1 && values.id === id) };
  });
}
