// Finding clstep and launch files.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { test, type TestContext } from "node:test";

import { launchFilesOf, lineOfExpectation, newLaunchFile } from "../../src/launchFiles";
import { candidates } from "../../src/searchPath";

const linux = { path: path.posix, home: "/home/me", searchPath: "/usr/bin::.:bin" };
const windows = { path: path.win32, home: "C:\\Users\\me", searchPath: '"C:\\My Tools";.' };

test("clstep is looked for in usual places, but never in the working folder", () => {
  assert.deepEqual(candidates("", "/project", linux), [
    "/usr/bin/clstep",
    "/project/.venv/bin/clstep",
    "/home/me/.cargo/bin/clstep",
    "/home/me/.local/bin/clstep",
  ]);
  assert.deepEqual(candidates("", "D:\\project", windows), [
    "C:\\My Tools\\clstep.exe",
    "D:\\project\\.venv\\Scripts\\clstep.exe",
    "C:\\Users\\me\\.cargo\\bin\\clstep.exe",
    "C:\\Users\\me\\.local\\bin\\clstep.exe",
  ]);
});

test("a path in the setting is the only place", () => {
  assert.deepEqual(candidates("~/bin/clstep", "/project", linux), ["/home/me/bin/clstep"]);
  assert.deepEqual(candidates("${workspaceFolder}/clstep", "/$&", linux), ["/$&/clstep"]);
  for (const setting of ["tools/clstep", "tools\\clstep.exe", '"D:\\p\\tools\\clstep.exe"']) {
    assert.deepEqual(candidates(setting, "D:\\p", windows), ["D:\\p\\tools\\clstep.exe"]);
  }
});

function folderWith(context: TestContext, files: Record<string, string | Buffer>) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "clstep-test-"));
  context.after(() => fs.rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), text);
  return (name: string) => path.join(folder, name);
}

test("a kernel's launch files are those that name it, however they were saved", async (context) => {
  const at = folderWith(context, {
    "broken.toml": 'source = "k.cl"\nglobal = [',
    "launch.toml": "\ufeffsource = './k.cl' # mine\r\nkernel = \"blur\"\r\n",
    "other.toml": 'source = "other.cl"',
    "pyproject.toml": '[tool.coverage]\nsource = "k.cl"',
    "wide.toml": Buffer.from('\ufeffsource = "k.cl"\r\n', "utf16le"),
  });
  const found = await launchFilesOf(at("k.cl"));
  assert.deepEqual(
    found.map((it) => [path.basename(it.path), it.kernel]),
    [
      ["broken.toml", undefined],
      ["launch.toml", "blur"],
      ["wide.toml", undefined],
    ],
  );
});

test("a new launch file never takes an old one's name", async (context) => {
  const at = folderWith(context, { "Launch.toml": "", "blur.launch.toml": "" });
  assert.equal(await newLaunchFile(at("k.cl"), "blur"), at("blur-2.launch.toml"));
  assert.equal(await newLaunchFile(at("k.cl"), "scan"), at("scan.launch.toml"));
});

test("an expectation's line is not the argument's", async (context) => {
  const at = folderWith(context, { "launch.toml": "[args]\nout = 1\n\n[expect]\nout = 2\n" });
  assert.equal(await lineOfExpectation(at("launch.toml"), "out"), 4);
});
