"""clstep's part in gdb: the `cl` commands, and conditions that the emulator tests itself."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import Iterator

import gdb

FOLDER = os.path.dirname(os.path.abspath(__file__))

SETTINGS = [
    "breakpoint pending on",
    "breakpoint always-inserted on",
    "print thread-events off",
    "filename-display basename",
    "may-call-functions off",
    # `cl who` may replay a whole launch before it answers.
    "remotetimeout 1000000",
]
# The arguments of a kernel are long, and the same in every thread.
THREAD_LIST_HOOKS = """\
define info hook-threads
python clstep_arguments = gdb.parameter("print frame-arguments")
set print frame-arguments presence
end
define info hookpost-threads
python gdb.execute(f"set print frame-arguments {clstep_arguments}")
end
"""
# The emulator's reply to a command that the next `continue` carries out.
PLANNED = "Continue to go there.\n"
REVERSE = ("reverse-continue", "reverse-finish", "reverse-next", "reverse-step")
# These run to a hidden breakpoint of gdb's, with all threads unless told otherwise.
RUNNING_TO_A_PLACE = ("advance", "finish", "until")
# A vector literal's elements, which may hold parentheses three deep.
NESTED = r"(?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*"
VECTOR_LITERAL = re.compile(rf"\(\s*[a-z]+(?:2|3|4|8|16)\s*\)\s*\(({NESTED},{NESTED})\)")
# gdb.breakpoints() leaves out a dprintf, so those are read from `info breakpoints`.
DPRINTF = re.compile(r"^\d+ +dprintf +\w+ +y +(0x\w+).*\n(?:\s+stop only if (.*))?", re.MULTILINE)


def is_stopped() -> bool:
    thread = gdb.selected_thread()
    return thread is not None and not thread.is_running()


def needs_c_mode(expression: str) -> bool:
    """In its OpenCL mode, gdb gives `a && b` the opposite value."""
    if not expression or Holds.CALL.fullmatch(expression):
        return False
    with contextlib.suppress(gdb.error):
        expression = gdb.execute(f"macro expand {expression}", to_string=True) or expression
    return "&&" in expression


def with_workarounds(command: str, expression: str) -> str:
    """Rewrites what gdb would get wrong: `&&`, and `(int2)(1, 2)`, which it takes for a comma operator."""
    expression = VECTOR_LITERAL.sub(r"{\1}", expression)
    return f"{'with language c -- ' if needs_c_mode(expression) else ''}{command} {expression}"


@contextlib.contextmanager
def holding_ctrl_c(is_dropped: bool = False) -> Iterator[None]:
    """Interrupted, gdb would leave the rest of a reply unread, and take it for the next one."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        if is_dropped and signal.SIGINT in signal.sigpending():
            signal.sigwait([signal.SIGINT])
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def monitor(command: str) -> str:
    with holding_ctrl_c():
        reply: str = gdb.execute(f"monitor {command}", to_string=True) or ""
    if reply.startswith("error: "):
        raise gdb.GdbError(reply[len("error: ") :].strip())
    return reply


def show_messages(_event: object = None) -> None:
    """Shows what the emulator has to say, as after a change in an earlier launch."""
    if is_stopped():
        with contextlib.suppress(gdb.error):
            gdb.write(monitor("messages"))


def ask(command: str) -> str:
    """Sends a command that concerns the selected frame."""
    if gdb.selected_thread() is None:
        raise gdb.GdbError("The program is not being run.")
    _, lightweight, thread = gdb.selected_thread().ptid
    return monitor(f"@{lightweight or thread},{gdb.selected_frame().pc()} {command}")


def has_colours() -> bool:
    return os.isatty(1) and bool(gdb.parameter("style enabled")) and not os.environ.get("NO_COLOR")


class PointerPrinter:
    """Shows a pointer as its buffer and index."""

    def __init__(self, text: str) -> None:
        self.text = text

    def to_string(self) -> str:
        return self.text

    @staticmethod
    def find(value: gdb.Value) -> PointerPrinter | None:
        pointer = value.type.strip_typedefs()
        # With a format such as /x, the address itself is wanted. gdb tells of that from 13 on.
        has_format = hasattr(gdb, "print_options") and gdb.print_options().get("format")
        if pointer.code != gdb.TYPE_CODE_PTR or has_format:
            return None
        try:
            text = monitor(f"pointer {int(value)} {pointer.target().sizeof}").strip()
        except (gdb.GdbError, gdb.error):
            return None
        return PointerPrinter(text) if text else None


class OpenClBreakpoint(gdb.Breakpoint):
    """Its condition is OpenCL C, which gdb need not understand."""

    def __init__(self, location: str, source: str) -> None:
        self.source = source
        super().__init__(location)

    def stop(self) -> bool:
        try:
            return ask(f"holds {self.source}").strip() == "true"
        except gdb.GdbError as error:
            gdb.write(f"The condition of breakpoint {self.number} fails: {error}\n")
            return True


class Holds(gdb.Function):
    """$cl_holds("EXPR") tests a condition in OpenCL C, or else in C."""

    CALL = re.compile(r'\$cl_holds\((".*")\)')

    def __init__(self) -> None:
        super().__init__("cl_holds")

    def invoke(self, *arguments: gdb.Value) -> int:
        condition = arguments[0].string()
        try:
            return int(ask(f"holds {condition}").strip() == "true")
        except gdb.GdbError:
            answer = gdb.execute(f"with language c -- output !!({condition})", to_string=True)
            return int(answer or "")


def condition_of(point: gdb.Breakpoint) -> str | None:
    call = Holds.CALL.fullmatch(point.condition or "")
    condition: str | None = json.loads(call[1]) if call else point.condition
    return getattr(point, "source", condition)


class Print(gdb.Command):
    """Print the value of an expression, with the formats and options of `call`.
What gdb cannot evaluate, such as a call of a function, is handed to `cl print`."""

    def __init__(self) -> None:
        super().__init__("print", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        try:
            is_plain = not argument.startswith("/") and "=" not in argument.replace("==", "")
            if is_plain and VECTOR_LITERAL.search(argument):
                gdb.write(ask(f"print {argument}"))
            else:
                gdb.execute(with_workarounds("call", argument))
        except gdb.error as error:
            try:
                gdb.write(ask(f"print {argument}"))
            except (gdb.GdbError, gdb.error):
                raise gdb.GdbError(str(error)) from None


class SetVariable(gdb.Command):
    """Evaluate an assignment, and print nothing."""

    def __init__(self) -> None:
        super().__init__("set variable", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        # Messages would be swallowed with the value.
        gdb.events.memory_changed.disconnect(show_messages)
        try:
            gdb.execute(with_workarounds("output", argument), to_string=True)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None
        finally:
            gdb.events.memory_changed.connect(show_messages)
            show_messages()


class Cl(gdb.Command):
    """Ask about the kernel's work-items. `cl help` lists the commands."""

    NAMES = ("across", "break", "buffers", "end", "findings", "help", "item", "launch", "print", "show", "who", "why")

    def __init__(self) -> None:
        super().__init__("cl", gdb.COMMAND_USER)

    def complete(self, text: str, word: str) -> int | list[str]:
        if " " in text:
            return gdb.COMPLETE_EXPRESSION
        return [name for name in self.NAMES if name.startswith(text)]

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        name, _, rest = argument.strip().partition(" ")
        if name == "break":
            location, *condition = re.split(r"\s+if\b", rest, maxsplit=1)
            if condition:
                OpenClBreakpoint(location, condition[0].strip())
            else:
                gdb.Breakpoint(location)
        elif name == "connect":
            sys.path.insert(0, FOLDER)
            from clstep_tunnel import open_tunnel

            try:
                path = open_tunnel(rest)
            except OSError as error:
                raise gdb.GdbError(str(error)) from error
            gdb.execute(f"target remote {path}")
        elif name == "show" and has_colours():
            gdb.write(ask(f"show-in-colour {rest}"))
        elif name in REVERSE:
            gdb.execute(argument)
        else:
            # The emulator hears of Ctrl-C from clstep, and answers with what it has.
            with holding_ctrl_c(is_dropped=True):
                reply = ask(argument)
            if reply == PLANNED:
                gdb.execute("continue")
            else:
                gdb.write(monitor("messages") + reply)


class Pins:
    """Keeps `watch in[5]` on the same memory in launches where `in` is another buffer, or none.
    While gdb parses the expression, each pointer parameter is a macro for its present value."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.count = 0
        # A command that fails runs no hook after it.
        gdb.events.stop.connect(self.remove)

    def add(self) -> None:
        self.remove()
        symbols: dict[str, gdb.Symbol] = {}
        with contextlib.suppress(RuntimeError):
            block: gdb.Block | None = gdb.selected_frame().block()
            while block is not None and not block.is_global:
                symbols = {**{symbol.name: symbol for symbol in block}, **symbols}
                block = block.superblock
        members: set[str] = set()
        for symbol in symbols.values():
            add_members(symbol.type, members, set())
        for name, symbol in symbols.items():
            if symbol.is_argument and not symbol.needs_frame and name not in members:
                self.pin(name, symbol.value())

    def pin(self, name: str, value: gdb.Value) -> None:
        if value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
            self.count += 1
            gdb.execute(f"set $clstep_pin_{self.count} = {name}")
            gdb.execute(f"macro define {name} $clstep_pin_{self.count}")
            self.names.append(name)

    def finish(self) -> None:
        """gdb would watch a bare macro by single steps."""
        newest = gdb.breakpoints()[-1]
        if (name := newest.expression or "") in self.names:
            newest.delete()
            gdb.write(f"`{name}` never changes, so that is deleted. Watch an element, such as `{name}[0]`.\n")
        self.remove()

    def remove(self, _event: object = None) -> None:
        while self.names:
            gdb.execute(f"macro undef {self.names.pop()}")


def add_members(outer: gdb.Type | None, members: set[str], seen: set[str]) -> None:
    """Adds the names of all members that can be reached from a type."""
    if outer is None or str(outer) in seen:
        return
    seen.add(str(outer))
    outer = outer.strip_typedefs()
    if outer.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY):
        add_members(outer.target(), members, seen)
    elif outer.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        for field in outer.fields():
            members.add(field.name or "")
            add_members(field.type, members, seen)


class Hooks:
    """Tells the emulator of the conditions, and the user of each change of work-item."""

    def __init__(self) -> None:
        self.conditions = "[]"
        self.work_item = ""
        self.is_locked = False
        gdb.events.breakpoint_created.connect(self.send_conditions)
        gdb.events.breakpoint_modified.connect(self.send_conditions)
        gdb.events.breakpoint_deleted.connect(self.send_conditions)
        gdb.events.stop.connect(self.stopped)
        gdb.events.memory_changed.connect(show_messages)

    def send_conditions(self, _event: object = None) -> None:
        for point in gdb.breakpoints():
            if needs_c_mode(point.condition or ""):
                point.condition = f"$cl_holds({json.dumps(point.condition)})"
        listing = gdb.execute("info breakpoints", to_string=True) or ""
        self.send(
            [
                (location.address, condition_of(point))
                for point in gdb.breakpoints()
                if point.enabled and point.type == gdb.BP_BREAKPOINT
                # Before gdb 13 there are no locations, and gdb tests all conditions itself.
                for location in getattr(point, "locations", [])
                if location.enabled and location.address is not None
            ]
            + [(int(address, 16), condition or None) for address, condition in DPRINTF.findall(listing)]
        )

    def run_to_a_place(self, is_a_line: bool) -> None:
        """Keeps to the selected work-item. A line's own condition must not hide gdb's breakpoint."""
        if gdb.parameter("scheduler-locking") == "step":
            gdb.execute("set scheduler-locking on", to_string=True)
            self.is_locked = True
        if is_a_line:
            self.send([])

    def before_continuing(self) -> None:
        if self.is_locked and is_stopped():
            gdb.execute("set scheduler-locking step", to_string=True)
            self.is_locked = False
        self.send_conditions()

    def send(self, listed: list[tuple[int, str | None]]) -> None:
        conditions = json.dumps(listed)
        if conditions != self.conditions and gdb.selected_thread() is not None:
            try:
                monitor(f"conditions {conditions}")
                self.conditions = conditions
            except gdb.error:
                pass  # The kernel is running; the next stop sends them.

    def stopped(self, _event: object = None) -> None:
        if not is_stopped():
            return
        self.before_continuing()
        if not self.work_item:
            gdb.execute("set scheduler-locking step", to_string=True)
            gdb.write(monitor("messages"))
        try:
            work_item = ask("item")
        except gdb.GdbError:
            work_item = "The host program is running its own code.\n"
        if work_item != self.work_item:
            self.work_item = work_item
            gdb.write(work_item)


try:
    gdb.execute("set architecture i386:x86-64", to_string=True)
except gdb.error:
    gdb.write("error: clstep shows kernels as x86-64 code, which this gdb lacks; use gdb-multiarch\n", gdb.STDERR)
    gdb.execute("quit 2")
for setting in SETTINGS:
    gdb.execute(f"set {setting}")
if gdb.selected_thread() is None:
    # Loaded from here, gdb does not say that it has no debugging symbols: the kernels bring them.
    machine = os.path.join(FOLDER, "machine")
    gdb.execute(f"file {json.dumps(machine, ensure_ascii=False)}", to_string=True)
gdb.execute(THREAD_LIST_HOOKS)
gdb.pretty_printers.append(PointerPrinter.find)
Cl()
Holds()
Print()
SetVariable()
clstep_hooks = Hooks()
for name in RUNNING_TO_A_PLACE:
    gdb.execute(f"define hook-{name}\npython clstep_hooks.run_to_a_place({name != 'finish'})\nend")
clstep_pins = Pins()
for name in ("awatch", "rwatch", "watch"):
    gdb.execute(f"define hook-{name}\npython clstep_pins.add()\nend")
    gdb.execute(f"define hookpost-{name}\npython clstep_pins.finish()\nend")
gdb.execute("define hook-continue\npython clstep_hooks.before_continuing()\nend")
clstep_hooks.stopped()
