"""A bound on the work that a stranger's file may cause."""


class Budget:
    """Work is counted in steps and not in seconds, so that an answer is the same on any machine."""

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TimeoutError("the file takes too long to read")
