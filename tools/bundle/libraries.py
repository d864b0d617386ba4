"""Which libraries a bundle carries, and their licences."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_LEFT_OUT = {"torch", "huggingface-hub"}  # tokenizers asks for the second, but only to download
# Of Linux's own libraries, those that a desktop may lack. The others must be the desktop's, to
# suit its drivers and fonts. The two halves of xkbcommon crash unless they are of one version.
_FROM_LINUX = re.compile(
    r"lib(python|ffi|bz2|lzma|mpdec|uuid|xkbcommon"
    r"|xcb-(cursor|icccm|image|keysyms|render-util|shape|util|xkb))"
)
_LICENCE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)


def needed_by(name: str) -> set[str]:
    """Name an installed package, and all that it depends on."""
    found = {canonicalize_name(name)}
    for each in map(Requirement, metadata.requires(name) or []):
        applies = not each.marker or each.marker.evaluate({"extra": ""})
        if applies and canonicalize_name(each.name) not in _LEFT_OUT:
            found |= needed_by(each.name)
    return found


def other_modules() -> list[str]:
    """List what else is installed, so that a library's optional imports bring none of it."""
    needed = needed_by("treelens")
    return [
        module
        for module, packages in metadata.packages_distributions().items()
        if needed.isdisjoint(map(canonicalize_name, packages))
    ]


def is_of_the_system(file: str) -> bool:
    is_library = Path(file).name.startswith("lib") and Path(file).is_absolute()
    is_of_a_package = Path(file).resolve().is_relative_to(Path(sys.prefix).resolve())
    return sys.platform == "linux" and is_library and not is_of_a_package


def is_left_to_the_desktop(file: str) -> bool:
    return is_of_the_system(file) and not _FROM_LINUX.match(Path(file).name)


def write_licences(folder: Path, binaries: list[str]) -> None:
    def copy(file: Path, name: str) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)

    shutil.copytree(Path(__file__).with_name("licences"), folder)
    for name in needed_by("treelens") - {"treelens"}:
        package = metadata.distribution(name)
        place = f"{name}-{package.version}"
        for file in package.files or []:
            top, _, rest = file.as_posix().partition("/")
            if top.endswith(".dist-info") and (_LICENCE.search(rest) or rest == "METADATA"):
                copy(Path(file.locate()), f"{place}/{rest.removeprefix('licenses/')}")
    places = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    licence = next(file for place in places for file in place.glob("LICENSE*"))
    copy(licence, f"python-{platform.python_version()}/LICENSE.txt")
    for library in filter(is_of_the_system, binaries):
        if Path(library).name.startswith("libpython"):
            continue
        if notice := _debian_notice(Path(library).name):
            copy(notice, f"{notice.parent.name}/copyright")
        else:
            print(f"Add the licence of {library} before you hand the bundle out.", file=sys.stderr)


def _debian_notice(library: str) -> Path | None:
    if not shutil.which("dpkg"):
        return None
    owner = subprocess.run(["dpkg", "-S", f"*/{library}"], capture_output=True, text=True).stdout
    notice = Path("/usr/share/doc", owner.partition(":")[0], "copyright")
    return notice if notice.is_file() else None
