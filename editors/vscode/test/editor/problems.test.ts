// What the editor does before any debugging: highlighting, Problems, and finding clstep.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { editorTests, shows, until, type Editor } from "./editor";

const test = editorTests();

const SCALE = `kernel void scale(global float4 *v, float factor) {
    v[get_global_id(0)] *= factor; // float4
}
`;

async function colourOf(editor: Editor, word: string) {
  const token = editor.page.locator(".view-line span span", { hasText: word }).first();
  return token.evaluate((it) => getComputedStyle(it).color);
}

async function hasNoProblems(editor: Editor) {
  await shows(editor.page.locator(".markers-panel"), "No problems have been detected");
}

test("a compile error comes and goes on save", { files: { "k.cl": SCALE } }, async (editor) => {
  await editor.open("k.cl");
  await until("highlighting", async () => {
    // On a busy machine VS Code gives up in the middle of a line, until it is edited.
    await editor.press("Space", "Backspace");
    const words = ["float4", "void", "factor", "// float4"];
    const [vector, builtIn, name, comment] = await Promise.all(
      words.map((it) => colourOf(editor, it)),
    );
    return vector === builtIn && vector !== name && vector !== comment;
  });
  await editor.press("ArrowDown");
  await editor.page.keyboard.insertText("missing++;");
  await editor.press("Control+s");
  await editor.command("Problems: Focus on Problems View");
  await shows(editor.problems, /`missing`.*Ln 2, Col 1/);
  await editor.open("k.cl", 2);
  await editor.press("Control+z", "Control+s");
  await hasNoProblems(editor);
});

test(
  "build options cure a kernel that needs a macro",
  { files: { "k.cl": SCALE.replace("*= factor", "*= FACTOR") } },
  async (editor) => {
    await editor.open("k.cl");
    await editor.command("Problems: Focus on Problems View");
    await shows(editor.problems, "`FACTOR` is not declared");
    await editor.command("clstep: Set Build Options");
    await shows(editor.page.locator(".quick-input-title"), "Build Options");
    await editor.page.keyboard.insertText("-DFACTOR=2");
    await editor.press("Enter");
    await hasNoProblems(editor);
  },
);

test(
  "a finding is a problem, and Debug here stops at it",
  { copies: { blur: "kernels/bug-blur" } },
  async (editor) => {
    await editor.open("blur/bug-blur.cl");
    await editor.command("Problems: Focus on Problems View");
    await shows(editor.problems, /out-of-bounds.*Ln 6, Col 19/s);
    await editor.screenshot("problems");
    await editor.problems.getByText("Debug here").click();
    await editor.stopsAt("float right =", "blur [7]");
    await shows(editor.page.locator(".exception-widget"), "out-of-bounds");
    await editor.screenshot("finding");

    await editor.press("Shift+F5");
    await editor.page.locator(".exception-widget").waitFor({ state: "hidden" });
    await editor.open("blur/bug-blur.cl", 6);
    await editor.press("End", "ArrowLeft", "ArrowLeft", "ArrowLeft");
    await editor.page.keyboard.insertText(" - 1");
    await editor.press("Control+s");
    await editor.command("Problems: Focus on Problems View");
    await hasNoProblems(editor);
  },
);

test(
  "a missed expectation leads to its element",
  { copies: { maximum: "kernels/bug-maximum" } },
  async (editor) => {
    await editor.open("maximum/bug-maximum.cl");
    await editor.command("Problems: Focus on Problems View");
    await shows(editor.problems, "out[1] is 7, not 9");
    await editor.problems.getByText("Debug here").click();
    await shows((await editor.view("buffer")).locator("footer"), "out[1] = 7");
  },
);

test(
  "without clstep, it says how to get it",
  { files: { "k.cl": SCALE }, settings: { "clstep.path": "" } },
  async (editor) => {
    await editor.open("k.cl");
    await shows(editor.notifications, "The clstep program was not found");
    await editor.notifications.getByRole("button", { name: "How to Install" }).click();
    await shows(editor.page.locator(".tab.active"), "INSTALL.md");
  },
);

test(
  "nothing runs until the workspace is trusted",
  { files: { "k.cl": SCALE }, settings: { "clstep.path": "" }, trusted: false },
  async (editor) => {
    const [program, mark] = [".venv/bin/clstep", "ran"].map((it) => path.join(editor.folder, it));
    fs.mkdirSync(path.dirname(program), { recursive: true });
    fs.writeFileSync(program, `#!/bin/sh\ntouch '${mark}'\n`, { mode: 0o755 });
    await editor.open("k.cl");
    await shows(editor.statusBar, "Restricted Mode");
    await shows(editor.statusBar, "OpenCL C");
    await editor.press("Enter", "Control+s");
    // Only the extension's own code can carry this out, so it is running by then.
    await editor.command("clstep: Set Build Options");
    await shows(editor.page.locator(".quick-input-title"), "Build Options");
    await editor.press("Escape", "F5");
    const question = editor.page.locator(".monaco-dialog-box");
    await question.getByRole("button", { name: "Cancel" }).click();
    await sleep(5000);
    assert.ok(!fs.existsSync(mark));

    await editor.press("F5");
    await question.getByRole("button", { name: /Trust/ }).click();
    await until("the program to run", () => fs.existsSync(mark));
  },
);
