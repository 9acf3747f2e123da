import { afterEach } from "vitest";
import { attach } from "../../../host/index.js";

const sessions: { stop(): Promise<unknown> }[] = [];
afterEach(() => Promise.allSettled(sessions.splice(0).map((session) => session.stop())));

/** In the test's own process. The run ends with the test. */
export async function attachHere(...[target, options]: Parameters<typeof attach>) {
  const session = await attach(target, options);
  sessions.push(session);
  return session;
}

export function range(from: number, to: number) {
  return Array.from({ length: to - from }, (_, index) => from + index);
}
