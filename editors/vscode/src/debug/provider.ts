// Completes configurations, and starts `clstep dap` for them.

import * as path from "node:path";

import * as vscode from "vscode";

import { findClstep } from "../executable";
import { showingErrors } from "../errors";
import { OPEN_KERNEL, type Configuration } from "./configurations";
import type { Targets } from "./targets";

type Folder = vscode.WorkspaceFolder | undefined;

export class Provider
  implements vscode.DebugConfigurationProvider, vscode.DebugAdapterDescriptorFactory
{
  constructor(private readonly targets: Targets) {}

  /** This runs after substitution, so that a `${` in a file's name stays as it is. */
  resolveDebugConfigurationWithSubstitutedVariables(folder: Folder, given: Configuration) {
    return showingErrors(async () => {
      const hasTarget = given.launch !== undefined || given.program !== undefined;
      const target = hasTarget ? given : await this.targets.ofOpenFile();
      if (!target) return undefined;
      const configuration: Configuration = {
        internalConsoleOptions: "openOnSessionStart",
        cwd: folder?.uri.fsPath,
        ...target,
        ...given,
        name: given.name === OPEN_KERNEL.name ? target.name : given.name,
      };
      if (folder && configuration.cwd) {
        configuration.cwd = path.resolve(folder.uri.fsPath, configuration.cwd);
      }
      await findClstep(resourceOf(folder, configuration));
      return configuration;
    });
  }

  /** F5 without a launch.json gives an empty configuration. */
  resolveDebugConfiguration(_: Folder, given: Partial<Configuration>): Configuration {
    return { ...OPEN_KERNEL, ...given };
  }

  async createDebugAdapterDescriptor({ workspaceFolder, configuration }: vscode.DebugSession) {
    const program = await findClstep(resourceOf(workspaceFolder, configuration));
    return new vscode.DebugAdapterExecutable(program, ["dap"]);
  }
}

/** What decides which folder's settings apply. */
function resourceOf(folder: Folder, { cwd }: Configuration): vscode.Uri | undefined {
  const own = cwd === undefined ? undefined : vscode.Uri.file(cwd);
  return own && vscode.workspace.getWorkspaceFolder(own) ? own : folder?.uri;
}
