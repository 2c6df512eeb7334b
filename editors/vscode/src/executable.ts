// Finding the clstep program, and helping the user to it where there is none.

import { execFile } from "node:child_process";
import * as fs from "node:fs/promises";
import * as os from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";

import * as vscode from "vscode";

import { candidates } from "./searchPath";

/** Says why there is no clstep to run. */
export class MissingClstep extends Error {}

/** The programs that are known to be recent enough. */
const vetted = new Set<string>();

/** The program to use for a file or a folder. */
export async function findClstep(resource: vscode.Uri | undefined): Promise<string> {
  if (!vscode.workspace.isTrusted) throw new Error("clstep runs only in a trusted workspace.");
  const setting = vscode.workspace.getConfiguration("clstep", resource).get("path", "").trim();
  const folder = resource && vscode.workspace.getWorkspaceFolder(resource)?.uri.fsPath;
  const system = { path, home: os.homedir(), searchPath: process.env.PATH ?? "" };
  for (const candidate of candidates(setting, folder, system)) {
    const file = await fs.stat(candidate).catch(() => undefined);
    if (file?.isFile()) {
      await vet(candidate);
      return candidate;
    }
  }
  throw new MissingClstep(
    setting
      ? `The setting clstep.path names "${setting}", but there is no such program.`
      : "The clstep program was not found. It is needed to check and debug OpenCL kernels.",
  );
}

async function vet(program: string): Promise<void> {
  if (vetted.has(program)) return;
  try {
    await promisify(execFile)(program, ["dap", "--help"], { windowsHide: true });
  } catch {
    throw new MissingClstep(`"${program}" cannot run "clstep dap". Install a newer clstep.`);
  }
  vetted.add(program);
}

export async function offerInstallation(reason: MissingClstep): Promise<void> {
  const [install, locate] = ["How to Install", "Locate clstep…"];
  const choice = await vscode.window.showErrorMessage(reason.message, install, locate);
  if (choice === install) {
    await vscode.commands.executeCommand("clstep.showInstallation");
  } else if (choice === locate) {
    const chosen = await vscode.window.showOpenDialog({ title: "Locate the clstep program" });
    if (!chosen?.[0]) return;
    const settings = vscode.workspace.getConfiguration("clstep");
    const isOfWorkspace = settings.inspect("path")?.workspaceValue !== undefined;
    await settings.update("path", chosen[0].fsPath, !isOfWorkspace);
  }
}
