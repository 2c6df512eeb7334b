"""clstep's part in lldb: the `cl` commands, OpenCL's vectors, and conditions that the emulator
tests itself."""

from __future__ import annotations

import contextlib
import json
import os
import re
import threading
import time
from typing import Any

import lldb
from clstep_tunnel import open_tunnel

VECTORS = "^(u?char|u?short|u?int|u?long|half|float|double)(2|3|4|8|16)$"
POINTERS = r"\*( ?(const|volatile|restrict))*$"

# A condition that we test in lldb's place. It stays in the breakpoint, where the user can see it.
ADOPTED = re.compile(r"1 /\* (.*) \*/", re.DOTALL)
# lldb would show the new thread from another of its own, which spoils a step that has begun by then.
THREAD_SELECTION = re.compile(r"\s*(?:t|thread select)\s+(\d+)\s*")

# The emulator's reply to a command that the next `continue` carries out.
PLANNED = "Continue to go there.\n"
REVERSE = ("reverse-continue", "reverse-finish", "reverse-next", "reverse-step")

# The breakpoints whose commands are our own callback.
adopted_ids: set[int] = set()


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


def condition_at(location: lldb.SBBreakpointLocation) -> str | None:
    condition: str = location.GetCondition() or location.GetBreakpoint().GetCondition() or ""
    adopted = ADOPTED.fullmatch(condition)
    return adopted[1] if adopted else condition or None


def adopt(point: lldb.SBBreakpoint) -> None:
    """lldb knows no OpenCL, and version 14 cannot even compare floats without running code."""
    commands = lldb.SBStringList()
    point.GetCommandLineCommands(commands)
    if commands.GetSize() and point.GetID() not in adopted_ids:
        return
    # A location that has no condition of its own gives that of its breakpoint.
    for holder in [point, *point]:
        condition = holder.GetCondition()
        if condition and not ADOPTED.fullmatch(condition):
            adopted_ids.add(point.GetID())
            point.SetScriptCallbackFunction(f"{__name__}.holds")
            holder.SetCondition(f"1 /* {condition} */")


def send_conditions(target: lldb.SBTarget) -> None:
    if not target.GetProcess().is_alive:
        return
    points = [point for point in target.breakpoint_iter() if point.IsEnabled()]
    for point in points:
        adopt(point)
    locations = [location for point in points for location in point if location.IsEnabled()]
    conditions = [(location.GetLoadAddress(), condition_at(location)) for location in locations]
    # It fails if the program ends meanwhile, and after Ctrl-C.
    with contextlib.suppress(Failure):
        monitor(target.GetDebugger(), f"conditions {json.dumps(conditions)}")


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
    condition = condition_at(location)
    try:
        if condition is None or ask(frame, f"holds {condition}").strip() == "true":
            return True
        # The emulator would have passed this hit, had it known of the location.
        send_conditions(frame.GetThread().GetProcess().GetTarget())
        return False
    except Failure as error:
        value = frame.EvaluateExpression(f"(bool)({condition})")
        if value.GetError().Success():
            return bool(value.GetValueAsUnsigned())
        print(f"The condition of breakpoint {location.GetBreakpoint().GetID()} fails: {error}")
        return True


def set_breakpoint(target: lldb.SBTarget, text: str) -> str:
    location, *condition = re.split(r"\s+if\b", text, maxsplit=1)
    output = run(target.GetDebugger(), f"_regexp-break {location}")
    if condition:
        target.GetBreakpointAtIndex(target.GetNumBreakpoints() - 1).SetCondition(condition[0].strip())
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
        elif name == "connect":
            debugger.HandleCommand(f"process connect {json.dumps('unix-connect://' + open_tunnel(rest))}")
            return
        elif (output := ask(context.GetFrame(), command)) == PLANNED:
            output = run(debugger, "process continue")
        elif name == "show" and debugger.GetUseColor() and os.isatty(1) and not os.environ.get("NO_COLOR"):
            output = ask(context.GetFrame(), f"show-in-colour {rest}")
        else:
            output = monitor(debugger, "messages") + output
        result.AppendMessage(output.rstrip("\n"))
    except (Failure, OSError) as error:
        result.SetError(str(error))


def show_vector(vector: lldb.SBValue, _: dict[str, object]) -> str:
    def show(lane: lldb.SBValue) -> str:
        if lane.GetByteSize() > 1:
            return str(lane.GetValue())
        is_signed = lane.GetTypeName() == "char"
        return str(lane.GetValueAsSigned() if is_signed else lane.GetValueAsUnsigned())

    return "{" + ", ".join(show(lane) for lane in vector) + "}"


def show_pointer(pointer: lldb.SBValue, _: dict[str, object]) -> str:
    """Gives its buffer and index, which lldb puts after the address."""
    address, pointee = pointer.GetValueAsUnsigned(), pointer.GetType().GetPointeeType()
    text = ""
    with contextlib.suppress(Failure):
        text = monitor(pointer.GetTarget().GetDebugger(), f"pointer {address} {pointee.GetByteSize()}").strip()
    # This takes the place of lldb's own summary of a string.
    if not text and address and pointee.GetUnqualifiedType().GetName() == "char":
        string = pointer.GetProcess().ReadCStringFromMemory(address, 1024, lldb.SBError())
        return json.dumps(string, ensure_ascii=False) if string else ""
    return text


def connect(debugger: lldb.SBDebugger) -> None:
    """On quitting, lldb lets go of a process to which it has attached, and kills any other."""
    if plan()["quitting_kills"]:
        debugger.HandleCommand(plan()["connect"])
        return
    target, error = debugger.GetSelectedTarget(), lldb.SBError()
    target.ConnectRemote(debugger.GetListener(), plan()["address"], "gdb-remote", error)
    while error.Success() and target.GetProcess().GetState() == lldb.eStateUnloaded:
        time.sleep(0.01)
    debugger.HandleCommand("process attach --pid 1" if error.Success() else "quit")


def open_session(debugger: lldb.SBDebugger) -> None:
    print(monitor(debugger, "messages"), end="", flush=True)
    if plan()["is_program"]:
        threading.Thread(target=leave_the_terminal, args=[debugger], daemon=True).start()


def leave_the_terminal(debugger: lldb.SBDebugger) -> None:
    """Makes lldb wait while the program runs, rather than read the program's input. It turns
    asynchronous only once its starting commands are done."""
    while not debugger.GetAsync():
        time.sleep(0.05)
    debugger.SetAsync(False)


def run_planned(debugger: lldb.SBDebugger, index: int) -> None:
    """Runs a command of `--ex`. lldb's own `-o` would give up after an error or a finding."""
    command = plan()["commands"][index]
    # Not through Python's own stream, which lldb passes on late.
    os.write(1, f"(lldb) {command}\n".encode())
    process, selection = debugger.GetSelectedTarget().GetProcess(), THREAD_SELECTION.fullmatch(command)
    if selection and process.SetSelectedThreadByIndexID(int(selection[1])):
        status = lldb.SBStream()
        process.GetSelectedThread().GetStatus(status)
        os.write(1, status.GetData().encode())
    else:
        debugger.HandleCommand(command)
    send_conditions(debugger.GetSelectedTarget())


def plan() -> Any:
    """What `clstep debug` wants of an lldb that it has started."""
    return json.loads(os.environ["CLSTEP_LLDB_PLAN"])


def set_up(debugger: lldb.SBDebugger) -> None:
    """Does what `lldb machine -s clstep.lldb` does, whatever the name of their folder."""
    folder = os.path.dirname(__file__)
    with open(os.path.join(folder, "clstep.lldb")) as commands:
        for command in commands:
            if command.startswith("settings"):
                run(debugger, command.strip())
    # The target comes after the settings: it copies them, and commands in this call do not see it.
    debugger.SetSelectedTarget(debugger.CreateTarget(os.path.join(folder, "machine")))
    __lldb_init_module(debugger, {})


def __lldb_init_module(debugger: lldb.SBDebugger, _: dict[str, object]) -> None:
    run(debugger, f"command script add -f {__name__}.cl cl")
    for name in REVERSE:
        run(debugger, f"command alias {name} cl {name}")
    run(debugger, f"type summary add --skip-pointers -x '{VECTORS}' -F {__name__}.show_vector")
    run(debugger, f"type summary add --skip-pointers -x '{POINTERS}' -F {__name__}.show_pointer")
    follow_breakpoints(debugger.GetSelectedTarget())
