"""How unevenly each person moves.

Motion changes correlations by its variance, not by its mean. So a group that moves in bursts differs from one that
moves as much but steadily, and whatever adjusts for mean displacement must adjust for its spread too.
"""

import numpy as np
import pandas as pd

from bids_dpn.cohort.data import Cohort

DECIMALS = 6  # of a millimetre, so that steady motion has no spread from rounding errors


def with_motion_spread(confounds: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Add `sd_fd` to confounds that have `mean_fd`: the SD of displacement over each person's usable volumes."""
    if "mean_fd" not in confounds:
        return confounds
    by_run = []
    for run in range(len(cohort.owners)):
        usable = cohort.displacement(run)[~cohort.repaired_volumes(run)]
        known = usable[~np.isnan(usable)]
        by_run.append(known.std() if len(known) > 1 else np.nan)
    spread = pd.Series(by_run).groupby(cohort.owners).mean().round(DECIMALS)
    return confounds if spread.isna().all() else confounds.assign(sd_fd=spread.to_numpy())
