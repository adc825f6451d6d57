"""A [sweep] as the scenarios that it stands for."""

import itertools
import math
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from typing import Any

from ringprint.base.errors import BadInput
from ringprint.scenario import model
from ringprint.scenario.model import SUBJECTS, WITH_ENTRIES, Scenario, Tables, entries_of
from ringprint.scenario.policy_tables import Policy
from ringprint.scenario.problems import suggestion, validated
from ringprint.scenario.table import Table
from ringprint.scenario.values import MAX_COMBINATIONS

SEED = "record.seed"
_TABLES: dict[str, type[Table]] = {
    "program": model.Program,
    "command": model.Command,
    "image": model.Image,
    "machine": model.Machine,
    "record": model.Record,
    "expect": model.Expect,
    "policy": Policy,
    "case": model.Case,
}
_KEYS = [f"{name}.{key}" for name, table in _TABLES.items() for key in table.model_fields]


@dataclass(frozen=True)
class Combination:
    parameters: dict[str, Any]  # each swept key's value, as it was written
    scenario: Scenario

    @property
    def title(self) -> str:
        """As in cpus=2,seed=7. A key is shortened only as far as it stays distinct."""
        short = [key.partition(".")[2] for key in self.parameters]
        names = short if len(set(short)) == len(short) else self.parameters
        values = map(cell_text, self.parameters.values())
        return ",".join(map("{}={}".format, names, values)) or self.scenario.name


class Grid:
    """Raises BadInput unless every combination is a valid scenario. The last key varies fastest."""

    def __init__(self, scenario: Scenario) -> None:
        self._source = f"{scenario.path}: [sweep]"
        self._base = scenario.model_copy(update={"sweep": {}, "measure": {}, "plot": None})
        self.axes = scenario.sweep
        for key in self.axes:
            self._check_key(key)
        if (count := math.prod(map(len, self.axes.values()))) > MAX_COMBINATIONS:
            sizes = " × ".join(f"{len(values):,}" for values in self.axes.values())
            raise BadInput(
                f"{self._source} has {sizes} = {count:,} combinations, and the limit is "
                f"{MAX_COMBINATIONS:,}. List fewer values."
            )
        self._count = count
        self._keys = {
            name: keys
            for name in _TABLES
            if (keys := [key for key in self.axes if key.startswith(f"{name}.")])
        }
        # A table is checked once for each way to set its own keys, whatever the others have.
        self._variants = {
            name: {at: self._variant(name, keys, at) for at in self._positions(keys)}
            for name, keys in self._keys.items()
        }
        next(iter(self)).scenario.check_subject(self._source)
        self._check_titles()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Combination]:
        for positions in self._positions(list(self.axes)):
            at = dict(zip(self.axes, positions, strict=True))
            tables = {
                name: self._variants[name][tuple(at[key] for key in keys)]
                for name, keys in self._keys.items()
            }
            parameters = {key: values[at[key]] for key, values in self.axes.items()}
            yield Combination(parameters, self._base.model_copy(update=tables))

    def subjects(self) -> Iterator[Scenario]:
        """One scenario for each different program, command or image."""
        name = self._base.subject
        for table in self._variants.get(name, {}).values():
            yield self._base.model_copy(update={name: table})

    def _positions(self, keys: Sequence[str]) -> Iterator[tuple[int, ...]]:
        return itertools.product(*(range(len(self.axes[key])) for key in keys))

    def _check_key(self, key: str) -> None:
        name, _, rest = key.partition(".")
        inner, dot, entry = rest.partition(".")
        if f"{name}.{inner}" not in _KEYS or (dot and not (entry and inner in WITH_ENTRIES)):
            raise BadInput(f"{self._source} has {key}, which is no key to sweep. {self._near(key)}")
        if name in SUBJECTS and name != self._base.subject:
            raise BadInput(f"{self._source} has {key}, but there is no [{name}]. {self._near(key)}")
        texts = [cell_text(value) for value in self.axes[key]]
        if len(set(texts)) < len(texts):
            raise BadInput(
                f"{self._source} lists a value of {key} twice. To repeat runs, sweep {SEED}."
            )

    def _check_titles(self) -> None:
        """Results are known by their titles, which only a value with a comma can make equal."""
        if any("," in cell_text(value) for values in self.axes.values() for value in values):
            ((title, count),) = Counter(each.title for each in self).most_common(1)
            if count > 1:
                raise BadInput(
                    f"{self._source} has two combinations named {title}. Change one of the values."
                )

    def _near(self, key: str) -> str:
        others = set(SUBJECTS) - {self._base.subject}
        keys = [each for each in _KEYS if each.partition(".")[0] not in others]
        by_end = {each.partition(".")[2]: each for each in reversed(keys)}
        near = by_end.get(suggestion(key.rpartition(".")[2], by_end) or "") or suggestion(key, keys)
        return f"Did you mean {near}?" if near else 'Write a table and a key, as in "machine.cpus".'

    def _variant(self, name: str, keys: Sequence[str], positions: Sequence[int]) -> object:
        chosen = {key: self.axes[key][at] for key, at in zip(keys, positions, strict=True)}
        if name == "case":
            tables: object = [_changed(case, chosen) for case in self._base.cases]
        else:
            tables = _changed(getattr(self._base, name), chosen)
        return getattr(validated(Tables, {name: tables}, self._source), name)


def _changed(table: Table | None, chosen: dict[str, Any]) -> dict[str, Any]:
    given = {key: getattr(table, key) for key in table.model_fields_set} if table else {}
    for dotted in sorted(chosen):  # a whole table before its entries
        _, key, *entry = dotted.split(".", 2)
        value = chosen[dotted]
        if entry:
            value = {**entries_of(key, given.get(key) or {}), entry[0]: value}
        given[key] = value
    return given


def cell_text(value: object) -> str:
    """A swept value in one line, with a list's items as a shell would take them."""
    match value:
        case bool():
            return str(value).lower()
        case date() | time():
            return value.isoformat()
        case list() | tuple():
            return shlex.join(map(cell_text, value))
        case dict():
            return shlex.join(f"{key}={cell_text(each)}" for key, each in value.items())
    return str(value)
