// Opens the pages: the grid and each buffer in a tab beside the source, and "Why" in the panel.

import * as vscode from "vscode";

import type { Debuggee } from "../debug/debuggee";
import type { Question, Subjects } from "../shared/messages";
import { Page, type Services } from "./page";

interface Tab<Name extends keyof Subjects> {
  panel: vscode.WebviewPanel;
  page: Page<Name>;
}

/** A page keeps its scroll position and its answer while it is hidden. */
const RETAINED = { retainContextWhenHidden: true };

export class Views implements vscode.WebviewViewProvider {
  private readonly services: Services;
  private readonly grids = new Map<string, Tab<"grid">>();
  private readonly buffers = new Map<string, Tab<"buffer">>();
  private why?: Page<"why">;
  private question?: Question;
  private readonly registration = vscode.window.registerWebviewViewProvider("clstep.why", this, {
    webviewOptions: RETAINED,
  });

  constructor(debuggee: Debuggee, extension: vscode.Uri) {
    const assets = vscode.Uri.joinPath(extension, "dist");
    this.services = { debuggee, assets, ask: (question) => this.ask(question) };
  }

  get hasGrid(): boolean {
    return this.grids.size > 0;
  }

  /** Without an expression, an open grid keeps its own. */
  showGrid(expression: string): void {
    this.open("grid", this.grids, "Grid").show({ expression });
  }

  showBuffer(subject: Subjects["buffer"]): void {
    this.open("buffer", this.buffers, subject.name).show(subject);
  }

  async ask(question: Question): Promise<void> {
    this.question = question;
    const page = this.why;
    await vscode.commands.executeCommand("setContext", "clstep.hasQuestion", true);
    await vscode.commands.executeCommand("clstep.why.focus");
    page?.show(question);
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.why = new Page("why", view, this.services);
    view.onDidDispose(() => (this.why = undefined));
    if (this.question) this.why.show(this.question);
  }

  dispose(): void {
    this.registration.dispose();
  }

  /** The page of the tab with this key, which is also a new tab's title. */
  private open<Name extends "grid" | "buffer">(
    name: Name,
    tabs: Map<string, Tab<Name>>,
    key: string,
  ): Page<Name> {
    const known = tabs.get(key);
    if (known) {
      known.panel.reveal();
      return known.page;
    }
    const [neighbour] = [...tabs.values(), ...this.grids.values(), ...this.buffers.values()];
    const column = neighbour?.panel.viewColumn ?? vscode.ViewColumn.Beside;
    const panel = vscode.window.createWebviewPanel(`clstep.${name}`, key, column, RETAINED);
    const page = new Page(name, panel, this.services);
    tabs.set(key, { panel, page });
    panel.onDidDispose(() => tabs.delete(key));
    return page;
  }
}
