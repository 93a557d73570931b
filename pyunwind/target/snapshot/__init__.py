"""Snapshots: what a walk read from a target, written down so that it can be walked again anywhere."""
