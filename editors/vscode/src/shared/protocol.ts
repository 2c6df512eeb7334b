// The custom requests and events of `clstep dap`, and the lines of clstep's reports.
// docs/dap-requests.md and docs/reports.md describe them.

import type { Box, Id } from "./ids";

export interface Launch {
  number: number;
  kernel: string;
  dimensions: number;
  global: Id;
  local: Id;
  offset: Id;
  source?: string | null;
  options?: string | null;
}

/** Its parts are null while the host program runs between launches. */
export interface Position {
  launch: Launch | null;
  workItem: Id | null;
  group: Id | null;
  localId: Id | null;
  file?: string | null;
  line?: number | null;
}

export interface Place {
  launch: number;
  kernel: string;
  workItem: Id | null;
  file: string;
  line: number;
}

export interface Buffer {
  name: string;
  kind: "buffer" | "image";
  space: string;
  type: string;
  /** What selects each number of an element, such as `.pos.x`. */
  members: string[];
  length: number;
  shape: Id;
  min?: string | null;
  max?: string | null;
  nans: number;
  infinities: number;
  unwritten: number;
}

export interface Elements {
  start: number;
  /** Such as `out[5]` or `tile[1][2]`. */
  names: string[];
  values: string[];
  nans: number[];
  unwritten: number[];
}

/** A rectangle of elements, in a buffer that is laid out in rows. */
export interface Region {
  x: number;
  y: number;
  columns: number;
  rows: number;
}

export interface Picture {
  png: string;
  width: number;
  height: number;
  /** A pixel stands for `step` × `step` elements. */
  step: number;
  /** The one that is drawn. */
  member?: string | null;
  min?: string | null;
  max?: string | null;
  /** The colours from `min` to `max`; none for a picture in its own colours. */
  scale?: string[] | null;
  nanColor: string;
  infinityColor: string;
  unwrittenColor: string;
}

export interface Grid extends Box {
  whole: Box;
  values: (string | null)[];
  note?: string | null;
}

export interface Step {
  expression: string;
  value: string;
  note?: string | null;
  place?: Place | null;
  /** The operands that were not followed. */
  others?: string[];
}

export type Scope = "group" | "launch";

export type Mark = "nan" | "infinity" | "unwritten";

export type Memory = { expression: string } | { buffer: string; index: number };

export type Destination = Partial<Omit<Place, "launch">> & { launch?: number | "last"; end?: true };

/** Each request's arguments and body, by its name after `clstep/`. */
export interface Requests {
  position: [object, Position];
  launches: [object, { launches: { number: number; kernel: string }[]; isProgram: boolean }];
  goTo: [Destination, object];
  grid: [Partial<Box> & { expression: string; condition?: string; scope: Scope }, Grid];
  buffers: [object, { buffers: Buffer[] }];
  elements: [{ buffer: string; start: number; count: number }, Elements];
  find: [{ buffer: string; what: Mark; start: number }, { index: number | null }];
  picture: [{ buffer: string; width: number; region: Region; member?: number }, Picture];
  who: [Memory, { text: string; place?: Place | null }];
  why: [Memory & { follow?: string[] }, { steps: Step[]; gaps: string[] }];
}

export interface Span {
  file: string;
  line: number;
  column: number;
  width: number;
}

export type Related = Span & { message: string };

export interface CompilerMessage extends Span {
  type: "diagnostic";
  severity: "error" | "warning";
  message: string;
  related: Related[];
}

export interface Kernel extends Span {
  type: "kernel";
  kernel: string;
  signature: string;
}

/** A call of the host program has no place unless the program has debug information. */
export type Finding = (Span | Record<keyof Span, null>) & {
  type: "finding";
  kind: string;
  id: string;
  message: string;
  help: string | null;
  work_item: Id | null;
  count: number;
  related: Related[];
};

/** The body of the event `clstep/finding`. Its `flags` make a session start at it. */
export type FindingEvent = Finding & { place?: Place | null; flags: string[] };

export interface Expectation {
  type: "expectation";
  name: string;
  mismatches: number;
  first: { index: number; emulator: number | string; expected: number | string };
}

export type ReportLine = CompilerMessage | Kernel | Finding | Expectation;
