// A buffer or an image, for the viewer.

import type { Buffer, Region } from "../src/shared/protocol";
import { bufferMarks } from "../src/shared/words";
import { request } from "./extension";
import { cellOf, type Cell, type Source } from "./viewer/source";

export function bufferSource(buffer: Buffer, width?: number, member?: number): Source {
  const { name, length } = buffer;
  const [least, greatest] = [Number(buffer.min ?? NaN), Number(buffer.max ?? NaN)];
  return {
    key: JSON.stringify([name, buffer.type, length, width]),
    length,
    width,
    describe: (_, cell) => describeElement(cell),
    columnLabel: (x) => (width ? String(x) : `+${x}`),
    rowLabel: (index) => String(width ? Math.floor(index / width) : index),

    async cells(region, rowLength) {
      const runs = runsOf(region, rowLength, length);
      const answers = runs.map((run) => request("elements", { buffer: name, ...run }));
      const cells = new Map<number, Cell>();
      for (const { start, names, values, unwritten } of await Promise.all(answers)) {
        const isUnwritten = new Set(unwritten);
        values.forEach((text, at) => {
          const cell: Cell = isUnwritten.has(start + at)
            ? { text: "?", mark: "unwritten" }
            : cellOf(text, least, greatest);
          cells.set(start + at, { ...cell, name: names[at] });
        });
      }
      return (index) => cells.get(index);
    },

    async draw(region, rowLength) {
      const asked = { buffer: name, width: rowLength, region, member };
      const { png, ...rest } = await request("picture", asked);
      const bytes = Uint8Array.from(atob(png), (character) => character.charCodeAt(0));
      const marks = bufferMarks(buffer).map(([mark]) => mark);
      return { ...rest, region, marks, image: await createImageBitmap(new Blob([bytes])) };
    },
  };
}

export function describeElement({ name = "", text, mark }: Cell): string {
  return mark === "unwritten" ? `${name} has unwritten bytes` : `${name} = ${text}`;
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
