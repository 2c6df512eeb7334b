// The configurations that the extension makes up.

import * as path from "node:path";

import type { DebugConfiguration } from "vscode";

import type { Subjects } from "../shared/messages";
import { splitCommandLine, startingAt } from "./commandLine";

/** The keys that start with `__` are between the extension's own parts. */
export interface Configuration extends DebugConfiguration {
  launch?: string;
  program?: string;
  args?: string[];
  cwd?: string;
  flags?: string[] | string;
  stopOnEntry?: boolean;
  noDebug?: boolean;
  /** Whether "Debug here" has made it. */
  __isAtProblem?: boolean;
  /** An element to show, once the launch has been run to its end. */
  __showResult?: Subjects["buffer"];
}

export const OPEN_KERNEL: Configuration = {
  type: "clstep",
  request: "launch",
  name: "Debug the open kernel",
};

export function forLaunchFile(launch: string): Configuration {
  const cwd = path.dirname(launch);
  return { ...OPEN_KERNEL, name: `${path.basename(cwd)}/${path.basename(launch)}`, launch, cwd };
}

export function forProgram(commandLine: string, cwd: string): Configuration {
  const [program, ...args] = splitCommandLine(commandLine);
  return { ...OPEN_KERNEL, name: commandLine, program, args, cwd };
}

/** The same session again, but starting at a finding. */
export function atFinding(session: Configuration, start: string[]): Configuration {
  const { flags = [] } = session;
  const words = typeof flags === "string" ? splitCommandLine(flags) : flags;
  // VS Code keeps a session's own state in such keys too.
  const kept = Object.entries(session).filter(([key]) => !key.startsWith("__"));
  return {
    ...(Object.fromEntries(kept) as Configuration),
    flags: startingAt(words, start),
    noDebug: false,
    __isAtProblem: true,
  };
}
