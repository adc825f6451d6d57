"""What the operations share."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from ringprint.errors import BadInput
from ringprint.files import cannot_write

PathLike = str | os.PathLike[str]
Progress = Callable[[str], None]  # is told what is going on, in a line


def silent(message: str) -> None:
    """The default Progress."""


def refuse_image(command: str, image: object) -> None:
    """For a command that needs ringprint's own kernel. `image` is a scenario's or a context's."""
    if image:
        raise BadInput(
            f"`ringprint {command}` needs a [program] on ringprint's own kernel, and this is an "
            "[image]. An image can be recorded, replayed, compared, shown and signed."
        )


def make_folder(folder: Path) -> None:
    """Raises BadInput unless `folder` is then one that can be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if isinstance(error, FileExistsError):
            raise BadInput(f"{folder} is not a folder. Choose another.") from None
        raise cannot_write(f"in {folder}", error) from None
