"""Install the extension from a git clone, the PGXN archive and the Debian package, and use it.

Each goes into its own private copy of the server.
"""

import argparse
import json
import zipfile
from pathlib import Path

from scripts.postgres import (
    CHECKOUT,
    CommandError,
    Installation,
    Server,
    exit_with,
    run,
    scratch_folder,
)


def install_clone(installation: Installation, scratch: Path) -> None:
    clone = scratch / "clone"
    run("git", "clone", "--quiet", CHECKOUT, clone)
    installation.install(build=clone, source=clone)


def install_archive(installation: Installation, scratch: Path, archive: Path) -> None:
    with zipfile.ZipFile(archive) as contents:
        contents.extractall(scratch)
    source = scratch / archive.stem
    meta = json.loads((source / "META.json").read_text())
    for field in ("file", "docfile"):
        if not (source / meta["provides"]["columnar"][field]).is_file():
            raise CommandError(f"the {field} that META.json names is not in the archive")
    installation.install(build=source, source=source)


def install_deb(installation: Installation, package: Path) -> None:
    """apt checks the dependencies against this system; dpkg installs below the private root."""
    run("apt-get", "install", "--simulate", package.resolve())
    installation.copy_server()
    (installation.root / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={installation.root}", f"--log={installation.root}/dpkg.log",
        "--force-depends,not-root,bad-path", "--install", package)


def check_query(installation: Installation, folder: Path) -> None:
    server = Server(installation, folder)
    with server.running({}):
        answer = server.sql(
            "CREATE EXTENSION columnar",
            "CREATE TABLE t USING columnar AS SELECT generate_series(1, 100000) AS n",
            "DELETE FROM t WHERE n > 50000",
            "SELECT sum(n) FROM t",
        )
    if answer != "1250025000":
        raise CommandError(f"wrong answer: {answer}")
    print(f"ok     {folder.name}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("deb", type=Path)
    arguments = parser.parse_args()
    with scratch_folder() as scratch:
        installation = Installation(scratch / "root")
        install_clone(installation, scratch)
        check_query(installation, scratch / "git-clone")
        install_archive(installation, scratch, arguments.archive)
        check_query(installation, scratch / "pgxn-archive")
        install_deb(installation, arguments.deb)
        check_query(installation, scratch / "debian-package")
    return 0


if __name__ == "__main__":
    exit_with(main)
