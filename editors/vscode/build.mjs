// Bundles the extension and its pages into dist/, or the tests of the named folder into out/.
import { rmSync } from "node:fs";
import { argv } from "node:process";

import { build } from "esbuild";

const node = { bundle: true, platform: "node", target: "node20" };
const tests = argv[2];
const outdir = tests ? `out/${tests}` : "dist";

rmSync(outdir, { recursive: true, force: true });
if (tests) {
  await build({ ...node, entryPoints: [`test/${tests}/*.test.ts`], outdir, packages: "external" });
} else {
  await build({ ...node, entryPoints: ["src/extension.ts"], outdir, external: ["vscode"] });
  await build({
    bundle: true,
    target: "es2022",
    entryPoints: ["webview/buffer.ts", "webview/grid.ts", "webview/why.ts", "webview/style.css"],
    outdir,
  });
}
