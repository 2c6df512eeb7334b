// A buffer or an image, for the viewer.

import type { Buffer, Region } from "../src/shared/protocol";
import { request } from "./extension";
import { cellOf, type Cell, type Source } from "./viewer/source";

export function bufferSource(buffer: Buffer, width: number | undefined): Source {
  const { name, length } = buffer;
  const [least, greatest] = [Number(buffer.min ?? NaN), Number(buffer.max ?? NaN)];
  const counts = { nan: buffer.nans, infinity: buffer.infinities, unwritten: buffer.unwritten };
  return {
    key: JSON.stringify([name, buffer.type, length, width]),
    length,
    width,
    name(index) {
      const place = width && width < length ? placeOf(index, width) : "";
      return `${name}[${index}]${place}`;
    },
    columnLabel: (x) => (width ? String(x) : `+${x}`),
    rowLabel: (index) => String(width ? Math.floor(index / width) : index),

    async cells(region, rowLength) {
      const runs = runsOf(region, rowLength, length);
      const answers = runs.map((run) => request("elements", { buffer: name, ...run }));
      const cells = new Map<number, Cell>();
      for (const { start, values, unwritten } of await Promise.all(answers)) {
        values.forEach((text, at) => cells.set(start + at, cellOf(text, least, greatest)));
        for (const index of unwritten) cells.set(index, { text: "?", mark: "unwritten" });
      }
      return (index) => cells.get(index);
    },

    async draw(region, rowLength) {
      const { png, ...rest } = await request("picture", { buffer: name, width: rowLength, region });
      const bytes = Uint8Array.from(atob(png), (character) => character.charCodeAt(0));
      const marks = (["nan", "infinity", "unwritten"] as const).filter((it) => counts[it] > 0);
      return { ...rest, region, marks, image: await createImageBitmap(new Blob([bytes])) };
    },
  };
}

function placeOf(index: number, width: number): string {
  return ` (x ${index % width}, y ${Math.floor(index / width)})`;
}

/** The stretches of consecutive elements that make up a region. */
function runsOf({ x, y, columns, rows }: Region, width: number, length: number) {
  // Each request has its cost, so short rows are fetched whole, and together.
  const runs =
    width <= 4 * columns
      ? [{ start: y * width, count: rows * width }]
      : Array.from({ length: rows }, (_, row) => ({
          start: (y + row) * width + x,
          count: columns,
        }));
  return runs
    .map(({ start, count }) => ({ start, count: Math.min(count, length - start) }))
    .filter(({ count }) => count > 0);
}
