// Node's buffer module, for the bundled readers. See build.js.

import { Buffer } from "buffer";

export { Buffer };

export const isUtf8 = (bytes: Uint8Array): boolean => Buffer.from(Buffer.from(bytes).toString()).equals(bytes);
