// The session that the views show: where it is stopped, and requests to it.

import * as vscode from "vscode";

import type { State } from "../shared/messages";
import type { Launch, Position, Requests } from "../shared/protocol";

const ENDED: State = { status: "ended" };
const RUNNING: State = { status: "running" };

/** An adapter need not announce that these requests let the program run. */
const RESUMING = [
  "continue",
  "next",
  "stepIn",
  "stepOut",
  "stepBack",
  "reverseContinue",
  "restart",
];

interface Message {
  type: string;
  command?: string;
  success?: boolean;
  event?: string;
  body?: unknown;
}

interface Session {
  state: State;
  /** The frame that is selected in the call stack. */
  frameId?: number;
}

export class Debuggee implements vscode.DebugAdapterTrackerFactory {
  private readonly sessions = new Map<vscode.DebugSession, Session>();
  private readonly changed = new vscode.EventEmitter<void>();
  /** The state has changed, or the values that a request would give. */
  readonly onDidChange = this.changed.event;

  private readonly subscriptions = [
    vscode.debug.registerDebugAdapterTrackerFactory("clstep", this),
    vscode.debug.onDidChangeActiveDebugSession(() => this.changed.fire()),
    vscode.debug.onDidChangeActiveStackItem((item) => this.onSelect(item)),
    vscode.debug.onDidTerminateDebugSession((session) => {
      if (this.sessions.delete(session)) this.changed.fire();
    }),
  ];

  /** The active session if it is clstep's, or else the latest of those. */
  get session(): vscode.DebugSession | undefined {
    const active = vscode.debug.activeDebugSession;
    return active && this.sessions.has(active) ? active : [...this.sessions.keys()].at(-1);
  }

  get state(): State {
    return (this.session && this.sessions.get(this.session)?.state) ?? ENDED;
  }

  /** The launch in which it is stopped. */
  get launch(): Launch | undefined {
    return this.state.position?.launch ?? undefined;
  }

  async request<Name extends keyof Requests>(
    name: Name,
    args: Requests[Name][0],
  ): Promise<Requests[Name][1]> {
    const { session } = this;
    if (!session) throw new Error("No kernel is being debugged. Start a session with F5.");
    const frameId = this.sessions.get(session)?.frameId;
    const body: unknown = await session.customRequest(`clstep/${name}`, { frameId, ...args });
    return body as Requests[Name][1];
  }

  createDebugAdapterTracker(session: vscode.DebugSession): vscode.DebugAdapterTracker {
    const enter = (state: State) => {
      if (!this.sessions.has(session)) return;
      this.sessions.set(session, { state });
      this.changed.fire();
    };
    let position: Position | undefined;
    this.sessions.set(session, { state: RUNNING });
    return {
      onDidSendMessage: ({ command = "", success, event, body }: Message) => {
        if (event === "clstep/position") position = body as Position;
        else if (event === "stopped" && position) enter({ status: "stopped", position });
        else if (event === "continued" || (success && RESUMING.includes(command))) enter(RUNNING);
        else if (event === "invalidated") this.changed.fire();
      },
    };
  }

  dispose(): void {
    vscode.Disposable.from(...this.subscriptions, this.changed).dispose();
  }

  private async onSelect(item: vscode.DebugThread | vscode.DebugStackFrame | undefined) {
    if (!(item instanceof vscode.DebugStackFrame)) return;
    const session = this.sessions.get(item.session);
    if (session?.state.status !== "stopped" || session.frameId === item.frameId) return;
    // VS Code selects the innermost frame after each stop, which changes no answer.
    const isUsersChoice = session.frameId !== undefined;
    session.frameId = item.frameId;
    if (!isUsersChoice) return;
    // The frame may be another work-item's. The request fails if the launch runs on meanwhile.
    const position = await this.request("position", {}).catch(() => undefined);
    if (!position || session.frameId !== item.frameId) return;
    session.state = { status: "stopped", position };
    this.changed.fire();
  }
}
