// Ids and sizes in up to three dimensions.

export type Id = [x: number, y: number, z: number];

/** A box of work-items. */
export interface Box {
  origin: Id;
  size: Id;
}

export function perAxis(value: (axis: 0 | 1 | 2) => number): Id {
  return [value(0), value(1), value(2)];
}

export function volume([x, y, z]: Id): number {
  return x * y * z;
}

export function contains({ origin, size }: Box, id: Id): boolean {
  return ([0, 1, 2] as const).every((a) => id[a] >= origin[a] && id[a] < origin[a] + size[a]);
}

/** Counts through a box with x fastest. */
export function indexOf({ origin, size }: Box, id: Id): number {
  const [x, y, z] = perAxis((axis) => id[axis] - origin[axis]);
  return x + size[0] * (y + size[1] * z);
}

export function idAt({ origin, size }: Box, index: number): Id {
  const row = Math.floor(index / size[0]);
  const inside = [index % size[0], row % size[1], Math.floor(row / size[1])] as const;
  return perAxis((axis) => origin[axis] + inside[axis]);
}

export function formatId(id: Id, dimensions = 3): string {
  return `[${id.slice(0, dimensions).join(",")}]`;
}

export function formatSize(size: Id, dimensions = 3): string {
  return size.slice(0, dimensions).join(" × ");
}

/** Reads `5`, `5,2`, `5 2` or `[5, 2, 0]`. Dimensions that are left out are those of `origin`. */
export function parseId(text: string, origin: Id = [0, 0, 0]): Id | undefined {
  const words = text.match(/[^\s,[\]()]+/g) ?? [];
  if (words.length < 1 || words.length > 3 || !words.every((word) => /^\d+$/.test(word))) {
    return undefined;
  }
  return perAxis((axis) => Number(words[axis] ?? origin[axis]));
}
