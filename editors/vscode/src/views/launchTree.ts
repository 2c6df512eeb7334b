// The "OpenCL Launch" part of the side bar, and its summary in the status bar.

import * as vscode from "vscode";

import type { Debuggee } from "../debug/debuggee";
import { formatId, formatSize } from "../shared/ids";
import type { Buffer, Launch, Position } from "../shared/protocol";
import { bufferSummary } from "../shared/words";

/** Going through every buffer takes time, so it waits until the user stops stepping. */
const SETTLE_MS = 200;

export class LaunchTree implements vscode.TreeDataProvider<vscode.TreeItem> {
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly status = vscode.window.createStatusBarItem("clstep.workItem");
  private readonly subscriptions: vscode.Disposable[];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly debuggee: Debuggee,
    private readonly memory: vscode.Memento,
  ) {
    this.status.name = "OpenCL Work-Item";
    this.status.tooltip = "Go to another work-item";
    this.status.command = "clstep.goToWorkItem";
    this.subscriptions = [
      vscode.window.registerTreeDataProvider("clstep.launch", this),
      debuggee.onDidChange(() => {
        clearTimeout(this.timer);
        this.timer = setTimeout(() => this.refresh(), SETTLE_MS);
      }),
    ];
  }

  getTreeItem(item: vscode.TreeItem): vscode.TreeItem {
    return item;
  }

  async getChildren(): Promise<vscode.TreeItem[]> {
    const { status, position } = this.debuggee.state;
    if (status === "running") return [row("Running…", "", "loading~spin")];
    if (!position) return [];
    const { launch } = position;
    if (!launch) return [row("Host program", "between launches", "list-ordered", GO_TO_LAUNCH)];
    // A request fails if the launch runs on meanwhile, and then another refresh is due.
    const listed = await this.debuggee.request("buffers", {}).catch(() => ({ buffers: [] }));
    return [launchRow(launch), ...workItemRow(position, launch), ...listed.buffers.map(bufferRow)];
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(this.status, ...this.subscriptions).dispose();
  }

  private refresh(): void {
    this.changed.fire(undefined);
    const { launch, workItem } = this.debuggee.state.position ?? {};
    if (launch && workItem) {
      this.status.text = `$(target) ${launch.kernel} ${formatId(workItem, launch.dimensions)}`;
      this.status.show();
      void this.introduce();
    } else {
      this.status.hide();
    }
  }

  /** VS Code adds a view collapsed. It is opened once, and then left as the user has it. */
  private async introduce(): Promise<void> {
    if (this.memory.get("introduced")) return;
    await this.memory.update("introduced", true);
    await vscode.commands.executeCommand("clstep.launch.focus", { preserveFocus: true });
  }
}

const GO_TO_LAUNCH = { title: "Go to another launch", command: "clstep.goToLaunch" };
const GO_TO_WORK_ITEM = { title: "Go to another work-item", command: "clstep.goToWorkItem" };

function launchRow({ number, kernel, global, local, dimensions }: Launch): vscode.TreeItem {
  const sizes = `${formatSize(global, dimensions)} in groups of ${formatSize(local, dimensions)}`;
  return row(`Launch ${number}: ${kernel}`, sizes, "list-ordered", GO_TO_LAUNCH);
}

function workItemRow({ workItem, group, localId }: Position, launch: Launch): vscode.TreeItem[] {
  if (!workItem || !group || !localId) return [];
  const [id, local, of] = [workItem, localId, group].map((it) => formatId(it, launch.dimensions));
  return [
    row(`Work-item ${id ?? ""}`, `${local ?? ""} in group ${of ?? ""}`, "target", GO_TO_WORK_ITEM),
  ];
}

function bufferRow(buffer: Buffer): vscode.TreeItem {
  const icon = buffer.kind === "image" ? "file-media" : "symbol-array";
  const view = { title: "View it", command: "clstep.showBuffer", arguments: [buffer.name] };
  const item = row(buffer.name, bufferSummary(buffer), icon, view);
  if (buffer.nans > 0) {
    item.iconPath = new vscode.ThemeIcon(
      "warning",
      new vscode.ThemeColor("list.warningForeground"),
    );
  }
  return item;
}

function row(label: string, description: string, icon: string, command?: vscode.Command) {
  const item = new vscode.TreeItem(label);
  item.description = description;
  item.iconPath = new vscode.ThemeIcon(icon);
  item.command = command;
  item.tooltip = [label, description, command?.title].filter(Boolean).join("\n");
  return item;
}
