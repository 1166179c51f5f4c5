"""python -m bids_dpn.demo FOLDER [PARTICIPANTS] only writes the study."""

import sys
from pathlib import Path

from bids_dpn.demo import simulate_study

simulate_study(Path(sys.argv[1]), *map(int, sys.argv[2:]))
