// An expression across work-items, for the viewer. The planes of a solid lie one below another.

import { contains, formatId, idAt, indexOf, perAxis, volume } from "../src/shared/ids";
import type { Box, Id } from "../src/shared/ids";
import type { Grid, Launch, Region } from "../src/shared/protocol";
import { cellOf, numberOf, type Cell, type Drawing, type Source } from "./viewer/source";

/** Each answer replays the launch, so up to this many work-items are asked for at once. */
export const AT_ONCE = 2 ** 16;
/** The side of the largest picture. A larger launch shows the middle of the visible part. */
const MAX_SIDE = 1024;

/** As in the pictures of buffers, which clstep draws. */
const COLOURS = { nan: "#ff0000", infinity: "#ffffff", absent: "#8c8c8c" };
const SCALE = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];

interface Answer extends Grid {
  least: number;
  greatest: number;
}

export function gridSource(
  first: Grid,
  expression: string,
  launch: Launch,
  workItem: Id | null,
  ask: (box: Box) => Promise<Grid>,
): Source {
  const { whole } = first;
  const { dimensions, local } = launch;
  const hasRows = whole.size[1] * whole.size[2] > 1;
  let answers = [withRange(first)];

  async function answerFor(region: Region, width: number): Promise<Answer> {
    const box = boxOf(region, width, whole);
    const last = idAt(box, volume(box.size) - 1);
    const holdsBox = (it: Box) => contains(it, box.origin) && contains(it, last);
    let answer = answers.find(holdsBox);
    if (!answer) {
      const middle = perAxis((axis) => Math.floor((box.origin[axis] + last[axis]) / 2));
      const ample = boxAround(middle, whole);
      answer = withRange(await ask(holdsBox(ample) ? ample : box));
      answers = [answer, ...answers.slice(0, 2)];
    }
    return answer;
  }

  const cellsOf = (answer: Answer) => (index: number) => {
    const id = idAt(whole, index);
    if (!contains(answer, id)) return undefined;
    const text = answer.values[indexOf(answer, id)];
    const absent: Cell = { text: "·", mark: "absent" };
    return text == null ? absent : cellOf(text, answer.least, answer.greatest);
  };

  return {
    key: JSON.stringify([expression, whole]),
    length: volume(whole.size),
    width: hasRows ? whole.size[0] : undefined,
    block: hasRows ? { columns: local[0], rows: local[1] } : undefined,
    present: workItem && contains(whole, workItem) ? indexOf(whole, workItem) : undefined,
    describe(index, { text, mark }) {
      const value = mark === "absent" ? "no value here" : `${expression} = ${text}`;
      return `Work-item ${formatId(idAt(whole, index), dimensions)}: ${value}`;
    },
    columnLabel: (x) => (hasRows ? String(whole.origin[0] + x) : `+${x}`),
    rowLabel(index) {
      const [x, y, z] = idAt(whole, index);
      return hasRows ? (dimensions > 2 ? `${y},${z}` : String(y)) : String(x);
    },
    cells: async (region, width) => cellsOf(await answerFor(region, width)),
    async draw(wanted, width) {
      const region = middleOf(wanted, hasRows ? MAX_SIDE : width);
      const answer = await answerFor(region, width);
      return paint(region, width, answer, cellsOf(answer));
    },
  };
}

/** The least box that holds a region's work-items. */
export function boxOf({ x, y, columns, rows }: Region, width: number, whole: Box): Box {
  const end = Math.min((y + rows - 1) * width + x + columns, volume(whole.size));
  const [from, to] = [idAt(whole, y * width + x), idAt(whole, end - 1)];
  const box = { origin: from, size: perAxis((axis) => to[axis] - from[axis] + 1) };
  if (box.size[2] > 1) [box.origin[1], box.size[1]] = [whole.origin[1], whole.size[1]];
  return box;
}

/** A box with this work-item in it, of the size that is asked for at once. */
export function boxAround(id: Id, whole: Box): Box {
  if (volume(whole.size) <= AT_ONCE) return whole;
  const most: Id = whole.size[1] > 1 ? [128, 128, 1] : [AT_ONCE / 4, 1, 1];
  const size = perAxis((axis) => Math.min(most[axis], whole.size[axis]));
  const origin = perAxis((axis) => {
    const last = whole.origin[axis] + whole.size[axis] - size[axis];
    return Math.max(Math.min(id[axis] - Math.floor(size[axis] / 2), last), whole.origin[axis]);
  });
  return { origin, size };
}

function middleOf(region: Region, mostColumns: number): Region {
  const columns = Math.min(region.columns, mostColumns);
  const rows = Math.min(region.rows, Math.max(Math.floor(MAX_SIDE ** 2 / mostColumns), 1));
  const x = region.x + Math.floor((region.columns - columns) / 2);
  return { x, y: region.y + Math.floor((region.rows - rows) / 2), columns, rows };
}

function withRange(grid: Grid): Answer {
  let [least, greatest] = [Infinity, -Infinity];
  for (const text of grid.values) {
    const value = numberOf(text ?? "");
    if (value < least) least = value;
    if (value > greatest) greatest = value;
  }
  return { ...grid, least, greatest };
}

async function paint(
  region: Region,
  width: number,
  { least, greatest }: Answer,
  cells: (index: number) => Cell | undefined,
): Promise<Drawing> {
  const pixels = new ImageData(region.columns, region.rows);
  const marks = new Set<Cell["mark"]>();
  const stops = SCALE.map(channelsOf);
  for (let at = 0; at < region.columns * region.rows; at++) {
    const row = region.y + Math.floor(at / region.columns);
    const cell = cells(row * width + region.x + (at % region.columns));
    if (!cell) continue;
    const { mark, heat = 0 } = cell;
    marks.add(mark);
    const isMarked = mark !== undefined && mark !== "unwritten";
    pixels.data.set(isMarked ? channelsOf(COLOURS[mark]) : blend(stops, heat), 4 * at);
  }
  if (least > greatest && marks.has(undefined)) {
    throw new Error("A picture needs one number for each work-item, such as v.x or length(v).");
  }
  return {
    image: await createImageBitmap(pixels),
    region,
    step: 1,
    marks: [...marks],
    scale: least <= greatest ? SCALE : null,
    min: String(least),
    max: String(greatest),
    nanColor: COLOURS.nan,
    infinityColor: COLOURS.infinity,
    unwrittenColor: COLOURS.absent,
  };
}

function channelsOf(colour: string): number[] {
  return [...[1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)), 255];
}

function blend(stops: number[][], heat: number): number[] {
  const place = heat * (stops.length - 1);
  const [below = [], above = below] = stops.slice(Math.floor(place));
  return below.map((channel, at) => channel + ((above[at] ?? 0) - channel) * (place % 1));
}
