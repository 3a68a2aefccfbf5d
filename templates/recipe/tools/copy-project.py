"""copy-project FROM TO PATH...: copies these paths of the project, without what it ignores."""

import os
import shutil
import sys
from pathlib import Path

from pathspec import PathSpec, RegexPattern

NEVER: set[str] = {".git", "__pycache__", ".DS_Store", ".imagegen", ".matrix.lock.staging"}
RENDERED: set[str] = {"generated", "matrix.lock", ".github"}
# The patterns of one ignore file, with its folder.
Rules = tuple[Path, PathSpec]

top: Path = Path(sys.argv[1])
target: Path = Path(sys.argv[2])
# imagegen hands over a copy from which it has left them out already.
is_filtered: bool = (top / ".imagegen/filtered").exists()


def read(folder: Path, name: str, ignores_from: Path) -> Rules:
    file = folder / name
    lines = file.read_text("utf-8-sig").splitlines() if file.is_file() and not is_filtered else []
    if name != ".gitignore":
        # Docker's patterns start at their own folder.
        lines = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
        lines = [
            "!" * line.startswith("!") + os.path.normpath("/" + line.lstrip("!/")) for line in lines
        ]
    spec = PathSpec.from_lines("gitwildmatch", lines)
    # A path that the matrix names is wanted, even if it is ignored.
    named = f"{ignores_from.relative_to(folder)}/" if folder in ignores_from.parents else None
    return folder, PathSpec([it for it in spec.patterns if not (named and matches(it, named))])


def matches(pattern: RegexPattern, name: str) -> bool:
    return pattern.include is not None and pattern.regex.match(name) is not None


def ignores(all_rules: list[Rules], path: Path) -> bool:
    """The last pattern that matches decides."""
    end = "/" if path.is_dir() and not path.is_symlink() else ""
    verdicts = [
        pattern.include
        for folder, spec in all_rules
        for pattern in spec.patterns
        if matches(pattern, f"{path.relative_to(folder)}{end}")
    ]
    return bool(verdicts) and verdicts[-1]


def copy(path: Path, named: Path, git: list[Rules], docker: list[Rules]) -> None:
    to = target / path.relative_to(top)
    is_rendered = path.parent == top and path.name in RENDERED
    if path != named and (path.name in NEVER or is_rendered or ignores(git, path)):
        return
    is_kept = path == named or not ignores(docker, path)
    is_folder = path.is_dir() and not path.is_symlink()
    if is_kept and not os.path.lexists(to):
        to.parent.mkdir(parents=True, exist_ok=True)
        if is_folder:
            to.mkdir()
        elif path.is_symlink():
            to.symlink_to(os.readlink(path))
        else:
            shutil.copyfile(path, to)
            to.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
    # Docker lets a later pattern bring back a file of an excluded folder.
    if is_folder:
        inner = [*git, read(path, ".gitignore", named)]
        for entry in sorted(path.iterdir()):
            copy(entry, named, inner, docker)


for named in (top / name for name in sys.argv[3:]):
    # The stage that stands in for the project has this one folder on Docker, and none on Buildah.
    if not named.exists() or set(os.listdir(top)) <= {".none"}:
        sys.exit("the project is missing: add --build-context project=FOLDER, naming the matrix's")
    above = [folder for folder in reversed(named.parents) if folder.is_relative_to(top)]
    names = [".containerignore", ".dockerignore"]
    docker = [read(folder, name, named) for folder in dict.fromkeys([top, named]) for name in names]
    copy(named, named, [read(folder, ".gitignore", named) for folder in above], docker)
