// Phrases that the extension and its pages share.

import type { Buffer, Mark } from "./protocol";

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

export function bufferType({ kind, type, length, shape }: Buffer): string {
  if (kind === "image") {
    return `${shape.slice(0, shape[2] > 1 ? 3 : 2).join(" × ")} ${type}`;
  }
  return `${type}[${length}]`;
}

export function bufferRange({ min, max }: Buffer): string[] {
  if (min == null || max == null) return [];
  return [min === max ? `all ${min}` : `${min} to ${max}`];
}

/** What may be wrong with a buffer's contents, and how often. */
export function bufferMarks({ nans, infinities, unwritten }: Buffer): [Mark, string][] {
  const all: [Mark, number, string, string][] = [
    ["nan", nans, "NaN", "NaNs"],
    ["infinity", infinities, "infinity", "infinities"],
    ["unwritten", unwritten, "unwritten", "unwritten"],
  ];
  return all.filter(([, number]) => number > 0).map(([mark, ...rest]) => [mark, count(...rest)]);
}

/** A buffer in one line, with the most notable first. */
export function bufferSummary(buffer: Buffer): string {
  const marks = bufferMarks(buffer).map(([, phrase]) => phrase);
  return [bufferType(buffer), ...marks, ...bufferRange(buffer)].join(" · ");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
