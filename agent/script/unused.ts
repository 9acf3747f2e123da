// Stands for the host's native code, which the bundled readers declare and never call. See build.js.

const absent = (): never => {
  throw new Error("only the host has this");
};

export const crc32 = absent;
export const hostLibrary = { func: (): typeof absent => absent };
export const libc = hostLibrary;
export default { struct: (): void => undefined, pointer: (): void => undefined };
