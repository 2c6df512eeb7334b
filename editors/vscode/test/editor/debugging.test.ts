// F5, steps, and the pickers.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";

import { editorTests, shows } from "./editor";
import { PROGRAM } from "./program";

const test = editorTests();
const matmul = { copies: { matmul: "kernels/matmul" } };

test("F5 uses the launch file beside the kernel, and steps both ways", matmul, async (editor) => {
  await editor.open("matmul/matmul.cl", 14);
  await editor.press("F9", "F5");
  await editor.stopsAt("sum +=", "matmul [0,0]");
  await editor.collapsePanes("OpenCL Launch");
  await editor.press("F5");
  await shows(editor.sideBar, /^k\s*=\s*1/);
  await editor.press("F10");
  await shows(editor.sideBar, /^sum\s*=\s*9/);
  await editor.page.getByRole("button", { name: /^Step Back/ }).click();
  await shows(editor.sideBar, /^sum\s*=\s*0/);

  await editor.page.locator(".view-line", { hasText: "sum +=" }).getByText("tile_b").hover();
  await shows(editor.page.locator(".debug-hover-widget .value"), /^9$/);
  await editor.screenshot("stepping");
});

test("the picker and the console go to any work-item", matmul, async (editor) => {
  await editor.open("matmul/matmul.cl");
  await editor.command("clstep: Debug Kernel from Its First Statement");
  await editor.stopsAt("int x =", "matmul [0,0]");
  await editor.press("Control+k", "i");
  await shows(editor.choices, "next group");
  await editor.page.keyboard.type("8,8");
  await shows(editor.choices, "go from [0,0] to [7,7]");
  await editor.choose("5 6", "local id [1,2] in group [1,1]");
  await editor.stopsAt("int x =", "matmul [5,6]");

  await editor.page.locator(".repl-input-wrapper").click();
  await editor.page.keyboard.insertText("cl item 2,1");
  await editor.press("Enter");
  await editor.stopsAt("int x =", "matmul [2,1]");
});

const TWO_KERNELS = `kernel void first(global int *out) { out[get_global_id(0)] = 1; }
kernel void second(global float *v, float factor) {
    size_t i = get_global_id(0);
    if (i == 3) printf("<b>three</b>\\n");
    v[i] *= factor;
}
`;

test("F5 offers to write a launch file", { files: { "k.cl": TWO_KERNELS } }, async (editor) => {
  await editor.open("k.cl", 3);
  await editor.press("F5");
  await shows(editor.choices.first(), "Write a launch file for second");
  await editor.screenshot("offer");
  await editor.press("Enter");
  await editor.stopsAt("size_t i =", "second [0]");
  assert.match(fs.readFileSync(path.join(editor.folder, "launch.toml"), "utf8"), /"second"/);
  await editor.press("F5");
  await shows(editor.console, "<b>three</b>");
});

test("the picker goes to any launch of a program", { files: PROGRAM }, async (editor) => {
  await editor.open("heat.cl", 5);
  await editor.press("F9");
  await editor.debugProgram("python3 app.py");
  await editor.stopsAt("float glow", "shine [0,0]");
  // The kernel compiles only with the program's options, which the session has taught.
  await editor.page.getByRole("button", { name: "No Problems" }).waitFor();
  await editor.press("Control+k", "l");
  await editor.choose("30", "run the program up to it");
  await shows(editor.sideBar, "Launch 30: spread");
  await editor.press("Control+k", "l");
  await editor.page.locator(".quick-input-box input").fill("shine");
  await shows(editor.choices.first(), "Launch 29");
  await editor.choices.filter({ hasText: "Launch 7" }).click();
  await shows(editor.sideBar, "Launch 7: shine");
});
