// A real VS Code with the packaged extension: code-server on loopback, shown in Chromium.
// scripts/test-vscode sets the variables that are read here.

import assert from "node:assert/strict";
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  chromium,
  type BrowserContext,
  type Frame,
  type Locator,
  type Page,
} from "playwright-core";

const PATIENCE = 90_000;

const QUIET = {
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
};

function variable(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set: run scripts/test-vscode`);
}

export interface Workspace {
  /** Folders of the repository to copy into it, by their new names. */
  copies?: Record<string, string>;
  files?: Record<string, string>;
  settings?: object;
  trusted?: boolean;
}

/** Registers tests that share one server. Each has a new window and a new folder. */
export function editorTests() {
  const server = new Server();
  before(() => server.start());
  after(() => server.stop());
  return (name: string, workspace: Workspace, body: (editor: Editor) => Promise<void>) =>
    test(name, async () => {
      const editor = await server.open(workspace);
      try {
        await body(editor);
        assert.deepEqual(editor.pageErrors, []);
      } catch (error) {
        await editor.screenshot(`failed ${name}`);
        throw error;
      } finally {
        await editor.close();
      }
    });
}

export class Server {
  private readonly home = fs.mkdtempSync(path.join(os.tmpdir(), "clstep-vscode-"));
  private readonly password = randomUUID();
  private process?: ChildProcess;
  private browser?: BrowserContext;
  private address = "";

  async start() {
    const program = variable("CODE_SERVER");
    const flags = ["--user-data-dir", this.at("data"), "--extensions-dir", this.at("extensions")];
    const env = {
      PATH: `${path.dirname(program)}:/usr/bin:/bin`,
      HOME: this.home,
      PASSWORD: this.password,
      EXTENSIONS_GALLERY: "{}",
    };
    execFileSync(program, [...flags, "--install-extension", variable("VSIX")], { env });
    flags.push("--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check");
    const child = spawn(program, flags, { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    this.process = child;
    child.stderr.resume();
    for await (const line of createInterface(child.stdout)) {
      this.address = /listening on (http:\S+)/.exec(line)?.[1] ?? "";
      if (this.address) break;
    }
    assert.ok(this.address, "code-server did not start");
    child.stdout.resume();
    this.browser = await chromium.launchPersistentContext(this.at("browser"), {
      viewport: { width: 1400, height: 860 },
      executablePath: variable("CHROMIUM"),
      args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
      ignoreDefaultArgs: ["--hide-scrollbars"],
    });
    this.browser.setDefaultTimeout(PATIENCE);
    await this.browser.request.post(`${this.address}login`, { form: { password: this.password } });
  }

  async stop() {
    await this.browser?.close();
    if (this.process?.pid && this.process.exitCode === null) {
      process.kill(-this.process.pid);
      await once(this.process, "exit");
    }
    fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
  }

  async open({ copies = {}, files = {}, settings, trusted = true }: Workspace) {
    const folder = path.join(fs.mkdtempSync(this.at("test-")), "my kernels");
    fs.mkdirSync(folder);
    for (const [name, from] of Object.entries(copies)) {
      fs.cpSync(path.resolve("../..", from), path.join(folder, name), { recursive: true });
    }
    for (const [name, text] of Object.entries(files)) write(path.join(folder, name), text);
    const all = {
      ...QUIET,
      "security.workspace.trust.enabled": !trusted,
      "clstep.path": variable("CLSTEP"),
      ...settings,
    };
    // A server takes some settings from the one file, and some from the other.
    for (const owner of ["User", "Machine"])
      write(this.at(`data/${owner}/settings.json`), JSON.stringify(all));

    const page = await this.browser!.newPage();
    const editor = new Editor(page, folder);
    await page.goto(`${this.address}?folder=${encodeURIComponent(folder)}`);
    await page.locator(".explorer-folders-view .monaco-list-row").first().waitFor();
    return editor;
  }

  private at(name: string) {
    return path.join(this.home, name);
  }
}

function write(file: string, text: string) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

/** Waits until `probe` gives something that is not false, and gives that. */
export async function until<T>(what: string, probe: () => T | Promise<T>) {
  for (const start = Date.now(); Date.now() - start < PATIENCE; await sleep(200)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${what}`);
}

export function shows(place: Locator, text: string | RegExp) {
  return place.filter({ hasText: text }).first().waitFor();
}

export class Editor {
  /** Uncaught errors and breaches of the content security policy, in the extension's pages. */
  readonly pageErrors: string[] = [];

  constructor(
    readonly page: Page,
    readonly folder: string,
  ) {
    page.on("pageerror", ({ stack = "" }) => /clstep.*dist/.test(stack) && this.note(stack));
    page.on("console", (it) => it.text().includes("Content Security") && this.note(it.text()));
  }

  get choices() {
    return this.page.locator(".quick-input-list .monaco-list-row:visible");
  }

  get notifications() {
    return this.page.locator(".notification-list-item");
  }

  get problems() {
    return this.page.locator(".markers-panel .monaco-list-row");
  }

  get statusBar() {
    return this.page.locator(".statusbar");
  }

  get sideBar() {
    return this.page.locator(".sidebar .monaco-list-row");
  }

  get console() {
    return this.page.locator(".repl .monaco-list-row");
  }

  async press(...keys: string[]) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** Types into the open picker, and takes the entry that has this text. */
  async choose(typed: string, entry: string | RegExp = typed) {
    await this.page.locator(".quick-input-box input").fill(typed);
    await this.choices.filter({ hasText: entry }).first().click();
  }

  async command(title: string) {
    // A command is listed only once its condition holds, and the list does not refresh.
    await until(`the command ${title}`, async () => {
      await this.page.locator(".command-center-center").click();
      await this.page.locator(".quick-input-box input").fill(`>${title}`);
      const entry = this.choices.filter({ hasText: title }).first();
      const isListed = await entry.waitFor({ timeout: 5000 }).then(
        () => true,
        () => false,
      );
      await (isListed ? entry.click() : this.press("Escape"));
      return isListed;
    });
  }

  async open(file: string, line = 1) {
    await this.page.locator(".command-center-center").click();
    await this.choose(`${path.join(this.folder, file)}:${line}`, path.basename(file));
    await shows(this.page.locator(".tab.active"), path.basename(file));
    await shows(this.statusBar, `Ln ${line},`);
  }

  /** Leaves the side bar to the variables and the launch, since it has only the rows that fit. */
  async collapsePanes(...more: string[]) {
    for (const title of ["Watch", "Call Stack", "Breakpoints", ...more]) {
      await this.page.locator('.pane-header[aria-expanded="true"] h3', { hasText: title }).click();
    }
  }

  async debugProgram(commandLine: string) {
    await this.press("F5");
    await this.choose("program", "Debug a program that runs it");
    await shows(this.page.locator(".quick-input-title"), "Debug a Program's Kernels");
    await this.page.keyboard.insertText(commandLine);
    await this.press("Enter");
  }

  /** Waits until the debugger is stopped on a line with this text, in this kernel and work-item. */
  async stopsAt(code: string, workItem: string) {
    await shows(this.statusBar, workItem);
    await until(`a stop at ${code}`, async () => (await this.stoppedLine()).includes(code));
  }

  /** One of the extension's pages, once it is visible. */
  view(name: "buffer" | "grid" | "why"): Promise<Frame> {
    return until(`the ${name} page`, async () => {
      for (const frame of this.page.frames().toReversed()) {
        const scripts = frame.locator(`script[src$="${name}.js"]`).count();
        if (await scripts.catch(() => 0)) return frame;
      }
    });
  }

  async screenshot(name: string) {
    await this.page.screenshot({ path: path.join(variable("SCREENSHOTS"), `${name}.png`) });
  }

  async close() {
    // The server would keep a session alive for a window that may come back.
    const stop = this.page.getByRole("button", { name: /^Stop \(/ }).first();
    if (await stop.isVisible()) {
      await this.press("Escape");
      await stop.click();
      await stop.waitFor({ state: "hidden" });
    }
    await this.page.goto("about:blank");
    await this.page.close();
  }

  private stoppedLine() {
    return this.page.evaluate(() => {
      const mark = document.querySelector(".view-overlays .debug-top-stack-frame-line");
      const lines = mark?.closest(".monaco-editor")?.querySelectorAll<HTMLElement>(".view-line");
      const line = [...(lines ?? [])].find((it) => it.style.top === mark?.parentElement?.style.top);
      return line?.textContent?.replaceAll("\u00a0", " ") ?? "";
    });
  }

  private note(error: string) {
    this.pageErrors.push(error);
  }
}
