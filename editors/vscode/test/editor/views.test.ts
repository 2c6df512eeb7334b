// The grid, the viewer of buffers, and the answers to "Who wrote this?" and "Why?".

import assert from "node:assert/strict";

import type { Frame } from "playwright-core";

import { editorTests, shows, until } from "./editor";
import { PROGRAM } from "./program";

const test = editorTests();

const cell = (view: Frame, index: number) => view.locator(`#cell-${index}`);
const press = (view: Frame, name: string) =>
  view.getByRole("button", { name, exact: true }).click();

/** How many pixels of the picture have a colour for which `accepts` holds. */
async function pixels(view: Frame, accepts: string) {
  return view.evaluate<number>(`{
    const canvas = document.querySelector("canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
      const [r, g, b, a] = [data[at], data[at + 1], data[at + 2], data[at + 3]];
      if (a && (${accepts})) count++;
    }
    count;
  }`);
}

test(
  "the grid shows an expression, and a cell leads to its work-item",
  { copies: { matmul: "kernels/matmul" } },
  async (editor) => {
    await editor.open("matmul/matmul.cl", 17);
    await editor.press("F9", "F5");
    await editor.stopsAt("c[row", "matmul [0,0]");
    await editor.press("Control+k", "g");
    const grid = await editor.view("grid");
    await shows(grid.locator("footer"), "c[row * n + column]");
    const ask = async (text: string) => {
      await grid.getByRole("textbox").fill(text);
      await editor.press("Enter");
    };
    await ask("sum");
    await shows(cell(grid, 15), /^7376$/);
    await press(grid, "Launch");
    await shows(cell(grid, 63), /^17472$/);
    await editor.screenshot("grid");
    await cell(grid, 53).click();
    await editor.stopsAt("c[row", "matmul [5,6]");
    await shows(grid.locator(".present"), /^14344$/);

    await editor.press("Control+k", "g");
    await grid.locator(".table:focus").waitFor();
    await editor.press("ArrowUp", "ArrowLeft", "Enter");
    await editor.stopsAt("c[row", "matmul [4,5]");

    await ask("sum if row == 7");
    await cell(grid, 0).and(grid.locator(".absent")).waitFor();
    await shows(cell(grid, 56), /^14140$/);

    await ask('"<img src=x>" + nothing');
    await shows(grid.locator(".notice.error"), "nothing");
    assert.equal(await grid.locator("img").count(), 0);
  },
);

const ROOTS = {
  "k.cl": `kernel void roots(global const float *in, global float *out) {
    int i = get_global_id(0);
    float shifted = in[i] - (i == 21 ? 100 : 0);
    if (i < 60)
        out[i] = sqrt(shifted);
}
`,
  "launch.toml": `version = 1
source = "k.cl"
global = [64]
[args]
in = "range:64"
out = "uninit:64"
`,
};

for (const theme of ["Light Modern", "Dark Modern"]) {
  test(
    `a buffer's marks lead to their writer by keyboard, in ${theme}`,
    { files: ROOTS, settings: { "workbench.colorTheme": `Default ${theme}` } },
    async (editor) => {
      await editor.open("k.cl");
      await editor.command("clstep: Debug Kernel from Its First Statement");
      await editor.stopsAt("int i =", "roots [0]");
      await editor.command("clstep: Run to the End of the Launch");
      await shows(editor.sideBar, "1 NaN · 4 unwritten");
      await editor.press("Control+k", "b");
      await editor.choose("out");
      const view = await editor.view("buffer");
      await shows(cell(view, 16), /^4$/);
      await cell(view, 21).and(view.locator(".nan")).waitFor();
      const ink = await cell(view, 16).evaluate((it) => getComputedStyle(it).color);
      assert.equal(Number(/\d+/.exec(ink)) < 128, theme === "Light Modern");

      await press(view, "4 unwritten");
      await cell(view, 60).and(view.locator(".unwritten")).waitFor();
      await view.getByLabel("Go to index").fill("20");
      await editor.press("Enter", "ArrowRight", "Enter");
      await shows(view.getByRole("menu"), /out\[21\] = -?nan/);
      await editor.screenshot(`buffer in ${theme}`);
      await editor.press("Enter");
      const why = await editor.view("why");
      await shows(why.locator(".place:focus"), "k.cl:5 · roots [21]");
      await editor.press("Enter");
      await editor.stopsAt("out[i] = sqrt", "roots [21]");
    },
  );
}

test("an image is a picture", { copies: { set: "kernels/mandelbrot" } }, async (editor) => {
  await editor.open("set/mandelbrot.cl");
  await editor.command("clstep: Debug Kernel from Its First Statement");
  await editor.stopsAt("int2 pixel", "mandelbrot [0,0]");
  await editor.sideBar.filter({ hasText: "256 × 192" }).last().click();
  const view = await editor.view("buffer");
  await editor.command("clstep: Run to the End of the Launch");
  await until("the set's orange rim", () => pixels(view, "r > 200 && g > 100 && b < 140"));
  await editor.screenshot("image");
  await view.locator("canvas").click();
  await shows(view.getByRole("menu"), /picture\[12[78],9[56]\] = \{0, 0, 0, 255\}/);
  await view.getByRole("menuitem", { name: "Who wrote this?" }).click();
  await shows((await editor.view("why")).locator(".place"), /:18 · mandelbrot \[12[78],9[56]\]/);
});

test(
  "Why? follows a NaN through a program's launches",
  { files: PROGRAM, settings: { "workbench.colorTheme": "Default Dark Modern" } },
  async (editor) => {
    await editor.open("heat.cl", 5);
    await editor.press("F9");
    await editor.debugProgram("python3 app.py");
    await editor.stopsAt("float glow", "shine [0,0]");
    await editor.collapsePanes();
    await editor.press("Control+k", "l");
    await editor.choose("last", "End of the last launch");
    await shows(editor.sideBar, "Launch 40: spread");
    await editor.sideBar.filter({ hasText: /^next.*NaNs/ }).click();
    const view = await editor.view("buffer");
    await press(view, "Picture");
    await until("red NaNs", () => pixels(view, "r > 200 && g < 80 && b < 80"));
    await view.getByRole("button", { name: /NaNs/ }).click();
    await shows(view.locator("footer"), "nan");
    await view.locator(".picture").press("Enter");
    await view.getByRole("menuitem", { name: "Why?" }).click();
    const steps = (await editor.view("why")).locator("li");
    const origin = steps.filter({ hasText: "heat.cl:5 · shine [37,26] · launch 31" }).first();
    await origin.waitFor();
    await view.locator(".picture").press("Enter");
    await view.getByRole("menu").waitFor();
    await editor.screenshot("why");
    await editor.press("Escape");
    await origin.locator(".place").click();
    await editor.stopsAt("float glow", "shine [37,26]");
    await shows(editor.sideBar, /^r\s*=\s*0/);
    await steps.locator(".again:disabled").first().waitFor();
  },
);

const HUGE = {
  "k.cl": "kernel void touch(global int *v) {\n    v[0] = 0;\n}\n",
  "launch.toml": 'version = 1\nsource = "k.cl"\nglobal = [1]\n[args]\nv = "range:100000000"\n',
};

test(
  "a buffer of 100 million elements scrolls to any of them",
  { files: HUGE, settings: { "clstep.checkOnSave": "compile" } },
  async (editor) => {
    await editor.open("k.cl");
    await editor.command("clstep: Debug Kernel from Its First Statement");
    await editor.stopsAt("v[0] = 0", "touch [0]");
    await editor.press("Control+k", "b");
    const view = await editor.view("buffer");
    const showsElement = (index: number) => shows(cell(view, index), new RegExp(`^${index}$`));
    await showsElement(3);
    await editor.press("Control+End");
    await showsElement(99_999_999);
    await view.getByLabel("Go to index").fill("77777777");
    await editor.press("Enter");
    await showsElement(77_777_777);

    // The wheel moves by rows, although a pixel of the scroll bar is thousands of them.
    const firstRow = async () =>
      Number(await view.getByRole("row").nth(1).getAttribute("aria-rowindex"));
    const before = await firstRow();
    await cell(view, 77_777_777).hover();
    await editor.page.mouse.wheel(0, 240);
    await until("the wheel", async () => (await firstRow()) > before);
    assert.ok((await firstRow()) < before + 20);

    await view.locator(".table").evaluate((it) => (it.scrollTop = it.scrollHeight / 2));
    await shows(view.getByRole("gridcell"), /^(?:499|500)\d{5}$/);
    assert.ok((await view.getByRole("gridcell").count()) < 500);
  },
);
