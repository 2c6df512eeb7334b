// What F5 debugs where no configuration says: a launch file, a new one, or a program.

import * as path from "node:path";

import * as vscode from "vscode";

import { folderOf, type BuildOptions } from "../buildOptions";
import { report, run } from "../clstep";
import { isSamePath, launchFilesOf, newLaunchFile, type LaunchFile } from "../launchFiles";
import type { Kernel } from "../shared/protocol";
import { forLaunchFile, forProgram, type Configuration } from "./configurations";

type Target = Promise<Configuration | undefined>;
type Choice = vscode.QuickPickItem & { choose: () => Target | Configuration };

const kernelLanguages = ["opencl", "glsl", "hlsl", "slang", "wgsl"];

export class Targets {
  constructor(
    private readonly buildOptions: BuildOptions,
    private readonly memory: vscode.Memento,
    private readonly onLaunchFileWritten: (source: vscode.Uri) => void,
  ) {}

  /** For the kernel or launch file that the user is looking at. Nothing means that they declined. */
  async ofOpenFile(): Target {
    const { activeTextEditor, visibleTextEditors } = vscode.window;
    const editor = [activeTextEditor, ...visibleTextEditors].find(
      (it) => it && [...kernelLanguages, "clstep-launch"].includes(it.document.languageId),
    );
    if (!editor) throw new Error("Open a kernel, a shader or a launch file to debug it.");
    const { document, selection } = editor;
    if (document.uri.scheme !== "file") throw new Error("Save the kernel to a file to debug it.");
    if (document.isDirty) await document.save();
    return kernelLanguages.includes(document.languageId)
      ? this.ofKernel(document.uri, selection.active.line + 1)
      : forLaunchFile(document.uri.fsPath);
  }

  async askForProgram(near: vscode.Uri | undefined): Target {
    const folders = vscode.workspace.workspaceFolders;
    const cwd = near ? folderOf(near) : folders?.[0]?.uri.fsPath;
    if (cwd === undefined) throw new Error("Open a folder or a file of the program first.");
    const commandLine = await vscode.window.showInputBox({
      title: "Debug a Program's Kernels",
      prompt: `The command that runs your program, in ${cwd}.`,
      placeHolder: "python3 app.py",
      value: this.lastCommand(cwd),
      ignoreFocusOut: true,
    });
    if (!commandLine?.trim()) return undefined;
    await this.memory.update(`command ${cwd}`, commandLine);
    return forProgram(commandLine, cwd);
  }

  private lastCommand(cwd: string): string | undefined {
    return this.memory.get(`command ${cwd}`);
  }

  private async ofKernel(source: vscode.Uri, line: number): Target {
    const launches = await launchFilesOf(source.fsPath);
    const kernels = await this.kernelsOf(source, launches[0]);
    const atCursor = kernels?.findLast(
      (it) => it.line <= line && isSamePath(it.file, source.fsPath),
    );
    const runs = (kernel: Kernel) => (launch: LaunchFile) =>
      launch.kernel === undefined || launch.kernel === kernel.kernel;
    const [only, ...others] = atCursor ? launches.filter(runs(atCursor)) : launches;
    if (only && others.length === 0) return forLaunchFile(only.path);

    const withoutLaunch = (kernels ?? [])
      .filter((kernel) => !launches.some(runs(kernel)))
      .sort((a, b) => Number(b === atCursor) - Number(a === atCursor));
    const name = path.basename(source.fsPath);
    const choices = [
      ...launches.map((launch) => ({
        label: `$(debug-alt) ${path.basename(launch.path)}`,
        description: launch.kernel,
        choose: () => forLaunchFile(launch.path),
      })),
      ...this.lastProgram(source),
      ...withoutLaunch.map((kernel) => ({
        label: `$(new-file) Write a launch file for ${kernel.kernel}`,
        detail: kernel.signature,
        choose: () => this.writeLaunchFile(source, kernel.kernel),
      })),
      ...(kernels ? [] : this.curesForErrors(source)),
      {
        label: "$(terminal) Debug a program that runs it…",
        choose: () => this.askForProgram(source),
      },
    ];
    const lack = kernels
      ? "has no launch file to give its sizes and arguments"
      : "does not compile";
    const choice = await vscode.window.showQuickPick<Choice>(choices, {
      title: `Debug ${name}`,
      placeHolder: launches.length > 0 ? "Choose a launch" : `${name} ${lack}`,
    });
    return choice?.choose();
  }

  /** The kernels in a source, or nothing if it does not compile. */
  private async kernelsOf(source: vscode.Uri, launch?: LaunchFile): Promise<Kernel[] | undefined> {
    const { cwd, flags } = this.buildOptions.of(source);
    const args = launch ? ["build", launch.path] : ["build", source.fsPath, ...flags];
    const { failure, lines } = await report({ resource: source, cwd, args });
    return failure === undefined ? lines.filter((line) => line.type === "kernel") : undefined;
  }

  private lastProgram(source: vscode.Uri): Choice[] {
    const cwd = folderOf(source);
    const command = this.lastCommand(cwd);
    if (command === undefined) return [];
    return [{ label: `$(debug-alt) ${command}`, choose: () => forProgram(command, cwd) }];
  }

  private curesForErrors(source: vscode.Uri): Choice[] {
    const cure = (label: string, command: string, ...args: unknown[]) => ({
      label,
      choose: async () => {
        await vscode.commands.executeCommand(command, ...args);
        return undefined;
      },
    });
    return [
      cure("$(error) Show the errors", "workbench.panel.markers.view.focus"),
      cure("$(gear) Set build options…", "clstep.setBuildOptions", source),
    ];
  }

  private async writeLaunchFile(source: vscode.Uri, kernel: string): Target {
    const file = await newLaunchFile(source.fsPath, kernel);
    const { cwd, flags } = this.buildOptions.of(source);
    // Relative paths keep the file valid in another checkout.
    const [from, to] = [path.relative(cwd, source.fsPath), path.relative(cwd, file)];
    const args = ["init", `--kernel=${kernel}`, `--output=${to}`, ...flags, "--", from];
    const failure = await run({ resource: source, cwd, args });
    if (failure !== undefined) throw new Error(failure);
    this.onLaunchFileWritten(source);
    await vscode.window.showTextDocument(vscode.Uri.file(file), {
      viewColumn: vscode.ViewColumn.Beside,
      preserveFocus: true,
    });
    void vscode.window.showInformationMessage(
      `Wrote ${path.basename(file)} with example values. To use your own, edit it and restart.`,
    );
    return { ...forLaunchFile(file), stopOnEntry: vscode.debug.breakpoints.length === 0 };
  }
}
