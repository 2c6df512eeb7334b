// What the extension and its pages say to each other.

import type { Memory, Place, Position, Requests } from "./protocol";

export type State =
  { status: "stopped"; position: Position } | { status: "running" | "ended"; position?: undefined };

export interface Question {
  kind: "who" | "why";
  name: string;
  memory: Memory;
}

/** What each page can be told to show. */
export interface Subjects {
  buffer: { name: string; index?: number };
  grid: { expression: string };
  why: Question;
}

/** What a page can have the extension do. */
export interface Actions {
  ask: Question;
  copy: string;
  /** Moves the debugger. */
  goTo: Partial<Place>;
  /** Makes this the title of the page's tab. */
  title: string;
  /** Opens a source without moving the debugger. */
  open: { file: string; line: number };
}

export type ToExtension =
  | { type: "ready" }
  | { type: "request"; id: number; name: keyof Requests; args: object }
  | { [Name in keyof Actions]: { type: Name; value: Actions[Name] } }[keyof Actions];

export type ToPage<Subject> =
  | { type: "state"; state: State }
  | { type: "show"; subject: Subject }
  | { type: "reply"; id: number; body?: unknown; error?: string };
