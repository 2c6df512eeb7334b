"""clstep's part in lldb: the `cl` commands, OpenCL's vectors, and conditions that the emulator
tests itself."""

from __future__ import annotations

import contextlib
import json
import os
import re
import threading
import time
from collections.abc import Iterator
from typing import Any

import lldb

VECTORS = "^(u?char|u?short|u?int|u?long|half|float|double)(2|3|4|8|16)$"

# The conditions of `cl break`, by breakpoint. They are OpenCL C, which lldb need not understand.
sources: dict[int, str] = {}


class Failure(Exception):
    pass


def run(debugger: lldb.SBDebugger, command: str) -> str:
    result = lldb.SBCommandReturnObject()
    debugger.GetCommandInterpreter().HandleCommand(command, result)
    if not result.Succeeded():
        raise Failure(re.sub("^error: ", "", result.GetError() or "").strip())
    return str(result.GetOutput() or "")


def monitor(debugger: lldb.SBDebugger, command: str) -> str:
    # As hex, the text passes lldb's own quoting untouched.
    output = run(debugger, f"process plugin packet monitor hex {command.encode().hex()}")
    reply = output.rpartition("  packet: ")[0]
    if reply.startswith("error: "):
        raise Failure(reply[len("error: ") :].strip())
    return reply


def ask(frame: lldb.SBFrame, command: str) -> str:
    """Sends a command that concerns a frame."""
    if not frame.IsValid():
        raise Failure("the program is not stopped")
    thread = frame.GetThread()
    debugger = thread.GetProcess().GetTarget().GetDebugger()
    return monitor(debugger, f"@{thread.GetThreadID()},{frame.GetPC()} {command}")


def conditions(target: lldb.SBTarget) -> Iterator[tuple[int, str | None]]:
    for point in target.breakpoint_iter():
        for location in point:
            if point.IsEnabled() and location.IsEnabled():
                own = location.GetCondition() or point.GetCondition()
                yield location.GetLoadAddress(), sources.get(point.GetID(), own)


def send_conditions(target: lldb.SBTarget) -> None:
    if not target.GetProcess().is_alive:
        return
    # It fails if the program ends meanwhile, and after Ctrl-C.
    with contextlib.suppress(Failure):
        monitor(target.GetDebugger(), f"conditions {json.dumps(list(conditions(target)))}")


def follow_breakpoints(target: lldb.SBTarget) -> None:
    """lldb has no hook before it resumes, so a thread listens for changes of breakpoints."""
    listener = lldb.SBListener("clstep")
    target.GetBroadcaster().AddListener(listener, lldb.SBTarget.eBroadcastBitBreakpointChanged)

    def listen() -> None:
        while target.IsValid():
            if listener.WaitForEvent(1, lldb.SBEvent()):
                send_conditions(target)

    threading.Thread(target=listen, daemon=True).start()


def holds(frame: lldb.SBFrame, location: lldb.SBBreakpointLocation, _: dict[str, object]) -> bool:
    number = location.GetBreakpoint().GetID()
    try:
        if ask(frame, f"holds {sources[number]}").strip() == "true":
            return True
        # The emulator would have passed this hit, had it known of the location.
        send_conditions(frame.GetThread().GetProcess().GetTarget())
        return False
    except Failure as error:
        print(f"The condition of breakpoint {number} fails: {error}")
        return True


def set_breakpoint(target: lldb.SBTarget, text: str) -> str:
    location, _, condition = text.partition(" if ")
    output = run(target.GetDebugger(), f"_regexp-break {location}")
    if condition:
        point = target.GetBreakpointAtIndex(target.GetNumBreakpoints() - 1)
        sources[point.GetID()] = condition
        point.SetScriptCallbackFunction(f"{__name__}.holds")
        send_conditions(target)
    return output


def cl(
    debugger: lldb.SBDebugger,
    command: str,
    context: lldb.SBExecutionContext,
    result: lldb.SBCommandReturnObject,
    _: dict[str, object],
) -> None:
    """Ask about the kernel's work-items. `cl help` lists the commands."""
    name, _space, rest = command.strip().partition(" ")
    try:
        if name == "break":
            output = set_breakpoint(context.GetTarget(), rest)
        elif name == "item" and rest:
            ask(context.GetFrame(), command)
            output = run(debugger, "process continue")
        else:
            output = ask(context.GetFrame(), command)
        result.AppendMessage(output.rstrip("\n"))
    except Failure as error:
        result.SetError(str(error))


def show_vector(vector: lldb.SBValue, _: dict[str, object]) -> str:
    def show(lane: lldb.SBValue) -> str:
        if lane.GetByteSize() > 1:
            return str(lane.GetValue())
        is_signed = lane.GetTypeName() == "char"
        return str(lane.GetValueAsSigned() if is_signed else lane.GetValueAsUnsigned())

    return "{" + ", ".join(show(lane) for lane in vector) + "}"


def connect(debugger: lldb.SBDebugger) -> None:
    """On quitting, lldb lets go of a process to which it has attached, and kills any other."""
    if plan()["quitting_kills"]:
        address = json.dumps(plan()["address"], ensure_ascii=False)
        debugger.HandleCommand(f"process connect --plugin gdb-remote {address}")
        return
    target, error = debugger.GetSelectedTarget(), lldb.SBError()
    target.ConnectRemote(debugger.GetListener(), plan()["address"], "gdb-remote", error)
    while error.Success() and target.GetProcess().GetState() == lldb.eStateUnloaded:
        time.sleep(0.01)
    debugger.HandleCommand("process attach --pid 1" if error.Success() else "quit")


def show_messages(debugger: lldb.SBDebugger) -> None:
    print(monitor(debugger, "messages"), end="", flush=True)


def run_planned(debugger: lldb.SBDebugger, index: int) -> None:
    """Runs a command of `--ex`. lldb's own `-o` would give up after an error or a finding."""
    command = plan()["commands"][index]
    print(f"(lldb) {command}", flush=True)
    debugger.HandleCommand(command)
    send_conditions(debugger.GetSelectedTarget())


def plan() -> Any:
    """What `clstep debug` wants of an lldb that it has started."""
    return json.loads(os.environ["CLSTEP_LLDB_PLAN"])


def __lldb_init_module(debugger: lldb.SBDebugger, _: dict[str, object]) -> None:
    prefix = os.path.join(os.path.dirname(__file__), "work_items.h")
    run(debugger, f"settings set target.expr-prefix {json.dumps(prefix, ensure_ascii=False)}")
    run(debugger, f"command script add -f {__name__}.cl cl")
    run(debugger, f"type summary add --skip-pointers -x '{VECTORS}' -F {__name__}.show_vector")
    follow_breakpoints(debugger.GetSelectedTarget())
