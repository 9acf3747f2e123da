// This runs in agent scripts too, which have no node:net.

const IPV4_SIZE = 4;
/** The addresses that hold an IPv4 one in their last two groups. */
const WITH_IPV4 = /^(::(?:ffff:)?)\w+:\w+$/;

/** As `inet_ntop` spells it. There are 4 bytes or 16, in network order. */
export function ipText(bytes: Buffer): string {
  if (bytes.length === IPV4_SIZE) return bytes.join(".");
  const groups = bytes.toString("hex").match(/..../g)!;
  const whole = groups.map((group) => parseInt(group, 16).toString(16)).join(":");
  const [longest] = (whole.match(/\b0(:0)+\b/g) ?? []).sort((a, b) => b.length - a.length);
  const short = longest ? whole.replace(new RegExp(`:?\\b${longest}\\b:?`), "::") : whole;
  return short.replace(WITH_IPV4, (_, prefix: string) => prefix + ipText(bytes.subarray(-IPV4_SIZE)));
}
