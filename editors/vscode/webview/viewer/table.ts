// A table of any size. Only the visible cells exist, and only those near them are fetched.

import type { Region } from "../../src/shared/protocol";
import { childrenOf, el } from "../dom";
import { Latest } from "../latest";
import type { Point } from "../menu";
import { Axis } from "./axis";
import { clamp, clip, covers, wholeOf, type Cells, type Source } from "./source";
import type { View, ViewEvents } from "./view";

/** A column's least and greatest width, in characters. */
const [MIN_CHARACTERS, MAX_CHARACTERS] = [3, 120];
/** The least margin of cells that are fetched before they are visible, where rows are whole. */
const CELLS_AHEAD = 1000;

export class Table implements View {
  private readonly rows = el("div", { className: "rows" });
  private readonly extent = el("div", {}, this.rows);
  readonly element = el("div", { className: "table", role: "grid", tabIndex: 0 }, this.extent);
  width = 1;

  private readonly across = new Axis();
  private readonly down = new Axis();
  private readonly loader: Latest;
  private source?: Source;
  private isLive = false;
  private loaded?: { source: Source; width: number; region: Region; cells: Cells };
  private characters = MIN_CHARACTERS;
  private labelWidth = 0;
  private selected = 0;
  /** Whether to keep the selected cell in view when columns widen. Scrolling ends that. */
  private followsSelection = false;
  /** Where we last put the scroll bars, to tell our own moves from the user's. */
  private placed = { left: 0, top: 0 };
  private frame?: number;

  constructor(events: ViewEvents) {
    this.loader = new Latest(events.onError);
    const indexAt = ({ target }: Event) => {
      const index = (target as HTMLElement).dataset.index;
      return index ? Number(index) : undefined;
    };
    this.rows.onclick = (event) => {
      const index = indexAt(event);
      if (index !== undefined) events.onClick(index, this.pointOf(index));
    };
    this.rows.onpointermove = (event) => events.onHover(indexAt(event));
    this.rows.onpointerleave = () => events.onHover(undefined);
    this.element.onscroll = () => this.onScroll();
    this.element.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    new ResizeObserver(() => this.layOut()).observe(this.element);
  }

  get pageRows(): number {
    return Math.max(Math.floor(this.down.viewport / this.down.cell), 1);
  }

  show(source: Source | undefined): void {
    this.isLive = source !== undefined;
    if (source && source.key !== this.source?.key) {
      this.loaded = undefined;
      this.characters = MIN_CHARACTERS;
    }
    this.source = source ?? this.source;
    this.layOut();
  }

  select(index: number, reveal: boolean): void {
    this.selected = index;
    this.followsSelection ||= reveal;
    this.layOut();
  }

  pointOf(index: number): Point {
    const { left, top } = this.element.getBoundingClientRect();
    const [x, y] = [index % this.width, Math.floor(index / this.width)];
    return {
      x: left + this.labelWidth + x * this.across.cell - this.across.offset,
      y: top + (y + 2) * this.down.cell - this.down.offset,
    };
  }

  private layOut(): void {
    const { source, element, across, down } = this;
    if (!source || !element.clientWidth) return;
    const font = measureFont(element);
    const widthFor = (characters: number) => Math.ceil((characters + 2) * font.width);
    this.labelWidth = widthFor(source.rowLabel(source.length - 1).length);
    const room = element.clientWidth - this.labelWidth;
    const lastLabel = source.columnLabel((source.width ?? 1) - 1);
    const cell = Math.min(widthFor(Math.max(this.characters, lastLabel.length)), room);

    // Cells without rows of their own wrap at a power of two, which keeps the labels round.
    const fitting = 2 ** Math.floor(Math.log2(Math.max(room / cell, 1)));
    const width = source.width ?? clamp(fitting, 1, source.length);
    const first = down.visible[0] * this.width;
    across.resize(width, Math.max(cell, 1), room);
    down.resize(wholeOf(source, width).rows, font.height, element.clientHeight - font.height);
    if (width !== this.width) down.moveTo(Math.floor(first / width) * down.cell);
    this.width = width;
    if (this.followsSelection) {
      across.reveal(this.selected % width);
      down.reveal(Math.floor(this.selected / width));
    }

    const lengths = { label: this.labelWidth, column: across.cell, row: down.cell };
    for (const [name, it] of Object.entries(lengths)) {
      element.style.setProperty(`--${name}`, `${it}px`);
    }
    size(this.extent, this.labelWidth + across.extent, down.cell + down.extent);
    size(
      this.rows,
      this.labelWidth + Math.min(across.extent, across.viewport),
      down.cell + Math.min(down.extent, down.viewport),
    );
    element.ariaRowCount = String(down.count + 1);
    element.ariaColCount = String(width + 1);
    this.placeScrollBars();
  }

  private placeScrollBars(): void {
    this.element.scrollTo(this.across.scrollBar, this.down.scrollBar);
    this.placed = { left: this.element.scrollLeft, top: this.element.scrollTop };
    this.redrawSoon();
  }

  private onScroll(): void {
    const { scrollLeft: left, scrollTop: top } = this.element;
    if (left === this.placed.left && top === this.placed.top) return;
    if (left !== this.placed.left) this.across.scrollBar = left;
    if (top !== this.placed.top) this.down.scrollBar = top;
    this.placed = { left, top };
    this.followsSelection = false;
    this.redrawSoon();
  }

  /** With a scaled scroll bar, the browser's own step would skip thousands of rows. */
  private onWheel(event: WheelEvent): void {
    if (!this.down.isScaled && !this.across.isScaled) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : this.down.cell;
    const { deltaX, deltaY, shiftKey } = event;
    this.across.moveTo(this.across.offset + (shiftKey ? deltaX + deltaY : deltaX) * unit);
    this.down.moveTo(this.down.offset + (shiftKey ? 0 : deltaY) * unit);
    this.followsSelection = false;
    this.placeScrollBars();
  }

  private redrawSoon(): void {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      if (!this.source || this.element.hidden) return;
      const [[x, columns], [y, rows]] = [this.across.visible, this.down.visible];
      this.redraw(this.source, { x, y, columns, rows });
      this.load(this.source, { x, y, columns, rows });
    });
  }

  private redraw(source: Source, { x, y, columns, rows }: Region): void {
    const shift = x * this.across.cell - this.across.offset;
    this.element.style.setProperty("--shift", `${shift}px`);
    this.element.removeAttribute("aria-activedescendant");
    childrenOf(this.rows, rows + 1).forEach((line, at) => {
      const row = y + at - 1;
      const top = at === 0 ? 0 : (row + 1) * this.down.cell - this.down.offset;
      line.role = "row";
      line.ariaRowIndex = String(at === 0 ? 1 : row + 2);
      line.style.translate = `0 ${top}px`;
      childrenOf(line, columns + 1).forEach((cell, place) => {
        const column = x + place - 1;
        cell.ariaColIndex = String(place === 0 ? 1 : column + 2);
        if (at === 0) label(cell, "columnheader", place === 0 ? "" : source.columnLabel(column));
        else if (place === 0) label(cell, "rowheader", source.rowLabel(row * this.width));
        else this.drawCell(cell, source, column, row);
      });
    });
  }

  private drawCell(element: HTMLElement, source: Source, x: number, y: number): void {
    const index = y * this.width + x;
    const exists = index < source.length;
    const cell = exists ? this.loaded?.cells(index) : undefined;
    const { block } = source;
    const classes = [
      cell?.mark,
      cell?.text.startsWith("{") && "composite",
      !exists && "beyond",
      index === source.present && "present",
      block && x > 0 && x % block.columns === 0 && "block-left",
      block && y > 0 && y % block.rows === 0 && "block-top",
    ];
    label(element, "gridcell", cell?.text ?? "");
    element.className = classes.filter(Boolean).join(" ");
    element.style.setProperty("--heat", String(cell?.heat ?? 0));
    element.id = `cell-${index}`;
    element.dataset.index = exists ? String(index) : "";
    element.ariaSelected = String(index === this.selected);
    if (index === this.selected) this.element.setAttribute("aria-activedescendant", element.id);
  }

  /** Fetches two margins each way, once less than one is left. */
  private load(source: Source, visible: Region): void {
    const { width } = this;
    const around = (margins: number) => {
      const { x, y, columns, rows } = visible;
      // Whole rows are consecutive cells, and so cheap to fetch far ahead of a quick scroll.
      const ahead = columns === width ? Math.ceil(CELLS_AHEAD / (columns * rows)) : 1;
      const screens = margins * ahead;
      const [left, top] = [x - screens * columns, y - screens * rows];
      const times = 2 * screens + 1;
      const region = { x: left, y: top, columns: times * columns, rows: times * rows };
      return clip(region, wholeOf(source, width));
    };
    const has = (region: Region) =>
      this.loaded?.source === source &&
      this.loaded.width === width &&
      covers(this.loaded.region, region);
    this.element.ariaBusy = String(!has(visible));
    if (!this.isLive || visible.rows === 0 || has(around(1))) return;
    this.loader.run(async () => {
      if (source !== this.source || !this.isLive || has(around(1))) return;
      const region = around(2);
      const cells = await source.cells(region, width);
      if (source !== this.source) return;
      this.loaded = { source, width, region, cells };
      this.widenFor(region, width, cells);
      this.redrawSoon();
    });
  }

  /** Columns never narrow again, so that the table stays still while it scrolls. */
  private widenFor({ x, y, columns, rows }: Region, width: number, cells: Cells): void {
    const before = this.characters;
    for (let row = y; row < y + rows; row++) {
      for (let column = x; column < x + columns; column++) {
        const length = cells(row * width + column)?.text.length ?? 0;
        this.characters = clamp(length, this.characters, MAX_CHARACTERS);
      }
    }
    if (this.characters !== before) this.layOut();
  }
}

function label(cell: HTMLElement, role: string, text: string): void {
  cell.role = role;
  if (cell.textContent !== text) cell.textContent = text;
}

function size({ style }: HTMLElement, width: number, height: number): void {
  style.width = `${width}px`;
  style.height = `${height}px`;
}

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

/** The width of a digit, and the height of a row. */
function measureFont(element: HTMLElement): { width: number; height: number } {
  const { fontSize, fontFamily } = getComputedStyle(element);
  if (ruler) ruler.font = `${fontSize} ${fontFamily}`;
  return {
    width: ruler?.measureText("0").width ?? 8,
    height: Math.ceil(parseFloat(fontSize) * 1.7),
  };
}
