// Decides when kernels are checked: once they are shown, and when they or what they need is saved.

import * as path from "node:path";

import * as vscode from "vscode";

import type { BuildOptions } from "../buildOptions";
import { MissingClstep, offerInstallation } from "../executable";
import { readLaunchFile } from "../launchFiles";
import { messageOf } from "../shared/words";
import { check } from "./check";
import { lineProblem, type Problem } from "./problem";
import type { Problems } from "./problems";

export class Checker {
  /** The last check of each kernel, by the kernel's path, which also owns its problems. */
  private readonly checks = new Map<string, AbortController>();
  private hasOfferedInstallation = false;
  private readonly subscriptions: vscode.Disposable[];

  constructor(
    private readonly problems: Problems,
    private readonly buildOptions: BuildOptions,
  ) {
    const { window, workspace } = vscode;
    this.subscriptions = [
      window.onDidChangeVisibleTextEditors(() => this.checkVisible()),
      workspace.onDidGrantWorkspaceTrust(() => this.checkVisible()),
      workspace.onDidSaveTextDocument((document) => this.onSave(document)),
      workspace.onDidCloseTextDocument(({ uri }) => {
        if (uri.scheme === "file") this.forget(uri.fsPath);
      }),
      workspace.onDidChangeConfiguration((change) => {
        if (!change.affectsConfiguration("clstep")) return;
        this.hasOfferedInstallation = false;
        for (const source of this.checks.keys()) void this.check(source);
      }),
      buildOptions.onDidLearn(({ fsPath }) => this.checks.has(fsPath) && this.check(fsPath)),
    ];
    this.checkVisible();
  }

  async check(source: string): Promise<void> {
    if (!vscode.workspace.isTrusted) return;
    this.checks.get(source)?.abort();
    const controller = new AbortController();
    this.checks.set(source, controller);
    const found: Problem[] = [];
    const show = (problems: Problem[]) => {
      found.push(...problems);
      if (!controller.signal.aborted) this.problems.set(source, [...found]);
    };
    const progress = `$(sync~spin) Checking ${path.basename(source)}`;
    const status = vscode.window.setStatusBarMessage(progress);
    try {
      const steps = check(vscode.Uri.file(source), this.buildOptions, controller.signal);
      for await (const problems of steps) show(problems);
    } catch (error) {
      if (!(error instanceof MissingClstep)) {
        show([lineProblem(source, 0, `The kernel could not be checked: ${messageOf(error)}`)]);
      } else if (!this.hasOfferedInstallation) {
        this.hasOfferedInstallation = true;
        void offerInstallation(error);
      }
    }
    show([]);
    status.dispose();
  }

  dispose(): void {
    for (const controller of this.checks.values()) controller.abort();
    vscode.Disposable.from(...this.subscriptions).dispose();
  }

  private checkVisible(): void {
    for (const { document } of vscode.window.visibleTextEditors) {
      const source = document.uri.fsPath;
      if (isKernel(document) && !this.checks.has(source)) void this.check(source);
    }
  }

  private async onSave(saved: vscode.TextDocument): Promise<void> {
    if (saved.uri.scheme !== "file") return;
    const file = saved.uri.fsPath;
    const sources = new Set<string>();
    for (const owner of this.problems.ownersIn(saved.uri)) {
      if (this.checks.has(owner)) sources.add(owner);
    }
    for (const kernel of vscode.workspace.textDocuments.filter(isKernel)) {
      const mayInclude = () => kernel.getText().includes(path.basename(file));
      if (kernel === saved || mayInclude()) sources.add(kernel.uri.fsPath);
    }
    const launch = /\.toml$/i.test(file) ? await readLaunchFile(file) : undefined;
    if (launch) sources.add(vscode.Uri.file(launch.source).fsPath);
    await Promise.all([...sources].map((source) => this.check(source)));
  }

  private forget(source: string): void {
    this.checks.get(source)?.abort();
    if (this.checks.delete(source)) this.problems.set(source, []);
  }
}

function isKernel({ languageId, uri }: vscode.TextDocument): boolean {
  return languageId === "opencl" && uri.scheme === "file";
}
