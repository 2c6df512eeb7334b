import type { Point } from "../menu";
import type { Source } from "./source";

/** A table or a picture. */
export interface View {
  readonly element: HTMLElement;
  /** The length of a row. */
  readonly width: number;
  /** The rows that Page Down moves by. */
  readonly pageRows: number;
  /** Without a source it keeps what it has, and asks for no more. */
  show(source: Source | undefined): void;
  select(index: number, reveal: boolean): void;
  /** Where in the window a menu for this cell belongs. */
  pointOf(index: number): Point;
}

export interface ViewEvents {
  onClick: (index: number, at: Point) => void;
  /** The pointer is over this cell, or none. */
  onHover: (index: number | undefined) => void;
  onError: (error: unknown) => void;
}
