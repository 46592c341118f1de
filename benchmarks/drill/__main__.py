"""The fault drill: real hub processes on SQLite, a made-up network on loopback, and things going wrong.

python -m benchmarks.drill               # every section, in 10 to 20 minutes
python -m benchmarks.drill kill disk     # some of them
"""

import argparse
import random
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from app.demo.loopback import LoopbackWeb
from benchmarks.drill.crashes import kill_during_crawls, terminate_during_crawls
from benchmarks.drill.disk import fill_the_disk
from benchmarks.drill.flood import flood
from benchmarks.drill.rig import DrillError, Rig
from benchmarks.drill.soak import soak

SECTIONS = {
    "kill": lambda rig, options: kill_during_crawls(rig, options.kills),
    "sigterm": lambda rig, options: terminate_during_crawls(rig),
    "disk": lambda rig, options: fill_the_disk(rig, may_mount=not options.no_mount),
    "flood": lambda rig, options: flood(rig),
    "soak": lambda rig, options: soak(rig, options.minutes * 60),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--minutes", type=float, default=5, help="of the soak")
    parser.add_argument("--no-mount", action="store_true", help="limit file sizes instead of filling a tmpfs")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section named {min(unknown)}")

    failed = False
    with tempfile.TemporaryDirectory(prefix="drill-") as name, LoopbackWeb(Path(name)) as web:
        rig = Rig(Path(name), web, random.Random(options.seed))
        print(f"Seed {options.seed}. {rig.network}", flush=True)
        for section in options.sections or SECTIONS:
            with closing(rig):
                try:
                    print(f"ok    {section}: {SECTIONS[section](rig, options)}", flush=True)
                except DrillError as error:
                    print(f"FAIL  {section}: {error}", flush=True)
                    failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
