"""`pyunwind include`: for `cc -I"$(pyunwind include)"`."""

import argparse

from pyunwind.labels import get_include


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example: cc -I"$(pyunwind include)" server.c'


def run(arguments: argparse.Namespace) -> None:
    print(get_include())
