// The commands that work on a stopped session. Menus give each a different sort of argument.

import * as vscode from "vscode";

import type { Configuration } from "./debug/configurations";
import type { Debuggee } from "./debug/debuggee";
import { expressionRange } from "./debug/hover";
import { goToLaunch, goToWorkItem, pickBuffer } from "./debug/pickers";
import type { Question } from "./shared/messages";
import type { Views } from "./views/views";

/** Text from our own views, a row of Variables, a file from an editor's menu, or anything else. */
type Argument = string | { variable?: { name: string; evaluateName?: string } } | undefined;

export function sessionCommands(debuggee: Debuggee, views: Views) {
  const ask = async (kind: Question["kind"], title: string, argument: Argument) => {
    const isFromEditor = argument instanceof vscode.Uri;
    const expression =
      named(argument) ??
      (isFromEditor ? atCursor() : undefined) ??
      (await vscode.window.showInputBox({ title, placeHolder: "out[5]", value: atCursor() }));
    if (expression?.trim()) await views.ask({ kind, name: expression, memory: { expression } });
  };
  return {
    goToWorkItem: () => goToWorkItem(debuggee),
    goToLaunch: () => goToLaunch(debuggee),
    goToEnd: () => debuggee.request("goTo", { end: true }),
    showGrid: (argument: Argument) => {
      // The keys alone return to an open grid: the cursor is only where the debugger left it.
      const isMeant =
        argument instanceof vscode.Uri ||
        vscode.window.activeTextEditor?.selection.isEmpty === false;
      const fromEditor = isMeant || !views.hasGrid ? atCursor() : undefined;
      views.showGrid(named(argument) ?? fromEditor ?? "");
    },
    showBuffer: async (argument: Argument) => {
      const { buffers } = await debuggee.request("buffers", {});
      const [, given, index] = /^(\w+)(?:\[(\d+)\])?/.exec(named(argument) ?? "") ?? [];
      const isBuffer = buffers.some(({ name }) => name === given);
      const name = isBuffer ? given : await pickBuffer(buffers);
      if (name) views.showBuffer({ name, index: isBuffer && index ? Number(index) : undefined });
    },
    who: (argument: Argument) => ask("who", "Who Wrote This?", argument),
    why: (argument: Argument) => ask("why", "Why This Value?", argument),
  };
}

/** Keeps the keys up to date on which the manifest enables those commands. */
export function enableCommands(debuggee: Debuggee): vscode.Disposable {
  return debuggee.onDidChange(() => {
    const keys = { stopped: debuggee.state.status === "stopped", inLaunch: !!debuggee.launch };
    for (const [key, value] of Object.entries(keys)) {
      void vscode.commands.executeCommand("setContext", `clstep.${key}`, value);
    }
  });
}

/** Runs a session that was started for a wrong result to its end, and shows that element. */
export function showResults(debuggee: Debuggee, views: Views): vscode.Disposable {
  const begun = new WeakSet<vscode.DebugSession>();
  return debuggee.onDidChange(async () => {
    const { session, launch } = debuggee;
    const configuration: Configuration | undefined = session?.configuration;
    const result = configuration?.__showResult;
    if (!session || !launch || !result || begun.has(session)) return;
    begun.add(session);
    await debuggee.request("goTo", { end: true });
    views.showBuffer(result);
  });
}

function named(argument: Argument): string | undefined {
  if (typeof argument === "string") return argument;
  return argument?.variable?.evaluateName ?? argument?.variable?.name;
}

function atCursor(): string | undefined {
  const editor = vscode.window.activeTextEditor;
  if (!editor) return undefined;
  const { document, selection } = editor;
  const range = selection.isEmpty ? expressionRange(document, selection.active) : selection;
  return range && document.getText(range).trim();
}
