"""A profile as the plain lines of a collapsed file."""

import tempfile
from pathlib import Path


class Lines:
    """`stacks` holds the names of each line, oldest first, and its weight."""

    def __init__(self, path):
        rows = (line.rpartition(" ") for line in Path(path).read_text().splitlines())
        self.stacks = [(stack.split(";"), float(weight)) for stack, _, weight in rows]
        self.total = self.weight()

    @classmethod
    def of(cls, profile):
        with tempfile.TemporaryDirectory() as folder:
            profile.save(path := Path(folder, "profile.collapsed"))
            return cls(path)

    def having(self, *names):
        return [(frames, weight) for frames, weight in self.stacks if all(name in frames for name in names)]

    def weight(self, *names):
        return sum(weight for _, weight in self.having(*names))

    def percent(self, *names):
        return 100 * self.weight(*names) / self.total

    def incomplete(self, *names):
        return sum(weight for frames, weight in self.having(*names) if frames[0].startswith("[incomplete"))
