import { el, fill } from "../dom";
import type { Drawing } from "./source";

/** Says what the colours of a drawing mean. */
export function fillLegend(legend: HTMLElement, drawing: Drawing): void {
  const { scale, min, max, marks, step } = drawing;
  const swatch = (background: string, className = "swatch") => {
    const element = el("span", { className });
    element.style.background = background;
    return element;
  };
  const keys = [
    ["nan", "NaN", drawing.nanColor],
    ["infinity", "infinity", drawing.infinityColor],
    ["unwritten", "unwritten", drawing.unwrittenColor],
    ["absent", "no value", drawing.unwrittenColor],
  ] as const;
  const range =
    scale && min != null && max != null
      ? [min, swatch(`linear-gradient(to right, ${scale.join()})`, "swatch scale"), max]
      : [];
  fill(
    legend,
    range.length > 0 && el("span", {}, ...range),
    ...keys.map(([mark, name, it]) => marks.includes(mark) && el("span", {}, swatch(it), name)),
    step > 1 && el("span", {}, `${step} × ${step} to a pixel: zoom in for more`),
  );
}
