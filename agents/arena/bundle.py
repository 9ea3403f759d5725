"""Users' folders and weights, packed for machines that share no disk with this one."""

import io
import os
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from chinese_ten_env import InputError

from ..evaluation.entrants import Entrant
from ..players.specs import parse_spec
from ..user_code.copies import Imported, Live, import_code

MAX_BYTES = 500 * 10**6


class Bundle:
    """Files keep their places relative to the working folder, so relative paths still hold."""

    def __init__(self) -> None:
        self._home = Path.cwd().resolve()
        self._files: dict[Path, int] = {}
        self._populations: dict[Path, dict[str, Any]] = {}
        self._import_roots: list[Path] = []

    def add_entrant(self, entrant: Entrant) -> Entrant:
        """Pack an entrant's code, and return it as a worker can use it. It holds its weights."""
        members = tuple((share, self.add_entrant(each)) for share, each in entrant.members)
        if original := entrant.original:
            self._add_code(original)
        if isinstance(original, Imported):
            original = replace(original, folder=self.relative(original.folder))
        return replace(entrant, original=original, members=members)

    def add_object(self, value: Any) -> Any:
        """Pack the code that a worker needs to unpickle it."""
        self._add_code(Live(value).frozen())
        return value

    def add_spec(self, text: str) -> str:
        """Pack what a spec in a config needs, and return that spec as a worker can use it."""
        spec = parse_spec(text)
        if spec.members:
            agents = [self.add_spec(str(member.text)) for _, member in spec.members]
            file = Path(f"population-{len(self._populations)}", Path(str(spec.path)).name)
            shares = [share for share, _ in spec.members]
            self._populations[self._home / file] = {"agents": agents, "weights": shares}
            return self.relative(file)
        if spec.code:
            self._add_code(import_code(spec.code).original)
        if (weights := spec.weights_file) and spec.stored:
            data = spec.stored.tensors if weights.suffix.lower() == ".onnx" else ()
            for file in (weights, *map(weights.with_name, data)):
                self._files[Path(os.path.abspath(file))] = file.stat().st_size
        return str(spec.with_paths(self.relative).text)

    def relative(self, path: str | Path) -> str:
        # With "./", a file called greedy is still a file.
        return os.path.join(os.curdir, os.path.relpath(path, self._home))

    def zipped(self) -> bytes | None:
        if not (self._files or self._populations):
            return None
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
            archive.mkdir(_inside(self._home))
            for file in self._files.keys() - self._populations.keys():
                archive.write(file, _inside(file))
            for file, listed in self._populations.items():
                import tomli_w

                archive.writestr(_inside(file), tomli_w.dumps(listed))
        return content.getvalue()

    def places(self) -> tuple[str, list[str]]:
        """Where the archive has the working folder, and the folders to import from."""
        return _inside(self._home), [_inside(root) for root in self._import_roots]

    def _add_folder(self, top: Path) -> None:
        size = sum(self._files.values())
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = [name for name in subfolders if _is_sent(Path(folder, name))]
            for file in (Path(folder, name) for name in names):
                if file not in self._files and _is_sent(file) and file.is_file():
                    self._files[file] = file.stat().st_size
                    size += self._files[file]
                if size > MAX_BYTES:
                    raise InputError(
                        f"With {top}, the files to send exceed {MAX_BYTES // 10**6} MB. Work in a "
                        "smaller folder, and put large data on every node at an absolute path."
                    )

    def _add_code(self, original: Imported | Live) -> None:
        if original.root and (root := Path(original.root)) not in self._import_roots:
            self._import_roots.append(root)
            self._add_folder(root)
            self._add_folder(self._home)


def _is_sent(path: Path) -> bool:
    """All but hidden files, caches and virtual environments."""
    is_environment = any(os.path.exists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return not (path.name.startswith(".") or path.name == "__pycache__" or is_environment)


def _inside(path: Path) -> str:
    return path.relative_to(path.anchor).as_posix()
