"""A backend for each language: its names, its limits, and how its toolchain runs the code."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ensprune._export.backend import Rendered, Runner
from ensprune._export.code.source import context_of, render
from ensprune._export.code.syntax import (
    GoSyntax,
    JavaScriptSyntax,
    JavaSyntax,
    PythonSyntax,
    Syntax,
)
from ensprune._export.names import check_name, name_after
from ensprune._export.program import Program
from ensprune._export.text import Cell, SourceCode, TextBackend, too_large
from ensprune._export.toolchain import run, works
from ensprune._network import Network
from ensprune._table import Table
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import InputError, warn
from ensprune._utils.spelling import parameter

_MOST_NUMBERS = 2_000_000  # in a file: about 50 MB, which is past what anyone would review
_FAILED = "The code did not run"


class CodeBackend(TextBackend):
    """One file in some language."""

    options: ClassVar[tuple[str, ...]] = ("name",)
    syntax: ClassVar[Syntax]
    most_tree_nodes: ClassVar[int] = 1_000_000
    toolchain: ClassVar[list[tuple[str, str]]] = []  # each program, and how to ask its version
    reserved: ClassVar[str] = ""  # words that cannot be its name

    def __init__(self, name: str = "model") -> None:
        check_name(name)
        if name in self.reserved.split():
            raise InputError(
                f"{self.title} does not allow {parameter('name', name)}. Choose another."
            )
        self.name = name

    @classmethod
    def named(cls, name: str) -> Self:
        """Make the backend for a name that a caller of `to_code` gave."""
        return cls(name)

    @classmethod
    def for_file(cls, path: Path, **options: Any) -> Self:
        return cls(**{"name": name_after(path)} | options)

    def render(self, program: Program, sample: Table) -> Rendered[SourceCode]:
        program = program.with_margins()
        if (share := self._share_that_fits(program)) < 1:
            raise too_large(program, self.title, share)
        context = context_of(program, self.syntax)
        absent = [program for program, asking in self.toolchain if not works(program, asking)]
        code = SourceCode(
            target=self.title,
            file_name=self.name + self.suffixes[0],
            source=render(self.title.lower(), name=self.name, **context),
            inputs=program.inputs.named(program.read),
            verified=not absent,
            checks=f"It is unverified, since {absent[0]} was not found."
            if absent
            else "It was run and verified.",
        )
        return self.rendered(code, program)

    def runner(self, rendered: Rendered[SourceCode], program: Program) -> Runner | None:
        if rendered.code.verified:
            return super().runner(rendered, program)
        warn(f"The {self.title} code was not run. {rendered.code.checks}")
        return None

    def _share_that_fits(self, program: Program) -> float:
        body = program.body
        if isinstance(body, Network):
            return _MOST_NUMBERS / body.n_nodes
        n_numbers = body.n_nodes * (1 + body.value.shape[1]) / 2
        return float(min(self.most_tree_nodes / body.n_nodes, _MOST_NUMBERS / n_numbers))

    def _run(
        self, files: dict[str, str], commands: list[list[str]], given: str, **variables: str
    ) -> Floats:
        """Write some files, run commands beside them, and read the numbers that the last prints."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, text in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_text(text, encoding="utf-8")
            for command in commands:
                printed = run(command, _FAILED, given, cwd=folder, env=os.environ | variables)
        return np.array([line.split() for line in printed.splitlines()], float)

    def _driver(self, program: Program) -> str:
        return render(
            f"run_{self.title.lower()}", name=self.name, regression=program.task.regression
        )


def _lines(rows: list[list[Cell]], encoding: str) -> str:
    """Spell rows for a driver: numbers and null as JSON does, and text as "t" and then in hex."""

    def spelt(cell: Cell) -> str:
        if isinstance(cell, str):
            return "t" + cell.encode(encoding, "surrogatepass").hex()
        return json.dumps(cell)

    return "".join(" ".join(map(spelt, row)) + "\n" for row in rows)


class JavaScript(CodeBackend):
    title = "JavaScript"
    suffixes = (".js", ".mjs")
    syntax = JavaScriptSyntax()
    toolchain: ClassVar = [("node", "--version")]

    def answer(self, code: SourceCode, program: Program, rows: list[list[Cell]]) -> Floats:
        files = {"model.mjs": code.source, "run.mjs": self._driver(program)}
        return self._run(files, [["node", "run.mjs"]], _lines(rows, "utf-16-be"))


class Python(CodeBackend):
    title = "Python"
    suffixes = (".py",)
    syntax = PythonSyntax()

    def answer(self, code: SourceCode, program: Program, rows: list[list[Cell]]) -> Floats:
        module: dict[str, Any] = {}
        exec(compile(code.source, code.file_name, "exec"), module)
        given = [
            row if number % 3 else dict(zip(module["columns"], row, strict=True))
            for number, row in enumerate(rows)
        ]
        if program.task.regression:  # So are several outputs, even of classes.
            return np.array(list(map(module.get("predict_proba", module["predict"]), given)))
        predictions = list(map(module["predict"], given))
        indices = list(map(module["classes"].index, predictions))
        return np.column_stack([list(map(module["predict_proba"], given)), indices])


class Java(CodeBackend):
    title = "Java"
    suffixes = (".java",)
    options = ()  # The class must bear its file's name.
    syntax = JavaSyntax()
    most_tree_nodes = 30_000  # A class holds 65,535 constants, and a double counts as two.
    toolchain: ClassVar = [("javac", "-version"), ("java", "-version")]
    reserved = (
        "abstract assert boolean break byte case catch char class const continue default do "
        "double else enum extends false final finally float for goto if implements import "
        "instanceof int interface java long native new null package permits private protected "
        "public record return sealed short static strictfp super switch synchronized this throw "
        "throws transient true try var void volatile while yield "
        "Double IllegalArgumentException Integer Math String StringBuilder System"
    )

    @classmethod
    def named(cls, name: str) -> Self:
        """Name the class as is usual: spam_filter gives SpamFilter."""
        check_name(name)
        return cls(re.sub("(?:^|_)([a-z])", lambda found: found[1].upper(), name))

    @classmethod
    def for_file(cls, path: Path, **options: Any) -> Self:
        if name_after(path) != path.stem or path.stem in cls.reserved.split():
            raise InputError(
                f"A Java class bears the name of its file, and cannot be called {path.stem!r}. "
                "Use a name such as Model.java."
            )
        return cls(path.stem)

    def answer(self, code: SourceCode, program: Program, rows: list[list[Cell]]) -> Floats:
        files = {code.file_name: code.source, "EnspruneRun$.java": self._driver(program)}
        brief = "-XX:TieredStopAtLevel=1"  # Neither runs long enough to repay a slower JIT.
        commands = [
            ["javac", f"-J{brief}", "-cp", ".", *files],
            ["java", brief, "-cp", ".", "EnspruneRun$"],
        ]
        return self._run(files, commands, _lines(rows, "utf-16-be"))


class Go(CodeBackend):
    title = "Go"
    suffixes = (".go",)
    syntax = GoSyntax()
    most_tree_nodes = 300_000  # Its compiler takes about a minute for that many.
    toolchain: ClassVar = [("go", "version")]
    reserved = (
        "break case chan const continue default defer else fallthrough for func go goto if import "
        "init interface main map package range return select struct switch type var"
    )

    def answer(self, code: SourceCode, program: Program, rows: list[list[Cell]]) -> Floats:
        files = {
            "go.mod": "module run\n\ngo 1.17\n",
            "main.go": self._driver(program),
            "model/model.go": code.source,
        }
        # The user's settings may be for another machine, or for a workspace of their own.
        unset = {"GOOS": "", "GOARCH": "", "GOFLAGS": "", "GOWORK": "off", "GO111MODULE": "on"}
        return self._run(files, [["go", "run", "."]], _lines(rows, "utf-8"), **unset)
