// A table and a picture of one source, with one selection between them.

import { el, Switch } from "../dom";
import { Latest } from "../latest";
import type { Point } from "../menu";
import { PictureView } from "./picture";
import { clamp, type Cell, type Source } from "./source";
import { Table } from "./table";
import type { View } from "./view";

export interface ViewerEvents {
  /** A click on a cell, or Enter. */
  onChoose: (index: number, cell: Cell, at: Point) => void;
  onError: (error: unknown) => void;
  onMode?: () => void;
}

export class Viewer {
  readonly mode = new Switch({ table: "Table", picture: "Picture" }, "table", () => {
    this.show(this.source);
    this.select(this.selected);
    this.events.onMode?.();
  });
  readonly element = el("main");
  private readonly status = el("footer", { role: "status" });
  private readonly views: Record<"table" | "picture", View>;
  private readonly describer: Latest;
  private source?: Source;
  private described = 0;
  selected = 0;

  constructor(private readonly events: ViewerEvents) {
    const { onError } = events;
    this.describer = new Latest(onError);
    const viewEvents = {
      onError,
      onHover: (index = this.selected) => index !== this.described && this.describe(index),
      onClick: (index: number, at: Point) => {
        this.select(index, false);
        this.choose(index, at);
      },
    };
    this.views = { table: new Table(viewEvents), picture: new PictureView(viewEvents) };
    for (const { element } of Object.values(this.views)) {
      element.addEventListener("keydown", (event) => event.target === element && this.onKey(event));
      element.hidden = true;
      this.element.append(element);
    }
    this.element.append(this.status);
  }

  /** Without a source, the last values stay, dimmed. */
  show(source: Source | undefined): void {
    this.source = source;
    this.element.hidden = false;
    this.element.classList.toggle("stale", !source);
    for (const view of Object.values(this.views)) {
      view.element.hidden = view !== this.view;
      view.show(view === this.view ? source : undefined);
    }
    this.select(this.selected, false);
  }

  /** For when the last values would mislead. */
  hide(): void {
    this.show(undefined);
    this.element.hidden = true;
  }

  select(index: number, reveal = true): void {
    if (!this.source) return;
    this.selected = clamp(index, 0, this.source.length - 1);
    this.view.select(this.selected, reveal);
    this.describe(this.selected);
  }

  focus(): void {
    this.view.element.focus();
  }

  private get view(): View {
    return this.views[this.mode.value];
  }

  private async cellAt(source: Source, index: number): Promise<Cell | undefined> {
    const { width } = this.view;
    const region = { x: index % width, y: Math.floor(index / width), columns: 1, rows: 1 };
    return (await source.cells(region, width))(index);
  }

  private describe(index: number): void {
    this.described = index;
    this.describer.run(async () => {
      const { source } = this;
      const cell = source && (await this.cellAt(source, index));
      if (cell && source === this.source) {
        this.status.textContent = source.describe(index, cell);
      }
    });
  }

  private choose(index: number, at: Point): void {
    if (!this.source) return;
    this.cellAt(this.source, index).then(
      (cell) => cell && this.events.onChoose(index, cell, at),
      this.events.onError,
    );
  }

  private onKey(event: KeyboardEvent): void {
    const { selected } = this;
    const { width, pageRows } = this.view;
    const last = (this.source?.length ?? 1) - 1;
    const [column, row] = [selected % width, Math.floor(selected / width)];
    const down = (rows: number) => column + width * clamp(row + rows, 0, Math.floor(last / width));
    const isFar = event.ctrlKey || event.metaKey;
    const target = {
      ArrowLeft: selected - 1,
      ArrowRight: selected + 1,
      ArrowUp: down(-1),
      ArrowDown: down(1),
      PageUp: down(-pageRows),
      PageDown: down(pageRows),
      Home: isFar ? 0 : row * width,
      End: isFar ? last : (row + 1) * width - 1,
    }[event.key];
    // Other combinations are the editor's, such as Ctrl+Page Down for the next tab.
    if (event.altKey || (isFar && !["Home", "End"].includes(event.key))) return;
    if (target !== undefined) this.select(target);
    else if (["Enter", " "].includes(event.key)) this.choose(selected, this.view.pointOf(selected));
    else return;
    event.preventDefault();
  }
}
