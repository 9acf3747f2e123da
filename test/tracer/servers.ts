import { execFile } from "node:child_process";
import { chmodSync, chownSync, existsSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { scratchDirectory } from "../support/compile.js";
import { postgresProgram } from "../support/installed.js";
import { childrenOf } from "../support/process.js";
import { Started, until } from "../support/tracepin.js";

const NOBODY = { uid: 65534, gid: 65534 };

function directoryForNobody() {
  const directory = scratchDirectory();
  chmodSync(dirname(directory), 0o755);
  chownSync(directory, NOBODY.uid, NOBODY.gid);
  return directory;
}

export async function outputOf(command: string, args: string[], options = {}) {
  return (await promisify(execFile)(command, args, options)).stdout;
}

/** The body of the answer, on a connection of its own. */
export function fetchFrom(socketPath: string, path = "/") {
  return new Promise<string>((resolve, reject) => {
    get({ socketPath, path, agent: false }, (response) => resolve(text(response))).on("error", reject);
  });
}

export async function startPostgres(...settings: string[]) {
  const directory = directoryForNobody();
  const options = { ...NOBODY, cwd: directory, env: { PGHOST: directory, PGDATABASE: "postgres" } };
  const run = (name: string, ...args: string[]) => outputOf(postgresProgram(name), args, options);
  await run("initdb", "--no-sync", "data");
  const flags = ["listen_addresses=", "fsync=off", ...settings].flatMap((setting) => ["-c", setting]);
  const server = new Started([postgresProgram("postgres"), "-D", "data", "-k", directory, ...flags], options);
  await server.printed("ready to accept connections");
  return { server, directory, run };
}

/** `configure` takes other directives for the server, which a SIGHUP then loads. */
export async function startNginx(directives: string) {
  const directory = directoryForNobody();
  const socket = join(directory, "socket");
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path tmp;`);
  const configure = (directives: string) => {
    const http = `http { access_log off; ${temporary.join("")} server { listen unix:${socket}; ${directives} } }`;
    writeFileSync(join(directory, "nginx.conf"), `daemon off; pid pid; worker_processes 2; events {} ${http}`);
  };
  configure(directives);
  const server = new Started(["/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"], NOBODY);
  await until(() => existsSync(socket) && childrenOf(server.pid).length === 2);
  return { server, directory, socket, configure };
}
