"""Size a request or a commit to what has lately got through."""

from dataclasses import dataclass


@dataclass
class Allowance:
    """A number of bytes that should take no longer than `seconds`."""

    size: int
    least: int
    most: int
    seconds: float

    def observe(self, size: int, seconds: float) -> None:
        """It can fall freely, but only double: a quota lets a first burst through at once."""
        fitting = int(size * self.seconds / max(seconds, 1e-6))
        if seconds > self.seconds:
            self.size = max(min(self.size, fitting), self.least)
        elif 2 * size >= self.size:
            self.size = min(max(self.size, fitting), 2 * self.size, self.most)

    def halve(self) -> None:
        self.size = max(self.size // 2, self.least)
