"""What the operations share."""

from ringprint.base.errors import BadInput


def refuse_image(command: str, image: object) -> None:
    """For a command that needs ringprint's own kernel. `image` is a scenario's or a context's."""
    if image:
        raise BadInput(
            f"`ringprint {command}` needs a [program] on ringprint's own kernel, and this is an "
            "[image]. An image can be recorded, replayed, compared, shown and signed."
        )
