// Puts the parts together. package.json says where each command and view appears.

import * as vscode from "vscode";

import { BuildOptions } from "./buildOptions";
import { enableCommands, sessionCommands, showResults } from "./commands";
import { OPEN_KERNEL, type Configuration } from "./debug/configurations";
import { Debuggee } from "./debug/debuggee";
import { hoverExpressions } from "./debug/hover";
import { Provider } from "./debug/provider";
import { Targets } from "./debug/targets";
import { showingErrors } from "./errors";
import { Checker } from "./problems/checker";
import { Problems } from "./problems/problems";
import { learnFromSessions } from "./problems/sessions";
import { LaunchTree } from "./views/launchTree";
import { Views } from "./views/views";

export function activate(context: vscode.ExtensionContext): void {
  const { commands, debug, languages } = vscode;
  const buildOptions = new BuildOptions(context.workspaceState);
  const problems = new Problems();
  const checker = new Checker(problems, buildOptions);
  const targets = new Targets(buildOptions, context.workspaceState, ({ fsPath }) => {
    void checker.check(fsPath);
  });
  const provider = new Provider(targets);
  const debuggee = new Debuggee();
  const views = new Views(debuggee, context.extensionUri);

  const handlers: Record<string, (argument: never) => unknown> = {
    ...sessionCommands(debuggee, views),
    debugKernel: () => start(OPEN_KERNEL),
    stepIntoKernel: () => start({ ...OPEN_KERNEL, stopOnEntry: true }),
    runKernel: () => start({ ...OPEN_KERNEL, noDebug: true }),
    debugProgram: async () => start(await targets.askForProgram(openFile())),
    debugHere: (id: string) => problems.debugHere(id),
    setBuildOptions: (given?: vscode.Uri) => {
      const source = given ?? openFile();
      return source && buildOptions.edit(source);
    },
    showInstallation: () => {
      const page = vscode.Uri.joinPath(context.extensionUri, "INSTALL.md");
      return commands.executeCommand("markdown.showPreview", page);
    },
  };

  context.subscriptions.push(
    problems,
    checker,
    debuggee,
    views,
    new LaunchTree(debuggee, context.workspaceState),
    learnFromSessions(problems, buildOptions),
    enableCommands(debuggee),
    showResults(debuggee, views),
    languages.registerCodeActionsProvider({ scheme: "file" }, problems, {
      providedCodeActionKinds: [vscode.CodeActionKind.QuickFix],
    }),
    languages.registerEvaluatableExpressionProvider("opencl", hoverExpressions),
    debug.registerDebugAdapterDescriptorFactory("clstep", provider),
    debug.registerDebugConfigurationProvider("clstep", provider),
    debug.registerDebugConfigurationProvider(
      "clstep",
      { provideDebugConfigurations: () => [OPEN_KERNEL] },
      vscode.DebugConfigurationProviderTriggerKind.Dynamic,
    ),
    ...Object.entries(handlers).map(([name, handler]) =>
      commands.registerCommand(`clstep.${name}`, (argument: never) =>
        showingErrors(() => handler(argument)),
      ),
    ),
  );
}

function openFile(): vscode.Uri | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri?.scheme === "file" ? uri : undefined;
}

async function start(configuration: Configuration | undefined): Promise<void> {
  if (!configuration) return;
  const file = openFile();
  const folder = file && vscode.workspace.getWorkspaceFolder(file);
  await vscode.debug.startDebugging(folder, configuration, { noDebug: configuration.noDebug });
}
