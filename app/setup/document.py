"""Changing what was drawn in a settings file, and nothing else in it."""

import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.container import Container
from tomlkit.items import Comment, Item, Table, Whitespace

from isoline.config import flattened, read_config
from isoline.pipeline import OutputError
from isoline.setup.shapes import KINDS, MARKS, MEASURES, Shape
from isoline.sinks.files import check_output

BOM = "\ufeff"
Edit = tuple[Shape | None, Shape | None]  # as it was opened, and as it is now


def _entries(kind: str, value: Any) -> list[Shape | None]:
    """What an option holds, in any of the ways that it can be written."""
    texts = flattened(kind, value)
    listed = texts if isinstance(texts, list) else [texts]
    return [Shape.from_option(kind, text, number) for number, text in enumerate(listed, 1)]


def _plain(number: float) -> float:
    return int(number) if float(number).is_integer() else number


def _is_heading(item: Item) -> bool:
    return isinstance(item, Table) and not item.is_super_table()


def _insert(container: Container, key: str, value: Any) -> None:
    """After the last value. Appending would come between the next heading and its comment."""
    body = container.body
    end = next((at for at, (_, item) in enumerate(body) if _is_heading(item)), len(body))
    values = [at for at in range(end) if body[at][0]]
    at = values[-1] + 1 if values else end
    while not values and 0 < at < len(body) and isinstance(body[at - 1][1], Comment | Whitespace):
        at -= 1
        if isinstance(body[at][1], Whitespace):
            break
    if at == len(body):
        container[key] = value
    else:
        container._insert_at(at, key, value)  # tomlkit has no public way to choose the place


class Document:
    """A settings file as it is on disk now, or an empty one."""

    def __init__(self, path: Path) -> None:
        self.path, raw = path, ""
        if path.exists():
            read_config(path)  # which refuses what `track` would
            raw = path.read_bytes().decode()
        self._start, self._newline = BOM * raw.startswith(BOM), "\r\n" if "\r\n" in raw else "\n"
        text = raw.removeprefix(BOM).replace("\r\n", "\n")
        self._toml: Any = tomlkit.parse(text + "\n" * (text[-1:] not in ("", "\n")))

    @property
    def text(self) -> str:
        return tomlkit.dumps(self._toml)

    def _key(self, option: str) -> str:
        """As the file spells it."""
        return next((str(key) for key in self._toml if key.lower() == option), option)

    def _found(self, kind: str) -> list[Shape | None]:
        key = self._key(kind)
        return _entries(kind, self._toml[key].unwrap()) if key in self._toml else []

    def shapes(self) -> list[Shape]:
        return [shape for kind in KINDS for shape in self._found(kind) if shape]

    def set(self, option: str, value: Any) -> None:
        """None takes it out."""
        key = self._key(option)
        if value is None:
            self._toml.pop(key, None)
        elif key in self._toml:
            self._toml[key] = value
        else:
            _insert(self._toml, key, value)

    def apply(self, edits: Sequence[Edit], options: Mapping[str, float | None]) -> None:
        """Make only these changes, so that what an editor or another tab has saved meanwhile stays."""
        for option, value in options.items():
            self.set(option, None if value is None else _plain(value))
        for kind in KINDS:
            found, added = self._found(kind), []
            changed: dict[int, Shape | None] = {}
            for old, new in edits:
                if old != new and kind in (old and old.kind, new and new.kind):
                    same = (at for at, shape in enumerate(found) if shape and old and shape.key == old.key)
                    if (at := next((at for at in same if at not in changed), None)) is not None:
                        changed[at] = new
                    elif new:
                        added.append(new)
            if not (changed or added):
                continue
            if kind in MEASURES:
                shape = added[-1] if added else changed[0]
                self.set(kind, shape and shape.text)
            elif kind in MARKS and isinstance(self._toml.get(self._key(kind), {}), Mapping):
                self._edit_table(kind, changed, added)
            else:
                self._edit_list(kind, found, changed, added)
            left = self._fresh(kind)
            if isinstance(left, Item) and not left.unwrap() and "#" not in left.as_string() + left.trivia.comment:
                self.set(kind, None)

    def _fresh(self, option: str) -> Any:
        """An option's item, parsed again: after a change, tomlkit's views of a table can be out of step with it."""
        self._toml = tomlkit.parse(self.text)
        return self._toml.get(self._key(option))

    def _edit_list(
        self, kind: str, found: list[Shape | None], changed: dict[int, Shape | None], added: list[Shape]
    ) -> None:
        key = self._key(kind)
        value = self._toml.get(key)
        if value is None:
            self.set(kind, tomlkit.array().multiline(True))
        elif not isinstance(value, list) or len(value) != len(found):  # one entry, with no list round it
            self.set(kind, tomlkit.array(f"[{value.as_string()}]"))
        entries = self._toml[key]
        for at, shape in reversed(list(enumerate(found))):
            # One with no name is called by its place, which a deletion would change.
            if shape and kind in MARKS and "=" not in entries[at] and None in changed.values():
                changed.setdefault(at, shape)
            if new := changed.get(at):
                _move(entries, at, new, new.text)
            elif at in changed:
                del entries[at]
        entries.extend(shape.text for shape in added)

    def _edit_table(self, kind: str, changed: dict[int, Shape | None], added: list[Shape]) -> None:
        names = list(self._fresh(kind) or ())
        spares = {at: secrets.token_hex() for at, new in changed.items() if new and new.name != names[at]}
        for at, new in changed.items():
            if new:
                _move(self._fresh(kind), names[at], new, new.corners)
            if at in spares:  # by way of a spare name, since two may swap theirs
                _rename(self._fresh(kind), names[at], spares[at])
            elif not new:
                del self._fresh(kind)[names[at]]
        for at, shape in [*((at, changed[at]) for at in spares), *((-1, shape) for shape in added)]:
            table = self._fresh(kind)
            assert shape
            if shape.name in (table or ()):
                raise OutputError(f"{self.path} has gained a {kind} named {shape.name!r} since this page opened it")
            if at in spares:
                _rename(table, spares[at], shape.name)
            elif table is None:
                text = self.text.rstrip("\n")
                self._toml = tomlkit.parse(
                    text + "\n\n" * bool(text) + tomlkit.dumps({kind: {shape.name: _listed(shape)}})
                )
            elif _is_heading(table):
                _insert(table.value, shape.name, _listed(shape))
            else:
                table[shape.name] = _listed(shape)

    def save(self, inputs: list[Path]) -> None:
        """All of it or none, through any link, and with the permissions that the file had."""
        check_output(self.path, inputs, overwrite=True)
        path = self.path.resolve()
        draft = path.with_name(f".isoline-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)  # first, since it may hold a password
                file.write((self._start + self.text.replace("\n", self._newline)).encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise OutputError(f"{self.path}: {error.strerror}") from None


def _listed(shape: Shape) -> list[list[float]]:
    return [[_plain(x), _plain(y)] for x, y in shape.points]


def _move(holder: Any, key: str | int, shape: Shape, text: str) -> None:
    """Give an entry new points, written as its old ones were. A list is changed in place, for its comments."""
    old, points = holder[key], _listed(shape)
    if not isinstance(old, list):
        holder[key] = text
    elif not isinstance(old[0], list):
        holder[key] = points
    else:
        for at, point in enumerate(points):
            if at == len(old):
                old.append(point)
            elif old[at] != point:
                old[at] = point
        while len(old) > len(points):
            del old[len(old) - 1]


def _rename(table: Any, old: str, new: str) -> None:
    if _is_heading(table):
        table.value._replace(old, new, table[old])  # in its place, below its comment
    else:
        table[new] = table.pop(old)
