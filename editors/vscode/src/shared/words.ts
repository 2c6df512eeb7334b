// Phrases that the extension and its pages share.

import type { Buffer } from "./protocol";

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

export function bufferType({ kind, type, length, shape }: Buffer): string {
  if (kind === "image" && shape) {
    return `${shape.slice(0, shape[2] > 1 ? 3 : 2).join(" × ")} ${type}`;
  }
  return `${type}[${length}]`;
}

export function bufferRange({ min, max }: Buffer): string[] {
  if (min == null || max == null) return [];
  return [min === max ? `all ${min}` : `${min} to ${max}`];
}

/** What may be wrong with a buffer's contents. */
export function bufferOddities({ nans, infinities, unwritten }: Buffer): string[] {
  return [
    nans > 0 && count(nans, "NaN"),
    infinities > 0 && count(infinities, "infinity", "infinities"),
    unwritten > 0 && count(unwritten, "unwritten", "unwritten"),
  ].filter((phrase) => phrase !== false);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
