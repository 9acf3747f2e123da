/** glibc's is `ld-linux-x86-64.so.2`, or `ld-2.31.so` before 2.34. musl's is `ld-musl-x86_64.so.1`. */
export function isDynamicLoader(fileName: string): boolean {
  return /^ld-(linux|musl|\d).*\.so/.test(fileName);
}
