// A session with `clstep dap`, as an editor has one.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { DebugClient } from "@vscode/debugadapter-testsupport";
import type { DebugProtocol as Dap } from "@vscode/debugprotocol";

const PATIENCE_MS = 60_000;
const EVENTS = `initialized stopped continued output breakpoint invalidated exited terminated
  clstep/position clstep/finding`.split(/\s+/);

export const data = (name = "") => resolve("test/adapter/data", name);

/** The place of the comment `// @mark`. */
export function marked(file: string, mark: string) {
  const lines = readFileSync(data(file), "utf8").split("\n");
  const line = lines.findIndex((text) => text.endsWith(`// @${mark}`)) + 1;
  assert.ok(line, mark);
  return { path: data(file), line };
}

export const shapes = { launch: data("shapes.toml") };

/** A kernel of others.cl. */
export function other(kernel: string, flags: string) {
  return { launch: data("others.cl"), flags: ["--kernel", kernel, ...flags.split(" ")] };
}

export function stages(...args: string[]) {
  return { program: "/usr/bin/python3", args: ["stages.py", ...args], cwd: data() };
}

export function scratch(t: TestContext): string {
  const folder = mkdtempSync(join(tmpdir(), "clstep-test-"));
  t.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

export async function until<T>(what: string, look: () => T | undefined | null | false) {
  for (const start = Date.now(); Date.now() - start < PATIENCE_MS; await sleep(2)) {
    const found = look();
    if (found) return found;
  }
  assert.fail(`waited in vain for ${what}`);
}

export function client(t: TestContext, env = process.env): DebugClient {
  assert.ok(process.env.CLSTEP, "CLSTEP must name the binary");
  const client = new DebugClient(process.env.CLSTEP, "dap", "clstep", { env }, true);
  client.defaultTimeout = PATIENCE_MS;
  // An adapter that a test has disconnected would never answer again.
  let stopped: Promise<void> | undefined;
  const stop = client.stop.bind(client);
  client.stop = () => (stopped ??= stop());
  t.after(client.stop);
  return client;
}

/** By the mark of their line in one file. */
export type Breakpoints = Record<string, Omit<Dap.SourceBreakpoint, "line">>;

export class Session {
  readonly events: Dap.Event[] = [];
  /** The body of the last `stopped`, and the innermost frame then. */
  stop!: Dap.StoppedEvent["body"];
  frame!: Dap.StackFrame;
  private awaited = 0;

  private constructor(readonly client: DebugClient) {
    for (const name of EVENTS) client.on(name, (event) => this.events.push(event));
  }

  static async open(t: TestContext, abilities = {}): Promise<Session> {
    const session = new Session(client(t));
    await session.client.start();
    await session.ask("initialize", { adapterID: "clstep", ...abilities });
    await session.event("initialized");
    return session;
  }

  /** Launches, and returns once the launch may run. */
  static async launch(t: TestContext, configuration: object, file = "", set: Breakpoints = {}) {
    const session = await Session.open(t, { supportsInvalidatedEvent: true });
    await session.ask("launch", configuration);
    if (file) await session.setBreakpoints(file, set);
    await session.ask("configurationDone");
    return session;
  }

  /** Launches, and returns at the first stop. */
  static async stopped(t: TestContext, configuration: object, file = "", set: Breakpoints = {}) {
    const session = await Session.launch(t, configuration, file, set);
    await session.nextStop();
    return session;
  }

  async ask(command: string, args: object = {}) {
    return (await this.client.customRequest(command, args)).body;
  }

  async setBreakpoints(file: string, set: Breakpoints): Promise<Dap.Breakpoint[]> {
    const breakpoints = Object.entries(set).map(([mark, rest]) => ({
      line: marked(file, mark).line,
      ...rest,
    }));
    const source = { path: data(file) };
    return (await this.ask("setBreakpoints", { source, breakpoints })).breakpoints;
  }

  /** The body of the next event of these kinds that nothing has waited for yet. */
  async event(...names: string[]) {
    const isWanted = (it: Dap.Event, at: number) => at >= this.awaited && names.includes(it.event);
    this.awaited = await until(names.join(), () => this.events.findIndex(isWanted) + 1);
    return this.events[this.awaited - 1]?.body;
  }

  all(name: string) {
    return this.events.filter((it) => it.event === name).map((it) => it.body);
  }

  output(...categories: string[]): string {
    const wanted = this.all("output").filter((it) => categories.includes(it.category));
    return wanted.map((it) => it.output).join("");
  }

  /** As `REASON in WORK-ITEM at MARK`, with the launch in front if it is not the first. */
  async nextStop(): Promise<string> {
    this.stop = await this.event("stopped", "exited");
    assert.ok(this.stop.reason, `it has exited instead:\n${this.output("stderr", "console")}`);
    [this.frame] = (await this.ask("stackTrace", { threadId: this.stop.threadId })).stackFrames;
    return this.place;
  }

  get place(): string {
    const { launch, workItem } = this.all("clstep/position").at(-1);
    if (!launch) return `${this.stop.reason} in ${this.frame.name}`;
    const text = readFileSync(this.frame.source?.path ?? "", "utf8").split("\n");
    const mark = text[this.frame.line - 1]?.split("// @")[1] ?? this.frame.line;
    const id = workItem.slice(0, launch.dimensions).join();
    return `${launch.number > 1 ? `${launch.number}: ` : ""}${this.stop.reason} in ${id} at ${mark}`;
  }

  async move(command: string, args: object = { threadId: this.stop.threadId }): Promise<string> {
    await this.ask(command, args);
    return this.nextStop();
  }

  /** Continues to the end, and gives the exit status. */
  async finish(): Promise<number> {
    if (this.stop) await this.ask("continue", { threadId: this.stop.threadId });
    const { exitCode, reason } = await this.event("stopped", "exited");
    assert.equal(reason, undefined, "it has stopped instead");
    await this.event("terminated");
    return exitCode;
  }

  evaluate(expression: string, context = "watch") {
    return this.ask("evaluate", { expression, context, frameId: this.frame.id });
  }

  async value(expression: string): Promise<string> {
    return (await this.evaluate(expression)).result;
  }

  async type(line: string): Promise<string> {
    return (await this.evaluate(line, "repl")).result;
  }

  async scope(name: string): Promise<Dap.Scope> {
    const { scopes } = await this.ask("scopes", { frameId: this.frame.id });
    return scopes.find((it: Dap.Scope) => it.name === name);
  }

  async children({ variablesReference }: { variablesReference: number }, page = {}) {
    const { variables } = await this.ask("variables", { variablesReference, ...page });
    return variables as Dap.Variable[];
  }

  /** The variable at the end of a path of names, which starts at a scope. */
  async variable(scope: string, ...names: string[]): Promise<Dap.Variable> {
    let parent: Dap.Scope | Dap.Variable | undefined = await this.scope(scope);
    for (const name of names) {
      parent = (await this.children(parent)).find((it) => it.name === name);
      assert.ok(parent, name);
    }
    return parent as Dap.Variable;
  }

  async watch(name: string, accessType = "write", rest = {}): Promise<void> {
    const { dataId } = await this.ask("dataBreakpointInfo", { name, frameId: this.frame.id });
    const breakpoints = [{ dataId, accessType, ...rest }];
    assert.ok((await this.ask("setDataBreakpoints", { breakpoints })).breakpoints[0].verified);
  }
}

export function texts(variables: Dap.Variable[]): string[] {
  return variables.map(({ name, value }) => `${name} = ${value}`);
}
