// The C library's string functions are written in assembly, so no debug information names their parameters.

import { once } from "../../model/memo.js";
import { readSignatures, type Signature } from "./kernel/parameters.js";

const PROTOTYPES = `
  strlen(s:text):size strnlen(s:text maxlen:size):size strcmp(s1:text s2:text):int strncmp(s1:text s2:text n:size):int
  strcasecmp(s1:text s2:text):int strncasecmp(s1:text s2:text n:size):int strchr(s:text c)* strchrnul(s:text c)* strrchr(s:text c)*
  index(s:text c)* rindex(s:text c)* strstr(haystack:text needle:text)* strspn(s:text accept:text):size strcspn(s:text reject:text):size
  strpbrk(s:text accept:text)* strcpy(*dest src:text)* stpcpy(*dest src:text)* strncpy(*dest src:text n:size)*
  stpncpy(*dest src:text n:size)* strcat(dest:text src:text)* strncat(dest:text src:text n:size)* memcpy(*dest *src n:size)*
  mempcpy(*dest *src n:size)* memmove(*dest *src n:size)* memset(*s c n:size)* memcmp(*s1 *s2 n:size):int bcmp(*s1 *s2 n:size):int
  memchr(*s c n:size)* memrchr(*s c n:size)* rawmemchr(*s c)*
`;

const byName = once(() => new Map(Array.from(readSignatures(PROTOTYPES).values(), (it) => [it.name, it])));

export function prototypeOf(name: string): Signature | undefined {
  return byName().get(name);
}
