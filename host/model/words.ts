// Counts, lists and sizes, as people read them. The page shares this.

/** `1 site`, `2 sites`. */
export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function listed(items: readonly (string | number)[], most = 12): string {
  return items.length > most ? `${items.slice(0, most).join(", ")} and ${items.length - most} more` : items.join(", ");
}

const KB = 1024;
const UNITS = ["B", "KB", "MB", "GB", "TB", "PB"];
const EASILY_READ = 10 * KB;

export function sizeText(bytes: number, decimals = 1): string {
  const power = Math.max(
    0,
    UNITS.findLastIndex((_, index) => bytes >= KB ** index),
  );
  return `${Number((bytes / KB ** power).toFixed(decimals))} ${UNITS[power]}`;
}

/** What follows a number that is given with every digit, so that it can be compared with a `sizeof`. */
export const roundSizeAfter = (bytes: number): string => (bytes < EASILY_READ ? "" : ` (${sizeText(bytes)})`);
