import { SocketAddress } from "node:net";

const IPV4_SIZE = 4;

/** As `inet_ntop` spells it. There are 4 bytes or 16, in network order. */
export function ipText(bytes: Buffer): string {
  if (bytes.length === IPV4_SIZE) return bytes.join(".");
  return new SocketAddress({ address: bytes.toString("hex").match(/..../g)!.join(":"), family: "ipv6" }).address;
}
