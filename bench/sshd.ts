// Debian's sshd on loopback, in a copy of the root that scripts/interop/ssh makes. The tests use it too.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { join } from "node:path";

const MOUNTS = `
  mount --bind "$0" "$0" && mount -t proc proc "$0/proc"
  mount --bind /dev/null "$0/dev/null" && mount --bind /dev/urandom "$0/dev/urandom"`;

/** The words that run a command in a root. `mounts` is more for the shell, to which the root is `$0`. */
export function inRoot(root: string, command: readonly string[], mounts = ""): string[] {
  const script = `${MOUNTS}\n${mounts}\nexec chroot "$0" "$@"`;
  return ["unshare", "--mount", "--propagation=private", "sh", "-ec", script, root, ...command];
}

export class Sshd {
  readonly root: string;
  /** For TRACEPIN_SSH. Every name leads to this server, except `nowhere`. */
  readonly client: string;
  /** For the connections to come. */
  mounts = "";
  readonly #connections = new Set<Socket>();
  readonly #listener = createServer((socket) => this.#serve(socket));

  /** `made` is what the installer has made, and `folder` an empty one. */
  constructor(
    made: string,
    private readonly folder: string,
  ) {
    this.root = join(folder, "root");
    this.client = `${join(made, "ssh")} -F ${join(folder, "config")}`;
    execFileSync("cp", ["-a", join(made, "server"), this.root]);
    chmodSync(this.root, 0o755);
    for (const key of [join(folder, "key"), join(this.root, "etc/host-key")])
      execFileSync(join(made, "ssh-keygen"), ["-q", "-t", "ed25519", "-N", "", "-f", key]);
    copyFileSync(join(folder, "key.pub"), join(this.root, "etc/keys"));
    const settings = [
      "HostKey /etc/host-key",
      "AuthorizedKeysFile /etc/keys",
      "UsePAM no",
      "PasswordAuthentication no",
    ];
    writeFileSync(join(this.root, "etc/sshd_config"), `${settings.join("\n")}\n`);
    writeFileSync(join(folder, "known"), `test ${readFileSync(join(this.root, "etc/host-key.pub"), "utf8")}`);
  }

  async listen(): Promise<this> {
    await once(this.#listener.listen(0, "127.0.0.1"), "listening");
    const { port } = this.#listener.address() as AddressInfo;
    const settings = [
      ...["Host nowhere", "ProxyCommand false", "Host *", `Port ${port}`],
      ...["HostName 127.0.0.1", "User root", "BatchMode yes", "IdentitiesOnly yes", "IdentityAgent none"],
      ...[`IdentityFile ${this.folder}/key`, `UserKnownHostsFile ${this.folder}/known`, "HostKeyAlias test"],
    ];
    writeFileSync(join(this.folder, "config"), `${settings.join("\n")}\n`);
    return this;
  }

  dropConnections(): void {
    for (const socket of this.#connections) socket.destroy();
    this.#connections.clear();
  }

  close(): void {
    this.#listener.close();
    this.dropConnections();
  }

  /** As inetd does, so that the port is the kernel's choice. */
  #serve(socket: Socket): void {
    const [program, ...words] = inRoot(this.root, ["/usr/sbin/sshd", "-i", "-f", "/etc/sshd_config"], this.mounts);
    const sshd = spawn(program!, words, { stdio: ["pipe", "pipe", "ignore"] });
    this.#connections.add(socket.setNoDelay());
    socket.pipe(sshd.stdin.on("error", () => undefined));
    sshd.stdout.pipe(socket.on("error", () => undefined));
    socket.on("close", () => [sshd.stdin, sshd.stdout].forEach((stream) => stream.destroy()));
  }
}
