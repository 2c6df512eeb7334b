// The launch files that lie beside a kernel.

import * as fs from "node:fs/promises";
import * as path from "node:path";

import { parse } from "smol-toml";

const USUAL_NAME = "launch.toml";

export interface LaunchFile {
  path: string;
  source: string;
  /** Optional where the source has one kernel. */
  kernel?: string;
}

export function isSamePath(a: string, b: string): boolean {
  return path.relative(a, b) === "";
}

/** Those in the source's folder that name it, whatever they are called. */
export async function launchFilesOf(source: string): Promise<LaunchFile[]> {
  const folder = path.dirname(source);
  const names = (await fs.readdir(folder)).filter((name) => /\.toml$/i.test(name)).sort();
  const files = await Promise.all(names.map((name) => readLaunchFile(path.join(folder, name))));
  return files.filter((file) => file !== undefined).filter((it) => isSamePath(it.source, source));
}

export async function readLaunchFile(file: string): Promise<LaunchFile | undefined> {
  const text = await fs.readFile(file).then(decode, () => "");
  // Each line is read alone, so that a mistake elsewhere does not part a file from its kernel.
  const valueOf = (key: string) => {
    const line = new RegExp(`^[ \\t]*["']?${key}["']?[ \\t]*=.*`, "m").exec(topLevel(text));
    try {
      const value = parse(line?.[0] ?? "")[key];
      return typeof value === "string" ? value : undefined;
    } catch {
      return undefined;
    }
  };
  const source = valueOf("source");
  if (source === undefined) return undefined;
  const resolved = path.resolve(path.dirname(file), source);
  return { path: file, source: resolved, kernel: valueOf("kernel") };
}

/** The line, from 0, that expects something of a buffer. */
export async function lineOfExpectation(file: string, buffer: string): Promise<number> {
  const lines = decode(await fs.readFile(file)).split("\n");
  const table = lines.findIndex((line) => /^\s*\[expect\]/.test(line));
  const isEntry = (line: string, at: number) => at > table && line.split("=")[0]?.trim() === buffer;
  return Math.max(lines.findIndex(isEntry), table, 0);
}

/** A name beside the source that no file has yet. */
export async function newLaunchFile(source: string, kernel: string): Promise<string> {
  const folder = path.dirname(source);
  const taken = new Set((await fs.readdir(folder)).map((name) => name.toLowerCase()));
  let name = USUAL_NAME;
  for (let tries = 1; taken.has(name.toLowerCase()); tries++) {
    name = `${kernel}${tries > 1 ? `-${tries}` : ""}.${USUAL_NAME}`;
  }
  return path.join(folder, name);
}

/** The text before the first table. */
function topLevel(text: string): string {
  return text.split(/^[ \t]*\[+[A-Za-z]/m)[0] ?? "";
}

/** UTF-8, or UTF-16 with a byte-order mark, as clstep reads it. */
function decode(bytes: Uint8Array): string {
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0] ?? 0];
  return new TextDecoder(encoding).decode(bytes);
}
