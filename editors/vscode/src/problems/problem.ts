// The lines of a report, as entries of the Problems view.

import { randomUUID } from "node:crypto";
import * as path from "node:path";

import * as vscode from "vscode";

import { formatId } from "../shared/ids";
import type { CompilerMessage, Finding, Related, Span } from "../shared/protocol";
import { count } from "../shared/words";

const { Error, Warning, Information } = vscode.DiagnosticSeverity;

export class Problem extends vscode.Diagnostic {
  override source = "clstep";
  /** Names it in a link. A link holds no configuration, so that none can start a program of its choice. */
  readonly id = randomUUID();
  /** Starts the debugger at it. */
  configuration?: vscode.DebugConfiguration;
  /** Whether it may come from a macro or a folder that the compiler was not told of. */
  mayNeedOptions = false;

  constructor(
    readonly uri: vscode.Uri,
    range: vscode.Range,
    message: string,
    severity = Error,
  ) {
    super(range, message, severity);
  }

  offerDebugging(configuration: vscode.DebugConfiguration): void {
    this.configuration = configuration;
    const query = JSON.stringify([this.id]);
    const target = vscode.Uri.from({ scheme: "command", path: "clstep.debugHere", query });
    this.code = { value: "Debug here", target };
  }

  /** Equal for one fault that a check and a debugging session have both found. */
  get identity(): string {
    const { line, character } = this.range.start;
    return `${line}:${character} ${this.message.split("\n")[0] ?? ""}`;
  }
}

export function compilerProblem(message: CompilerMessage, cwd: string): Problem {
  const { uri, range } = locate(message, cwd);
  const severity = message.severity === "error" ? Error : Warning;
  const problem = new Problem(uri, range, message.message, severity);
  problem.relatedInformation = related(message.related, cwd);
  return problem;
}

export function findingProblem(finding: Finding & Span, cwd: string): Problem {
  const { uri, range } = locate(finding, cwd);
  const { kind, message, help, work_item: workItem } = finding;
  const times = finding.count > 1 ? `, the first of ${count(finding.count, "time")}` : "";
  const lines = [
    `${kind}: ${message}`,
    workItem && `in work-item ${formatId(workItem)}${times}`,
    help && `help: ${help}`,
  ];
  const text = lines.filter(Boolean).join("\n");
  const problem = new Problem(uri, range, text, kind === "timeout" ? Information : Error);
  problem.relatedInformation = related(finding.related, cwd);
  return problem;
}

/** A problem with a line of a file, counted from 0. */
export function lineProblem(file: string, line: number, message: string): Problem {
  const range = new vscode.Range(line, 0, line, Number.MAX_SAFE_INTEGER);
  return new Problem(vscode.Uri.file(file), range, message);
}

function related(places: Related[], cwd: string): vscode.DiagnosticRelatedInformation[] {
  return places.map((it) => new vscode.DiagnosticRelatedInformation(locate(it, cwd), it.message));
}

function locate({ file, line, column, width }: Span, cwd: string): vscode.Location {
  const start = new vscode.Position(Math.max(line - 1, 0), Math.max(column - 1, 0));
  const uri = vscode.Uri.file(path.resolve(cwd, file));
  return new vscode.Location(uri, new vscode.Range(start, start.translate(0, width)));
}
