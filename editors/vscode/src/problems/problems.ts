// The Problems view, and the quick fixes of its entries.

import * as vscode from "vscode";

import type { Problem } from "./problem";

/** Each problem has an owner: a kernel that was checked, or a configuration that was debugged. */
export class Problems implements vscode.CodeActionProvider {
  private readonly collection = vscode.languages.createDiagnosticCollection("clstep");
  private readonly owned = new Map<string, Problem[]>();

  of(owner: string): Problem[] {
    return this.owned.get(owner) ?? [];
  }

  set(owner: string, problems: Problem[]): void {
    if (problems.length > 0) this.owned.set(owner, problems);
    else this.owned.delete(owner);
    this.publish();
  }

  /** The owners that have a problem in this file. */
  ownersIn(file: vscode.Uri): string[] {
    const isInFile = ({ uri }: Problem) => uri.fsPath === file.fsPath;
    return [...this.owned.keys()].filter((owner) => this.of(owner).some(isInFile));
  }

  async debugHere(id: string): Promise<void> {
    const problem = [...this.owned.values()].flat().find((it) => it.id === id);
    if (!problem?.configuration) return;
    const session = vscode.debug.activeDebugSession;
    if (session?.type === "clstep") await vscode.debug.stopDebugging(session);
    const folder = vscode.workspace.getWorkspaceFolder(problem.uri);
    await vscode.debug.startDebugging(folder, problem.configuration);
  }

  provideCodeActions(document: vscode.TextDocument, range: vscode.Range): vscode.CodeAction[] {
    const problems = (this.collection.get(document.uri) ?? []) as Problem[];
    const here = problems.filter(
      ({ range: { start, end } }) => start.line <= range.end.line && range.start.line <= end.line,
    );
    const actions = here
      .filter((problem) => problem.configuration)
      .map((problem) => quickFix("Debug here", "clstep.debugHere", problem.id, [problem]));
    const errors = here.filter((problem) => problem.mayNeedOptions);
    if (errors.length > 0) {
      actions.push(quickFix("Set build options…", "clstep.setBuildOptions", document.uri, errors));
    }
    return actions;
  }

  dispose(): void {
    this.collection.dispose();
  }

  private publish(): void {
    const all = [...this.owned.values()].flat();
    const distinct = new Map(all.map((it) => [`${it.uri.toString()} ${it.identity}`, it]));
    const cleared = [...this.collection].map(([uri]) => [uri, undefined] as const);
    const entries = [...distinct.values()].map((problem) => [problem.uri, [problem]] as const);
    // Entries for one file add up, and `undefined` first removes what it had.
    this.collection.set([...cleared, ...entries].map(([uri, problems]) => [uri, problems]));
  }
}

function quickFix(title: string, command: string, argument: unknown, problems: Problem[]) {
  const action = new vscode.CodeAction(title, vscode.CodeActionKind.QuickFix);
  action.command = { title, command, arguments: [argument] };
  action.diagnostics = problems;
  return action;
}
