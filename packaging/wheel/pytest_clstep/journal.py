"""The file to which the emulator adds a line of JSON each time that it meets a finding or a difference."""

from __future__ import annotations

import json
import os
import tempfile

import pytest


class Journal:
    """Gathers the findings of this process and of those that it starts. Each xdist worker has its own."""

    def __init__(self) -> None:
        self._file = tempfile.NamedTemporaryFile(prefix="clstep-journal-")  # noqa: SIM115
        self._unfinished = b""
        self._environment = pytest.MonkeyPatch()
        self._environment.setenv("CLSTEP_JOURNAL", os.path.abspath(self._file.name))

    def take(self) -> str:
        """The text of the findings since the last call, with one for each cause, and infinities last."""
        *lines, self._unfinished = (self._unfinished + self._file.read()).split(b"\n")
        texts: dict[object, str] = {}
        for finding in sorted(map(json.loads, lines), key=lambda finding: finding.get("is_infinity", False)):
            place = (finding["file"], finding["line"], finding["column"]) if finding.get("file") else finding["message"]
            cause = (finding["kernel"], finding["kind"], finding.get("is_infinity"), place)
            texts.setdefault(cause, finding["text"].rstrip())
        return "\n\n".join(texts.values())

    def close(self) -> None:
        self._environment.undo()
        self._file.close()
