// One check of a kernel: it is compiled, and its launch files are run.

import * as path from "node:path";

import * as vscode from "vscode";

import type { BuildOptions } from "../buildOptions";
import { report, type Outcome } from "../clstep";
import { forLaunchFile } from "../debug/configurations";
import { launchFilesOf, lineOfExpectation } from "../launchFiles";
import type { Expectation, Finding, Span } from "../shared/protocol";
import { count } from "../shared/words";
import { compilerProblem, findingProblem, lineProblem, type Problem } from "./problem";

/** Yields the problems as they are found, so that the compiler's do not wait for a long launch. */
export async function* check(
  source: vscode.Uri,
  buildOptions: BuildOptions,
  signal: AbortSignal,
): AsyncGenerator<Problem[]> {
  const settings = vscode.workspace.getConfiguration("clstep", source);
  const mode = settings.get<"run" | "compile" | "off">("checkOnSave");
  if (mode === "off") return;
  const clstep = (cwd: string, ...args: string[]) =>
    report({ resource: source, cwd, args, signal });

  const launches = await launchFilesOf(source.fsPath);
  if (launches.length === 0) {
    const { cwd, flags } = buildOptions.of(source);
    const built = await clstep(cwd, "build", source.fsPath, ...flags);
    const problems = buildProblems(built, source.fsPath, cwd);
    for (const problem of problems) problem.mayNeedOptions = built.failure !== undefined;
    yield problems;
  }
  for (const { path: launch } of launches) {
    const cwd = path.dirname(launch);
    const built = await clstep(cwd, "build", launch);
    yield buildProblems(built, launch, cwd);
    if (built.failure === undefined && mode === "run") {
      const seconds = settings.get("checkTimeout", 10);
      yield runProblems(await clstep(cwd, "run", launch, `--timeout=${seconds}`), launch);
    }
  }
}

function buildProblems({ failure, lines }: Outcome, input: string, cwd: string): Problem[] {
  const messages = lines.filter((line) => line.type === "diagnostic");
  const problems = messages.map((message) => compilerProblem(message, cwd));
  if (failure !== undefined && !messages.some(({ severity }) => severity === "error")) {
    problems.push(lineProblem(input, 0, failure));
  }
  return problems;
}

async function runProblems({ failure, lines }: Outcome, launch: string): Promise<Problem[]> {
  const problems = failure === undefined ? [] : [lineProblem(launch, 0, failure)];
  for (const line of lines) {
    if (line.type === "expectation") {
      problems.push(await missedExpectation(line, launch));
    } else if (line.type === "finding") {
      const hasPlace = line.file !== null;
      problems.push(hasPlace ? finding(line, launch) : lineProblem(launch, 0, line.message));
    }
  }
  return problems;
}

function finding(found: Finding & Span, launch: string): Problem {
  const problem = findingProblem(found, path.dirname(launch));
  const flags = ["--at", `${found.file}:${found.line}`];
  if (found.work_item) flags.push("--item", found.work_item.join(","));
  if (found.kind === "timeout") {
    problem.message += "\nThe rest is unchecked. The setting clstep.checkTimeout gives more time.";
  } else {
    flags.push("--finding", found.id);
  }
  problem.offerDebugging({ ...forLaunchFile(launch), flags });
  return problem;
}

async function missedExpectation(missed: Expectation, launch: string): Promise<Problem> {
  const { name, mismatches, first } = missed;
  const message =
    `${name} is not as expected in ${count(mismatches, "element")}: ` +
    `${name}[${first.index}] is ${first.emulator}, not ${first.expected}`;
  const problem = lineProblem(launch, await lineOfExpectation(launch, name), message);
  const result = { name, index: first.index };
  problem.offerDebugging({ ...forLaunchFile(launch), stopOnEntry: true, __showResult: result });
  return problem;
}
