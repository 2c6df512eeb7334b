// What a debugging session teaches: its findings, and the options that a program builds with.

import * as vscode from "vscode";

import type { BuildOptions } from "../buildOptions";
import { atFinding } from "../debug/configurations";
import type { FindingEvent, Position } from "../shared/protocol";
import { findingProblem } from "./problem";
import type { Problems } from "./problems";

const OWNER = "session ";

export function learnFromSessions(
  problems: Problems,
  buildOptions: BuildOptions,
): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.debug.registerDebugAdapterTrackerFactory("clstep", {
      createDebugAdapterTracker(session) {
        // A session that starts at one finding does not meet all the others again.
        if (!session.configuration.__isAtProblem) problems.set(ownerOf(session), []);
        return undefined;
      },
    }),
    vscode.debug.onDidReceiveDebugSessionCustomEvent(({ session, event, body }) => {
      if (event === "clstep/finding") {
        addFinding(problems, session, body as FindingEvent);
      } else if (event === "clstep/position" && session.configuration.program) {
        const { source, options } = (body as Position).launch ?? {};
        if (!source || options == null) return;
        void buildOptions.learn(vscode.Uri.file(source), { options, cwd: cwdOf(session) });
      }
    }),
    // Only another session can say whether a finding in a changed file is still there.
    vscode.workspace.onDidSaveTextDocument((saved) => {
      for (const owner of problems.ownersIn(saved.uri).filter((it) => it.startsWith(OWNER))) {
        const others = problems.of(owner).filter(({ uri }) => uri.fsPath !== saved.uri.fsPath);
        problems.set(owner, others);
      }
    }),
  );
}

function addFinding(problems: Problems, session: vscode.DebugSession, finding: FindingEvent): void {
  if (finding.file === null) return;
  const problem = findingProblem(finding, cwdOf(session));
  if (finding.flags.length > 0) {
    problem.offerDebugging(atFinding(session.configuration, finding.flags));
  }
  problems.set(ownerOf(session), [...problems.of(ownerOf(session)), problem]);
}

function ownerOf({ configuration: { launch, program, args } }: vscode.DebugSession): string {
  return OWNER + JSON.stringify([launch, program, args]);
}

function cwdOf(session: vscode.DebugSession): string {
  return (session.configuration.cwd as string | undefined) ?? process.cwd();
}
