/** Splits a command at spaces outside quotes. A backslash is an ordinary character, as in Windows paths. */
export function splitCommandLine(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** The flags that choose where a session starts. */
const STARTING_FLAGS = ["--item", "--at", "--finding"];

/** Makes flags start a session where `start` says, and no longer where they did. */
export function startingAt(flags: string[], start: string[]): string[] {
  const replaced = start.includes("--launch") ? [...STARTING_FLAGS, "--launch"] : STARTING_FLAGS;
  const isReplaced = (word: string, at: number) =>
    replaced.includes(word.split("=")[0] ?? "") || replaced.includes(flags[at - 1] ?? "");
  return [...flags.filter((word, at) => !isReplaced(word, at)), ...start];
}
