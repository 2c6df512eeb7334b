// Running clstep's commands.

import { spawn, type StdioOptions } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs/promises";
import * as os from "node:os";
import * as path from "node:path";

import * as vscode from "vscode";

import { findClstep } from "./executable";
import type { ReportLine } from "./shared/protocol";

/** The exit status of a command that could not do its job. */
const FAILURE = 2;

/** How much is kept of a command's messages. */
const MAX_STDERR = 64 * 1024;

export interface Invocation {
  /** The file whose settings say which clstep to run. */
  resource: vscode.Uri;
  cwd: string;
  args: string[];
  signal?: AbortSignal;
}

export interface Outcome {
  /** Why the command could not do its job, if so. */
  failure?: string;
  lines: ReportLine[];
}

/** Runs a command, and gives the reason if it fails. */
export async function run(invocation: Invocation): Promise<string | undefined> {
  const { resource, cwd, args, signal } = invocation;
  const program = await findClstep(resource);
  // A kernel may print without end, so stdout is not collected.
  const stdio: StdioOptions = ["ignore", "ignore", "pipe"];
  const child = spawn(program, args, { cwd, signal, stdio, windowsHide: true });
  let stderr = "";
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-MAX_STDERR);
  });
  const [status, killer] = (await once(child, "close")) as [number | null, string | null];
  if (status !== null && status < FAILURE) return undefined;
  return (
    stderr.trim().replace(/^error: /, "") ||
    `clstep ended with ${killer ?? `status ${status ?? ""}`}`
  );
}

/** Runs a command with `--report`. */
export async function report(invocation: Invocation): Promise<Outcome> {
  const folder = await fs.mkdtemp(path.join(os.tmpdir(), "clstep-"));
  try {
    const file = path.join(folder, "report.jsonl");
    await fs.writeFile(file, "");
    const failure = await run({ ...invocation, args: [...invocation.args, "--report", file] });
    const lines = (await fs.readFile(file, "utf8")).split("\n").filter((line) => line.trim());
    return { failure, lines: lines.map((line) => JSON.parse(line) as ReportLine) };
  } finally {
    await fs.rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
