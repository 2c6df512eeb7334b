import type { Drawing } from "./source";

/** More than this many show by themselves. */
const MAX_SPOTS = 1000;

export interface Spot {
  /** The middle of a pixel, in cells. */
  x: number;
  y: number;
  colour: string;
}

/** The pixels of a drawing's few NaNs and infinities, which a small picture would hide. */
export function spotsOf({ image, region, step, marks, ...colours }: Drawing): Spot[] {
  const wanted = [
    ...(marks.includes("infinity") ? [colours.infinityColor] : []),
    ...(marks.includes("nan") ? [colours.nanColor] : []),
  ];
  if (wanted.length === 0) return [];
  const { width, height } = image;
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!context) return [];
  const read = (columns: number, rows: number) =>
    new Uint32Array(context.getImageData(0, 0, columns, rows).data.buffer);
  context.drawImage(image, 0, 0);
  const pixels = read(width, height);
  return wanted.flatMap((colour) => {
    context.fillStyle = colour;
    context.fillRect(0, 0, 1, 1);
    const [value = 0] = read(1, 1);
    const spots: Spot[] = [];
    for (let at = pixels.indexOf(value); at >= 0; at = pixels.indexOf(value, at + 1)) {
      const x = region.x + ((at % width) + 0.5) * step;
      const y = region.y + (Math.floor(at / width) + 0.5) * step;
      if (spots.push({ x, y, colour }) > MAX_SPOTS) return [];
    }
    return spots;
  });
}
