// The extension's side of a webview: it loads a page, and carries out what the page asks for.

import * as vscode from "vscode";

import type { Debuggee } from "../debug/debuggee";
import { showingErrors } from "../errors";
import type { Question, Subjects, ToExtension, ToPage } from "../shared/messages";
import { messageOf } from "../shared/words";

export interface Services {
  debuggee: Debuggee;
  /** The folder with the pages' scripts. */
  assets: vscode.Uri;
  ask: (question: Question) => Promise<void>;
}

export class Page<Name extends keyof Subjects> {
  private isReady = false;
  /** Whether the debuggee has changed since the page was last told. A hidden page is not. */
  private isBehind = true;
  private subject?: Subjects[Name];

  constructor(
    name: Name,
    private readonly host: vscode.WebviewPanel | vscode.WebviewView,
    private readonly services: Services,
  ) {
    const { webview } = host;
    const catchUp = () => this.catchUp();
    const subscriptions = vscode.Disposable.from(
      webview.onDidReceiveMessage((it: ToExtension) => showingErrors(() => this.receive(it))),
      "onDidChangeViewState" in host
        ? host.onDidChangeViewState(catchUp)
        : host.onDidChangeVisibility(catchUp),
      services.debuggee.onDidChange(() => {
        this.isBehind = true;
        this.catchUp();
      }),
    );
    host.onDidDispose(() => {
      this.isReady = false;
      subscriptions.dispose();
    });
    webview.options = { enableScripts: true, localResourceRoots: [services.assets] };
    webview.html = html(name, webview, services.assets);
  }

  show(subject: Subjects[Name]): void {
    this.subject = subject;
    this.catchUp(true);
    this.post({ type: "show", subject });
  }

  private catchUp(evenIfHidden = false): void {
    if (!this.isReady || !this.isBehind || !(evenIfHidden || this.host.visible)) return;
    this.isBehind = false;
    this.post({ type: "state", state: this.services.debuggee.state });
  }

  private post(message: ToPage<Subjects[Name]>): void {
    if (this.isReady) void this.host.webview.postMessage(message);
  }

  private async receive(message: ToExtension): Promise<void> {
    switch (message.type) {
      // This comes again when the page is reloaded, as by a move to another window.
      case "ready":
        this.isReady = this.isBehind = true;
        if (this.subject) this.show(this.subject);
        return;
      case "request": {
        const { id, name, args } = message;
        return this.services.debuggee.request(name, args).then(
          (body) => this.post({ type: "reply", id, body }),
          (error: unknown) => this.post({ type: "reply", id, error: messageOf(error) }),
        );
      }
      case "ask":
        return this.services.ask(message.value);
      case "goTo":
        await this.services.debuggee.request("goTo", message.value);
        return;
      case "copy":
        return vscode.env.clipboard.writeText(message.value);
      case "title":
        this.host.title = message.value;
        return;
      case "open": {
        const line = Math.max(message.value.line - 1, 0);
        await vscode.window.showTextDocument(vscode.Uri.file(message.value.file), {
          selection: new vscode.Range(line, 0, line, 0),
        });
      }
    }
  }
}

/** The page's script makes all of its content, so none of the user's text is ever parsed. */
function html(name: string, webview: vscode.Webview, assets: vscode.Uri): string {
  const address = (file: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(assets, file)).toString();
  const own = webview.cspSource;
  const policy = `default-src 'none'; script-src ${own}; style-src ${own}`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <link rel="stylesheet" href="${address("style.css")}">
  </head>
  <body><script src="${address(`${name}.js`)}"></script></body>
</html>`;
}
