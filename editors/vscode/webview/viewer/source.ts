// What a viewer shows: numbered cells, which it lays out in rows of some width.

import type { Mark, Picture, Region } from "../../src/shared/protocol";

export interface Cell {
  name?: string;
  text: string;
  mark?: Mark | "absent";
  /** Where it lies between the least value, 0, and the greatest, 1. */
  heat?: number;
}

/** The cells that one request has brought, by their index. */
export type Cells = (index: number) => Cell | undefined;

export interface Drawing extends Omit<Picture, "png" | "width" | "height"> {
  image: ImageBitmap;
  region: Region;
  /** The marks that the legend should explain. */
  marks: Cell["mark"][];
}

/** The values at one stop. */
export interface Source {
  /** Sources with one key differ only in their values. */
  key: string;
  length: number;
  /** The length of a row, where the cells have rows of their own. */
  width?: number;
  /** The size of the blocks, such as work-groups, between which lines are drawn. */
  block?: { columns: number; rows: number };
  /** The cell of the present work-item. */
  present?: number;
  /** A sentence about a cell. */
  describe(index: number, cell: Cell): string;
  columnLabel(x: number): string;
  /** For the row that starts with this cell. */
  rowLabel(index: number): string;
  cells(region: Region, width: number): Promise<Cells>;
  draw(region: Region, width: number): Promise<Drawing>;
}

export function wholeOf({ length }: Source, width: number): Region {
  return { x: 0, y: 0, columns: width, rows: Math.ceil(length / width) };
}

export function covers(outer: Region, inner: Region): boolean {
  return (
    outer.x <= inner.x &&
    outer.y <= inner.y &&
    inner.x + inner.columns <= outer.x + outer.columns &&
    inner.y + inner.rows <= outer.y + outer.rows
  );
}

/** The whole cells of a region that lie within `whole`, which starts at 0, 0. */
export function clip({ x, y, columns, rows }: Region, whole: Region): Region {
  const [left, top] = [Math.max(Math.floor(x), 0), Math.max(Math.floor(y), 0)];
  const right = Math.min(Math.ceil(x + columns), whole.columns);
  const bottom = Math.min(Math.ceil(y + rows), whole.rows);
  return { x: left, y: top, columns: Math.max(right - left, 0), rows: Math.max(bottom - top, 0) };
}

export function clamp(value: number, least: number, greatest: number): number {
  return Math.max(Math.min(value, greatest), least);
}

/** The cell for a value as clstep prints it, in a range of numbers. */
export function cellOf(text: string, least: number, greatest: number): Cell {
  if (/\bnan\b(?! =)/.test(text)) return { text, mark: "nan" };
  if (/\binf\b(?! =)/.test(text)) return { text, mark: "infinity" };
  const heat = (numberOf(text) - least) / (greatest - least);
  return Number.isFinite(heat) ? { text, heat: clamp(heat, 0, 1) } : { text };
}

/** NaN for what is not one finite number. A character is printed as `65 'A'`. */
export function numberOf(text: string): number {
  return { true: 1, false: 0 }[text] ?? parseFloat(text);
}
