"""Find a Python agent's own modules by reading its import statements, without running them.

A module whose name is computed cannot be found this way. `runner/agent_host.py` reports such
modules when the agent loads them.
"""

import ast
import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

SUFFIXES = (".so", ".py", ".pyc")
"""The suffixes of the files that Python imports, in its order of preference."""
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_IMPORT_FUNCTIONS = ("import_module", "__import__")
_NEVER_TRUE = ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")


@dataclass
class Code:
    """The modules that an agent imports from its own folders."""

    folders: Sequence[Path]
    """The directories in which the agent's imports are looked up, in order."""
    artifacts: Mapping[str, Path]
    """The agent's artifacts, by their import names. They take precedence over `folders`."""
    main: Path | None = None
    """The file of an agent that is named as FILE.py:FUNCTION."""
    files: set[Path] = field(default_factory=set)
    """The module files that have been found so far."""
    top_level: set[Path] = field(default_factory=set)
    """The modules and package directories that hold `files`."""

    def follow(self, name: str) -> None:
        """Add the module with this dotted name, its packages, and all that they import.

        A name such as `nets.*` stands for a module of that package that is chosen at run time.
        """
        first, *rest = name.split(".")
        given = self.artifacts.get(first)
        if not (top := _find(first, [given.parent] if given else self.folders)):
            return
        if name.endswith(".*") and any(top.rglob("*.py")):
            self.top_level.add(top)
        chain = [top]
        for part in rest:
            if not (inner := _find(part, chain[-1:])):
                break
            chain.append(inner)
        for depth, path in enumerate(chain):
            is_package = path.is_dir()
            # A directory without `__init__.py` counts only once a module is found in it.
            if file := _module_file("__init__", path) if is_package else path:
                self.top_level.add(top)
                self.read(file, ".".join([first, *rest][: depth + is_package]))

    def to_copy(self) -> list[Path]:
        """Return the modules and packages that must be stored beside the artifacts.

        A package is copied whole. So what its other modules import is copied too, in case the
        agent loads one of them by a computed name.
        """
        whole = replace(self, files=set(self.files), top_level=set(self.top_level))
        searched: set[Path] = set()
        while packages := whole.top_level - searched:
            searched |= packages
            for top in packages:
                for file in top.rglob("*.py"):
                    whole.read(file, ".".join(file.parent.relative_to(top.parent).parts))
        return sorted(whole.top_level - {self.main, *self.artifacts.values()})

    def read(self, file: Path, package: str) -> None:
        """Add `file`, which belongs to `package`, and everything that it imports."""
        if file not in self.files:
            self.files.add(file)
            for name in _imports(file, package):
                self.follow(name)


def of(file: Path, module: str, workdir: Path, artifacts: Sequence[Path] = ()) -> Code:
    """Find the agent's own modules, starting from `file`, and return them as a `Code`.

    `module` is the dotted name of `file`, or empty for an agent given as FILE.py:FUNCTION.
    """
    given = {import_name(path.name): path for path in artifacts}
    if not module:
        code = Code([file.parent, workdir], given, file)
        code.read(file, "")
        return code
    own = home(file, module)
    if own.parent.name in _LIBRARY_FOLDERS:
        code = Code([workdir], {module.partition(".")[0]: own} | given)
    else:
        code = Code([workdir, own], given)
    code.follow(module)
    return code


def home(file: Path, module: str) -> Path:
    """Return the path that holds the code of the agent whose `module` is in `file`.

    That is `src` for `net.play` in `src/net/play.py`. For a package in `site-packages`, it is only
    the package's own directory, `net`.
    """
    own = outermost(file, module)
    return own if own.parent.name in _LIBRARY_FOLDERS else own.parent


def outermost(file: Path, module: str) -> Path:
    """Return the outermost package of the `module` in `file`, or that file if it is in none."""
    return (file, *file.parents)[module.count(".") + file.name.startswith("__init__.")]


def module_in(folder: Path, module: str) -> Path | None:
    """Return the file that importing `module` from `folder` would load, or None."""
    path: Path | None = folder
    for part in module.split("."):
        path = path and _find(part, [path])
    return _module_file("__init__", path) if path and path.is_dir() else path


def import_name(file_name: str) -> str:
    """Return the name under which a file is imported: `net` for `net.py`.

    A name without a module's suffix is returned unchanged.
    """
    return file_name.partition(".")[0] if file_name.endswith(SUFFIXES) else file_name


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    """Return the package directory or the module file for `name` in `folders`, or None.

    As in Python, a directory without `__init__.py` is the last choice.
    """
    if not name.isidentifier():
        return None
    for folder in folders:
        if _module_file("__init__", folder / name):
            return folder / name
        if file := _module_file(name, folder):
            return file
    return next((folder / name for folder in folders if (folder / name).is_dir()), None)


def _module_file(name: str, folder: Path) -> Path | None:
    """Return the file of the module `name` in `folder`, or None.

    An extension module's file may name its interpreter, as `fast.cpython-311-darwin.so` does.
    """
    tagged = sorted(folder.glob(f"{name}.*.so"))
    plain = (folder / f"{name}{suffix}" for suffix in SUFFIXES)
    return next((path for path in (*tagged, *plain) if path.is_file()), None)


def _imports(file: Path, package: str) -> Iterator[str]:
    """Yield the absolute names that `file`, a module of `package`, imports.

    A file that cannot be parsed yields nothing. The agent's first game reports that error.
    """
    try:
        unread: list[ast.AST] = [ast.parse(file.read_bytes())] if file.suffix == ".py" else []
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    while unread:
        node = unread.pop()
        if isinstance(node, ast.If) and ast.unparse(node.test) in _NEVER_TRUE:
            unread += node.orelse
            continue
        unread += ast.iter_child_nodes(node)
        for name in _names_in(node):
            try:
                yield importlib.util.resolve_name(name, package)
            except ImportError:
                continue


def _names_in(node: ast.AST) -> list[str]:
    """Return the names that one statement or call imports. A relative one begins with dots."""
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases, level=level):
            prefix = "." * level + (f"{module}." if module else "")
            return [prefix + alias.name for alias in aliases]
        case ast.Call(
            func=ast.Name(id=called) | ast.Attribute(attr=called),
            args=[name, *_],
        ) if called in _IMPORT_FUNCTIONS:
            return _names_from(name)
    return []


def _names_from(argument: ast.expr) -> list[str]:
    """Return a literal name as it is, and `nets.*` for `f"nets.{name}"` or `"nets." + name`."""
    match argument:
        case ast.Constant(value=str(name)):
            return [name]
        case (
            ast.JoinedStr(values=[ast.Constant(value=str(start)), *_])
            | ast.BinOp(left=ast.Constant(value=str(start)))
        ) if "." in start:
            return [start.rpartition(".")[0] + ".*"]
    return []
