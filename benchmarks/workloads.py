"""Real programs to profile. Each prints `ready` and then works until it is killed.

H2, Clojure, Lucene and Tomcat are Debian's `libh2-java`, `clojure`, `liblucene8-java` and `libtomcat10-embed-java`
with `libtomcat10-java`. javac compiles, and Lucene indexes, java.util from the JDK's own sources.
"""

import zipfile
from pathlib import Path
from typing import NamedTuple

from tests.support.build import CACHE, built, compile_java
from tests.support.runtimes import jdk
from tests.support.workloads import Workload

PROGRAMS = Path(__file__).parent / "programs"
JARS = Path("/usr/share/java")


class Program(NamedTuple):
    class_path: str
    arguments: list[str]


def class_path(*parts):
    return ":".join(map(str, parts))


def unpack_java_util(version):
    """The folder that it is in, and its module's."""
    folder = CACHE / f"javac-input-{version}"
    base = folder / "java.base" if version > 8 else folder
    if not folder.exists():
        with zipfile.ZipFile(jdk(version) / ("lib/src.zip" if version > 8 else "src.zip")) as sources:
            sources.extractall(folder, [n for n in sources.namelist() if (folder / n).parent == base / "java/util"])
    return folder, base


def javac(version):
    folder, base = unpack_java_util(version)
    (folder / "classes").mkdir(exist_ok=True)
    own_classes = ["--patch-module", f"java.base={base}"] if version > 8 else ["-XDignore.symbol.file"]
    options = ["-nowarn", "-d", folder / "classes", *own_classes]
    # Before JDK 9 the compiler is not among the JDK's own classes.
    classes = class_path(compile_java(PROGRAMS / "Compile.java"), jdk(version) / "lib/tools.jar")
    return Program(classes, ["Compile", *options, *sorted(base.glob("java/util/*.java"))])


def h2(version):
    return Program(class_path(compile_java(PROGRAMS / "Database.java"), JARS / "h2.jar"), ["Database"])


def clojure(version):
    jars = [JARS / f"{name}.jar" for name in ("clojure", "spec.alpha", "core.specs.alpha")]

    def compile_into(folder):
        options = ["-cp", class_path(PROGRAMS, folder, *jars), f"-Dclojure.compile.path={folder}"]
        return [jdk(8) / "bin/java", *options, "clojure.lang.Compile", "words"]

    return Program(class_path(built([PROGRAMS / "words.clj"], compile_into), *jars), ["words"])


def compiled_against(jars, source, version):
    """The class path for it."""
    jars = class_path(*jars)
    classes = built([source], lambda folder: [jdk(version) / "bin/javac", "-cp", jars, "-d", folder, source])
    return class_path(classes, jars)


def lucene(version):
    classes = compiled_against(JARS.glob("lucene-core-8*.jar"), PROGRAMS / "Search.java", 11)
    return Program(classes, ["Search", *sorted(unpack_java_util(version)[1].glob("java/util/*.java"))])


def tomcat(version):
    jars = [JARS / "tomcat10-embed-core.jar", JARS / "tomcat10-annotations-api.jar"]
    return Program(compiled_against(jars, PROGRAMS / "Server.java", 17), ["Server", str(CACHE / "tomcat")])


WORKLOADS = {"javac": javac, "h2": h2, "tomcat": tomcat, "clojure": clojure, "lucene": lucene}
OLDEST_JDK = {"h2": 11, "lucene": 11, "tomcat": 17}


def names_for(version):
    return [name for name in WORKLOADS if OLDEST_JDK.get(name, 8) <= version]


def command(name, version, flags=()):
    program = WORKLOADS[name](version)
    return [jdk(version) / "bin/java", *flags, "-cp", program.class_path, *program.arguments]


def start(name, version, flags=()):
    """`with start("h2", 17) as workload:` gives its `pid`, and kills it on leaving."""
    return Workload(command(name, version, flags))
