// A picture that can be zoomed and dragged. Detail is fetched for the visible part alone.

import type { Region } from "../../src/shared/protocol";
import { button, el } from "../dom";
import { Latest } from "../latest";
import type { Point } from "../menu";
import { fillLegend } from "./legend";
import { clamp, clip, covers, wholeOf, type Drawing, type Source } from "./source";
import { spotsOf, type Spot } from "./spots";
import type { View, ViewEvents } from "./view";

/** All in pixels: a cell at the most, the margin, and a move that makes a press a drag. */
const [MAX_SCALE, MARGIN, DRAG] = [64, 8, 4];
/** The least side of a NaN or an infinity, in pixels. */
const SPOT = 6;
const SETTLE_MS = 120;

export class PictureView implements View {
  private readonly canvas = el("canvas");
  private readonly legend = el("div", { className: "legend" });
  private readonly zoomButtons = el(
    "div",
    { className: "switch" },
    Object.assign(
      button("−", () => this.zoom(0.5)),
      { ariaLabel: "Zoom out" },
    ),
    button("Fit", () => this.fit()),
    Object.assign(
      button("+", () => this.zoom(2)),
      { ariaLabel: "Zoom in" },
    ),
  );
  readonly element = el(
    "div",
    { className: "picture", role: "application", ariaLabel: "Picture", tabIndex: 0 },
    this.canvas,
    el("div", { className: "bar" }, this.legend, this.zoomButtons),
  );
  width = 1;

  private readonly loader: Latest;
  private source?: Source;
  private isLive = false;
  private overview?: Drawing & { source: Source; spots: Spot[] };
  private detail?: Drawing;
  /** The cell at the top left corner, and the pixels to a cell. */
  private camera = { x: 0, y: 0, scale: 1 };
  private isFitted = true;
  private selected = 0;
  private press?: Point & { isDrag: boolean };
  private timer?: number;

  constructor(private readonly events: ViewEvents) {
    this.loader = new Latest(events.onError);
    const { canvas } = this;
    canvas.onpointerdown = ({ offsetX: x, offsetY: y, pointerId, button }) => {
      if (button !== 0) return;
      this.press = { x, y, isDrag: false };
      canvas.setPointerCapture(pointerId);
    };
    canvas.onpointermove = (event) => this.onPointerMove(event);
    canvas.onpointerup = (event) => {
      const index = this.press?.isDrag === false ? this.indexAt(event) : undefined;
      this.press = undefined;
      if (index !== undefined) events.onClick(index, { x: event.clientX, y: event.clientY });
    };
    canvas.onpointerleave = () => events.onHover(undefined);
    const onWheel = (event: WheelEvent) => {
      event.preventDefault();
      this.zoom(2 ** clamp(-event.deltaY / 200, -1, 1), { x: event.offsetX, y: event.offsetY });
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
    this.element.onkeydown = ({ key, ctrlKey, metaKey }) => {
      const factor = { "+": 2, "=": 2, "-": 0.5 }[key];
      if (ctrlKey || metaKey) return;
      if (factor) this.zoom(factor);
      else if (key === "0") this.fit();
    };
    new ResizeObserver(() => this.update()).observe(canvas);
  }

  get pageRows(): number {
    return Math.ceil(this.visible.rows / 2);
  }

  show(source: Source | undefined): void {
    this.isLive = source !== undefined;
    if (!source) return;
    const width = source.width ?? 2 ** Math.ceil(Math.log2(source.length) / 2);
    if (source.key !== this.source?.key) this.overview = this.detail = undefined;
    this.isFitted ||= width !== this.width || source.length !== this.source?.length;
    [this.source, this.width] = [source, width];
    this.update();
  }

  select(index: number, reveal: boolean): void {
    this.selected = index;
    const [x, y] = [index % this.width, Math.floor(index / this.width)];
    const { visible, camera } = this;
    if (reveal && !covers(visible, { x, y, columns: 1, rows: 1 })) {
      camera.x = x + 0.5 - visible.columns / 2;
      camera.y = y + 0.5 - visible.rows / 2;
    }
    this.update();
  }

  pointOf(index: number): Point {
    const { left, top } = this.canvas.getBoundingClientRect();
    const { x, y } = this.toCanvas((index % this.width) + 1, Math.floor(index / this.width) + 1);
    return { x: left + x, y: top + y };
  }

  private get visible(): Region {
    const { x, y, scale } = this.camera;
    const { clientWidth, clientHeight } = this.canvas;
    return { x, y, columns: clientWidth / scale, rows: clientHeight / scale };
  }

  private toCanvas(x: number, y: number): Point {
    const { camera } = this;
    return { x: (x - camera.x) * camera.scale, y: (y - camera.y) * camera.scale };
  }

  private indexAt({ offsetX, offsetY }: MouseEvent): number | undefined {
    const x = Math.floor(this.camera.x + offsetX / this.camera.scale);
    const index = Math.floor(this.camera.y + offsetY / this.camera.scale) * this.width + x;
    const isInside = x >= 0 && x < this.width && index >= 0 && index < (this.source?.length ?? 0);
    return isInside ? index : undefined;
  }

  private onPointerMove(event: PointerEvent): void {
    const { press, camera } = this;
    if (!press) return this.events.onHover(this.indexAt(event));
    const [right, down] = [event.offsetX - press.x, event.offsetY - press.y];
    if (!press.isDrag && Math.hypot(right, down) < DRAG) return;
    this.press = { x: event.offsetX, y: event.offsetY, isDrag: true };
    camera.x -= right / camera.scale;
    camera.y -= down / camera.scale;
    this.update();
  }

  private fit(): void {
    this.isFitted = true;
    this.update();
  }

  /** Keeps a point of the canvas still, by default the selected cell. */
  private zoom(factor: number, about?: Point): void {
    const { selected, width, camera } = this;
    const { x, y } =
      about ?? this.toCanvas((selected % width) + 0.5, Math.floor(selected / width) + 0.5);
    const scale = Math.min(camera.scale * factor, MAX_SCALE);
    const shift = 1 / camera.scale - 1 / scale;
    this.camera = { x: camera.x + x * shift, y: camera.y + y * shift, scale };
    this.isFitted = false;
    this.update();
  }

  private update(): void {
    const { source, canvas, camera } = this;
    if (!source || !canvas.clientWidth) return;
    const whole = wholeOf(source, this.width);
    const room = (pixels: number, cells: number) => Math.max(pixels - 2 * MARGIN, 1) / cells;
    const across = room(canvas.clientWidth, whole.columns);
    const fitting = Math.min(across, room(canvas.clientHeight, whole.rows), MAX_SCALE);
    this.isFitted ||= camera.scale <= fitting;
    if (this.isFitted) camera.scale = fitting;
    const margin = MARGIN / camera.scale;
    const confine = (start: number, visible: number, all: number) =>
      visible >= all + margin ? (all - visible) / 2 : clamp(start, -margin, all + margin - visible);
    camera.x = confine(camera.x, this.visible.columns, whole.columns);
    camera.y = confine(camera.y, this.visible.rows, whole.rows);
    this.paint();
    clearTimeout(this.timer);
    const load = () => this.loader.run(() => this.load(source, whole));
    this.timer = setTimeout(load, this.overview?.source === source ? SETTLE_MS : 0);
  }

  private async load(source: Source, whole: Region): Promise<void> {
    const isWanted = () => this.isLive && source === this.source;
    if (!isWanted()) return;
    if (this.overview?.source !== source) {
      const drawing = await source.draw(whole, whole.columns);
      if (!isWanted()) return;
      [this.overview, this.detail] = [{ ...drawing, source, spots: spotsOf(drawing) }, undefined];
      this.paint();
    }
    const region = clip(this.visible, whole);
    const isSharp = (it?: Drawing) => it?.step === 1 && covers(it.region, region);
    if (this.isFitted || isSharp(this.overview)) {
      this.detail = undefined;
    } else if (!isSharp(this.detail)) {
      const detail = await source.draw(region, whole.columns);
      if (isWanted()) this.detail = detail;
    }
    this.paint();
  }

  private paint(): void {
    const { canvas, camera, selected, width } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    if (!context) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    for (const { image, region, step } of [this.overview, this.detail].filter((it) => !!it)) {
      const { x, y } = this.toCanvas(region.x, region.y);
      const { columns, rows } = region;
      context.imageSmoothingEnabled = step * camera.scale * devicePixelRatio < 1;
      const [across, down] = [columns * camera.scale, Math.max(rows * camera.scale, 1)];
      context.drawImage(image, 0, 0, columns / step, rows / step, x, y, across, down);
    }
    for (const spot of camera.scale < SPOT ? (this.overview?.spots ?? []) : []) {
      const { x, y } = this.toCanvas(spot.x, spot.y);
      context.fillStyle = spot.colour;
      context.fillRect(x - SPOT / 2, y - SPOT / 2, SPOT, SPOT);
    }
    // Black and white together show on any colour.
    const side = Math.max(camera.scale, SPOT + 2);
    const { x, y } = this.toCanvas((selected % width) + 0.5, Math.floor(selected / width) + 0.5);
    for (const [colour, thickness] of Object.entries({ black: 4, white: 2 })) {
      Object.assign(context, { strokeStyle: colour, lineWidth: thickness });
      context.strokeRect(x - side / 2 - 1, y - side / 2 - 1, side + 2, side + 2);
    }
    const top = this.detail ?? this.overview;
    if (top) fillLegend(this.legend, top);
    this.element.ariaBusy = String(this.overview?.source !== this.source);
  }
}
