"""What every table of a scenario has in common."""

from pydantic import (
    BaseModel,
    ConfigDict,
    model_validator,
)


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, table: object) -> object:
        """Takes `Guest-Hash` for `guest_hash`."""
        if not isinstance(table, dict):
            return table
        folded: dict[str, object] = {}
        for key, value in table.items():
            name = key.strip().lower().replace("-", "_")
            if name in folded:
                raise ValueError(f"{name} is given twice, in different spellings; remove one")
            folded[name] = value
        return folded
