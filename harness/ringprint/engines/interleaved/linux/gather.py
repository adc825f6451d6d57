"""Gathers a command and all that it needs into an archive. Nothing of it runs on the host."""

import contextlib
import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from ringprint.base.errors import BadInput
from ringprint.elf.dynamic import MAGIC, Unloadable, read_linking
from ringprint.engines.interleaved.linux import perl, python
from ringprint.engines.interleaved.linux.libraries import CACHE_PATH, LoaderCache, Process
from ringprint.engines.interleaved.linux.tree import Tree
from ringprint.recording.archive import Entry, EntryKind, join_strings, pack

DEFAULT_ENVIRONMENT = {
    "HOME": "/root",
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "USER": "root",
}
# Linux's own limits.
_FIRST_LINE_BYTES = 256
_MAX_NESTED_SCRIPTS = 5
_MAX_STRING_BYTES = 128 << 10
# Of the arguments and the environment together, counting a pointer to each.
_MAX_STRINGS_BYTES = 1 << 20
_TAKES_A_SCRIPT = re.compile(r"(python|perl|ruby|lua|php)[\d.]*t?|(ba|da|k|z)?sh|node")
_MERGED_FOLDERS = ("/bin", "/sbin", "/lib", "/lib64")


def gather(
    argv: Sequence[str], include: Iterable[str], env: Mapping[str, str], stdin: bytes, folder: Path
) -> bytes:
    """The archive of a command that starts in `folder`. Raises BadInput if it could not start.

    It depends on the files' contents and these settings, and on no file's time or owner.
    """
    include = list(include)
    _check_strings(argv, include, env)
    gathering = _Gathering(Tree(folder), env)
    try:
        gathering.tree.reserve(len(stdin), "stdin")
        program = gathering.add_command(argv)
        for name in include:
            gathering.include(name)
        return pack(gathering.entries(program, argv, stdin))
    except OSError as error:
        raise BadInput(
            f"Cannot take {error.filename} along: {error.strerror}. Make it "
            "readable, or leave it out of command.include."
        ) from None


def _check_strings(argv: Sequence[str], include: Sequence[str], env: Mapping[str, str]) -> None:
    if not argv or not argv[0]:
        raise BadInput("command.argv is empty. Begin it with the program to run.")
    if bad := [name for name in env if not name or "=" in name]:
        raise BadInput(
            f"{bad[0]!r} in command.env cannot be the name of a variable. Write a "
            "name with no = in it."
        )
    if "" in include:
        raise BadInput('command.include has an empty name. The whole folder is ".".')
    strings = [*argv, *(f"{name}={value}" for name, value in env.items())]
    if bad := [string for string in (*strings, *include) if "\0" in string]:
        raise BadInput(
            f"{bad[0][:80]!r} has a zero byte in it, which Linux cannot pass on. Remove that byte."
        )
    sizes = [len(os.fsencode(string)) + 1 for string in strings]
    if max(sizes) > _MAX_STRING_BYTES or sum(sizes) + 8 * len(sizes) > _MAX_STRINGS_BYTES:
        raise BadInput(
            f"The command's arguments and environment are past the limit of "
            f"{_MAX_STRING_BYTES >> 10} KiB each or {_MAX_STRINGS_BYTES >> 20} MiB in all. "
            "Pass long text as a file or on stdin."
        )


class _Gathering:
    def __init__(self, tree: Tree, env: Mapping[str, str]) -> None:
        self.tree = tree
        self._env = env
        self._cache = LoaderCache()
        self._process: Process | None = None  # the latest program to be named
        search_path = env.get("PATH", os.environ.get("PATH", DEFAULT_ENVIRONMENT["PATH"]))
        # The shims of pyenv and its kind are scripts that need the whole of that tool.
        self._path = [each for each in search_path.split(":") if not each.endswith("/shims")]
        self._used_path: set[str] = set()

    def add_command(self, argv: Sequence[str], scripts: Sequence[str] = ()) -> str:
        """Returns the program's path. `scripts` are those that led here, by their first lines."""
        path = argv[0] if "/" in argv[0] else self._on_path(argv[0])
        if not path:
            hint = f"write ./{argv[0]}" if self.tree.on_host(argv[0]).is_file() else "install it"
            raise BadInput(f"{_named(argv[0], scripts)} is not on PATH. To run it, {hint}.")
        self._add_program(path, argv[1:], scripts)
        return path

    def include(self, name: str) -> None:
        path: str | None = name
        if "/" not in name and not self.tree.on_host(name).exists():
            path = self._on_path(name) or self._cache.paths.get(name)
        if not path or not (file := self.tree.on_host(path)).exists():
            place = "" if name.startswith("/") else f" in {self.tree.folder}"
            also = "" if "/" in name else ", nor a program on PATH or a library"
            raise BadInput(
                f"command.include names {name!r}, which is no file{place}{also}. "
                "Correct the name, or remove it."
            )
        real = self.tree.add(path)
        if file.is_dir():
            self._add_needs(self.tree.add_contents(real, _is_users_bytecode))
        elif not file.is_file():
            raise BadInput(
                f"command.include names {name!r}, which is neither a file nor a folder. Remove it."
            )
        elif _is_executable(file) and _first_line(file).startswith(b"#!"):
            self._add_program(path, (), ())
        else:
            self._add_elf(path, real, strict=True)

    def entries(self, program: str, argv: Sequence[str], stdin: bytes) -> list[Entry]:
        loader_cache = self._cache.for_guest(self.tree)
        for link in _MERGED_FOLDERS:  # so that /bin/sh is there if /usr/bin/sh is
            if Path(link).is_symlink() and os.path.realpath(link) in self.tree.paths():
                self.tree.add(link)
        env = {**DEFAULT_ENVIRONMENT, "PATH": self._guests_path(), **self._env}
        working_folder = self.tree.working_folder("\0".join([*argv, *env.values()]))
        files = self.tree.entries(working_folder)
        if loader_cache:
            files[CACHE_PATH] = Entry(EntryKind.FILE, CACHE_PATH, loader_cache)
        for each in map(str, (working_folder, *PurePosixPath(working_folder).parents)):
            files[each] = Entry(EntryKind.FOLDER, each)
        return [
            *(files[path] for path in sorted(files) if path != "/"),
            *([Entry(EntryKind.STDIN, data=stdin)] if stdin else []),
            Entry(EntryKind.WORKING_FOLDER, working_folder),
            Entry(EntryKind.ARGUMENTS, data=join_strings(argv)),
            Entry(EntryKind.ENVIRONMENT, data=join_strings(f"{n}={env[n]}" for n in sorted(env))),
            Entry(EntryKind.PROGRAM, program),
        ]

    def _on_path(self, name: str) -> str | None:
        for folder in self._path:
            path = posixpath.join(folder or ".", name)
            if _is_executable(self.tree.on_host(path)):
                self._used_path.add(folder)
                return path
        return None

    def _guests_path(self) -> str:
        """The default, after any other folders in which programs were found."""
        default = DEFAULT_ENVIRONMENT["PATH"].split(":")
        others = [each for each in self._path if each in self._used_path and each not in default]
        return ":".join([*dict.fromkeys(others), *default])

    def _add_program(self, path: str, arguments: Sequence[str], scripts: Sequence[str]) -> None:
        file, named = self.tree.on_host(path), _named(path, scripts)
        if not file.is_file():
            problem = "is not a file" if file.exists() else "does not exist"
            place = "" if path.startswith("/") else f" in {self.tree.folder}"
            raise BadInput(f"{named} {problem}{place}. Check its path, and build it first.")
        if not _is_executable(file):
            raise BadInput(f"{named} is not executable. If it is a program, run chmod +x on it.")
        real = self.tree.add(path)
        if (line := _first_line(file)).startswith(b"#!"):
            self._add_interpreter(os.fsdecode(line[2:]), (*scripts, path))
            return
        try:
            linking = read_linking(file)
        except Unloadable as error:
            hint = "" if line.startswith(MAGIC) else " A script has to begin with #!."
            if "32-bit x86" in str(error):  # as a Multiboot kernel is
                hint = " If it is a kernel, name it in a scenario's [image] (docs/image-ci.md)."
            raise BadInput(f"{named} cannot be run: it is {error}.{hint}") from None
        process = self._process = Process(self.tree, self._cache, self._env)
        process.start(real, linking, strict=True)
        self._add_standard_libraries(path, real, process)
        name = posixpath.basename(path)
        if name == "env" and (command := _command_of_env(arguments)):
            self.add_command(command, scripts)
        elif _TAKES_A_SCRIPT.fullmatch(name) and not scripts:
            script = next((each for each in arguments if not each.startswith("-")), "")
            with contextlib.suppress(OSError):  # it may be any text, or a file such as /dev/stdin
                if self.tree.on_host(script).is_file():
                    self.tree.add(script)

    def _add_interpreter(self, line: str, scripts: Sequence[str]) -> None:
        if len(scripts) > _MAX_NESTED_SCRIPTS:
            raise BadInput(
                f"{scripts[0]} cannot be run: its interpreters are nested too deeply. "
                "Name a compiled program after #!."
            )
        if line.endswith("\r"):
            raise BadInput(
                f"{scripts[-1]} has Windows line ends, so Linux cannot run it. "
                "Save it with LF line ends."
            )
        interpreter, *argument = re.split(r"[ \t]+", line.strip(" \t"), maxsplit=1)
        if not interpreter:
            raise BadInput(
                f"{scripts[-1]} names no interpreter after #!. Begin it with #!/bin/sh, say."
            )
        self._add_program(interpreter, argument, scripts)

    def _add_standard_libraries(self, path: str, real: str, process: Process) -> None:
        loaded = [real, *process.libraries]
        if interpreter := next(filter(python.is_python, loaded), None):
            self._add_needs(python.add_standard_library(self.tree, path, interpreter))
        for interpreter in filter(perl.is_perl, loaded):
            self._add_needs(perl.add_standard_library(self.tree, interpreter))

    def _add_needs(self, files: Iterable[str]) -> None:
        """Of files that nobody named. They may never be used, so what they lack is no error."""
        for path in list(files):
            if not path.endswith((".py", ".pyc", ".pm", ".pl")):
                self._add_elf(path, path, strict=False)

    def _add_elf(self, path: str, real: str, *, strict: bool) -> None:
        try:
            linking = read_linking(self.tree.on_host(real))
        except Unloadable:  # then it is data
            return
        if linking.loader:
            process = Process(self.tree, self._cache, self._env)
            process.start(real, linking, strict=strict)
            if strict:
                self._add_standard_libraries(path, real, process)
        elif self._process:
            self._process.open(path, linking, strict=strict)


def _named(path: str, scripts: Sequence[str]) -> str:
    return f"{path}, the interpreter of {scripts[-1]}," if scripts else path


def _is_executable(file: Path) -> bool:
    return os.path.isfile(file) and bool(file.stat().st_mode & 0o111)  # noqa: PTH113


def _first_line(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.readline(_FIRST_LINE_BYTES).removesuffix(b"\n").partition(b"\0")[0]


def _is_users_bytecode(path: str) -> bool:
    """Python leaves it wherever it has run, which must not change a fingerprint."""
    return path.endswith("__pycache__/") and not re.search(r"(^|/)lib(64)?/python3", path)


def _command_of_env(arguments: Sequence[str]) -> list[str]:
    """What `env` would run, given these arguments."""
    words = list(arguments)
    while words and (words[0].startswith("-") or "=" in words[0]):
        word = words.pop(0)
        if split := re.match(r"-[iv]*S|--split-string=?", word):
            text = word[split.end() :] or "".join(words[:1])
            try:
                words[: word == split[0]] = shlex.split(text, comments=True)
            except ValueError:
                return []
        elif word in ("-u", "--unset", "-C", "--chdir"):
            del words[:1]
    return words
