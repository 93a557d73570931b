"""Profiles as text for a terminal."""

from typing import TYPE_CHECKING

from pyunwind.text import printable

if TYPE_CHECKING:
    from pyunwind.profile import Profile


def print_top_functions(profile: "Profile", limit: int | None = 10) -> None:
    total = profile.total
    print("  self   total  function")
    for row in profile.functions(limit):
        print(f"{row.self / total:6.1%}  {row.total / total:6.1%}  {printable(row.name)}")
