// The build options of a kernel that has no launch file to hold them.

import * as path from "node:path";

import * as vscode from "vscode";

interface Build {
  options: string;
  /** Where relative paths in the options start. */
  cwd: string;
}

/** They are the setting's, or else those that a debugged program last built the kernel with. */
export class BuildOptions {
  private readonly learnt = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidLearn = this.learnt.event;

  constructor(private readonly memory: vscode.Memento) {}

  /** The folder and the flags with which to run `clstep build` or `clstep init`. */
  of(source: vscode.Uri): { cwd: string; flags: string[] } {
    const { options, cwd } = this.build(source);
    return { cwd, flags: options ? [`--build-options=${options}`] : [] };
  }

  async learn(source: vscode.Uri, build: Build): Promise<void> {
    const known = this.memory.get<Build>(keyOf(source));
    if (known?.options === build.options && known.cwd === build.cwd) return;
    await this.memory.update(keyOf(source), build);
    this.learnt.fire(source);
  }

  async edit(source: vscode.Uri): Promise<void> {
    const options = await vscode.window.showInputBox({
      title: "Build Options",
      prompt: "As for clBuildProgram. They apply to each kernel that has no launch file.",
      placeHolder: "-DN=64 -I include",
      value: this.build(source).options,
    });
    if (options === undefined) return;
    const { Global, WorkspaceFolder } = vscode.ConfigurationTarget;
    const target = vscode.workspace.getWorkspaceFolder(source) ? WorkspaceFolder : Global;
    const settings = vscode.workspace.getConfiguration("clstep", source);
    await settings.update("buildOptions", options || undefined, target);
  }

  private build(source: vscode.Uri): Build {
    const options = vscode.workspace
      .getConfiguration("clstep", source)
      .get<string>("buildOptions", "");
    const remembered = this.memory.get<Build>(keyOf(source));
    return !options && remembered ? remembered : { options, cwd: folderOf(source) };
  }
}

/** A file's workspace folder, or else its own. */
export function folderOf(file: vscode.Uri): string {
  return vscode.workspace.getWorkspaceFolder(file)?.uri.fsPath ?? path.dirname(file.fsPath);
}

function keyOf(source: vscode.Uri): string {
  return `build ${source.toString()}`;
}
