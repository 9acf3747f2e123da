import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

/** For a server that cannot say which port it was given. */
export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}
