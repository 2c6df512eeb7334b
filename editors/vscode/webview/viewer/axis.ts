import { clamp } from "./source";

/** Browsers lay out nothing much longer than this many pixels. */
const MAX_EXTENT = 4_000_000;

/** One direction of scrolling. A longer table than a browser allows gets a scaled scroll bar. */
export class Axis {
  /** The pixels before the first that is visible. */
  offset = 0;
  count = 0;
  cell = 1;
  viewport = 0;

  resize(count: number, cell: number, viewport: number): void {
    const first = this.offset / this.cell;
    Object.assign(this, { count, cell, viewport: Math.max(viewport, 0) });
    this.moveTo(first * cell);
  }

  /** The length that the scroll bar is given. */
  get extent(): number {
    return Math.min(this.count * this.cell, MAX_EXTENT);
  }

  get isScaled(): boolean {
    return this.extent === MAX_EXTENT;
  }

  get scrollBar(): number {
    return this.offset / this.scale;
  }

  set scrollBar(position: number) {
    // A browser rounds the position, which must not put the last cells out of reach.
    const isAtEnd = position > this.extent - this.viewport - 1;
    this.moveTo(isAtEnd ? Infinity : position * this.scale);
  }

  /** The first visible cell, and how many there are. */
  get visible(): [first: number, count: number] {
    const first = Math.floor(this.offset / this.cell);
    const end = Math.min(Math.ceil((this.offset + this.viewport) / this.cell), this.count);
    return [first, Math.max(end - first, 0)];
  }

  moveTo(offset: number): void {
    this.offset = clamp(offset, 0, this.count * this.cell - this.viewport);
  }

  /** Scrolls the next cell just into view, and a farther one to the middle. */
  reveal(index: number): void {
    const start = index * this.cell;
    const nearest = Math.min(Math.max(this.offset, start + this.cell - this.viewport), start);
    const isFar = Math.abs(nearest - this.offset) > this.cell;
    this.moveTo(isFar ? (index - Math.floor(this.viewport / this.cell / 2)) * this.cell : nearest);
  }

  private get scale(): number {
    const range = this.count * this.cell - this.viewport;
    return this.isScaled ? range / (MAX_EXTENT - this.viewport) : 1;
  }
}
