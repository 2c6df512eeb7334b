import type { PlatformPath } from "node:path";

export interface System {
  path: PlatformPath;
  home: string;
  /** The value of PATH. */
  searchPath: string;
}

/** The places where clstep may be, best first, for a setting of `clstep.path` and a workspace folder. */
export function candidates(setting: string, folder: string | undefined, system: System): string[] {
  const { path, home } = system;
  const isWindows = path.sep === "\\";
  const given = unquote(setting || "clstep")
    .replace(/^~(?=[\\/])/, () => home)
    .replace("${workspaceFolder}", () => folder ?? home);
  const name = isWindows && !/\.exe$/i.test(given) ? `${given}.exe` : given;
  if (path.basename(name) !== name) return [path.resolve(folder ?? home, name)];

  const folders = [
    ...system.searchPath.split(path.delimiter).map(unquote),
    // An editor that the desktop starts often lacks the folders that a shell's profile adds.
    ...(folder ? [path.join(folder, ".venv", isWindows ? "Scripts" : "bin")] : []),
    path.join(home, ".cargo", "bin"),
    path.join(home, ".local", "bin"),
  ];
  return folders.filter((it) => path.isAbsolute(it)).map((it) => path.join(it, name));
}

/** Windows' "Copy as path" adds quotes, and its PATH may have them. */
function unquote(text: string): string {
  return text.replace(/^"(.*)"$/, "$1");
}
