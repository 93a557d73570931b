"""What can go wrong. Every message is one sentence that names the cause and the remedy."""


class Error(Exception):
    """The base of every failure that pyunwind reports."""


class UsageError(Error, ValueError):
    """The call itself is wrong: the command line exits with 2."""


class NoSuchProcessError(Error, ProcessLookupError):
    """The process or thread does not exist, or has exited."""


class AccessError(Error, PermissionError):
    """The kernel does not let us look at the process."""


class UnsupportedError(Error):
    """The target's runtime, architecture or layout is not understood."""


class FormatError(Error, ValueError):
    """A profile, snapshot or core file is damaged, too large or of another kind."""


class NoMatchError(Error, LookupError):
    """Nothing in the profile has the name."""


class MissingBinaryWarning(UserWarning):
    """A file that a core had mapped cannot be found, so walks end in its code."""


class RuntimeNotUnderstoodWarning(UserWarning):
    """A runtime's frames cannot be read. Native frames still can."""
