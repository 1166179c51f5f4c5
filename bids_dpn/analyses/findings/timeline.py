"""The tables of what differs when: `moments`, `responses`, and the `signal` and `means` that the report draws."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_dpn.analyses.findings.columns import VERDICT, known_mean
from bids_dpn.analyses.findings.expression import Expression, expression_of, named
from bids_dpn.analyses.findings.film import FilmSeries
from bids_dpn.analyses.findings.held_out import Halves
from bids_dpn.analyses.findings.means import MeanResponse, mean_responses, means_table
from bids_dpn.analyses.findings.moments import Moment, Picking
from bids_dpn.analyses.findings.overall import overall_response
from bids_dpn.analyses.findings.responses import find_responses
from bids_dpn.analyses.findings.yardstick import Yardstick
from bids_dpn.stats.groups import ALPHA

DRAWN_REGIONS = 3
TIMING = ["run", "onset", "duration"]


def timeline_tables(pickings: Sequence[Picking], regions: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], Expression]:
    """Return the four tables, and each person's expression of the significant moments.

    Moments are numbered from the strongest. If none is significant, that one is listed.
    """
    moments = [moment for picking in pickings for moment in picking.moments]
    moments.sort(key=lambda moment: -moment.strength)
    moments = [moment for moment in moments if moment.significant] or moments[:1]

    responses = find_responses(moments, pickings).join(regions, on="region")
    responses["significant"] = responses["p_corrected"] <= ALPHA
    halves = {picking.search.series: Halves(picking) for picking in pickings if picking.moments[0].significant}
    means = {picking.search.series: mean_responses(picking.search.series) for picking in pickings}
    rows, signals, expression = [], [], {}
    for number, moment in enumerate(moments, 1):
        listed = responses[responses["moment"] == number]
        held_out = np.nan
        if moment.significant:
            held_out = halves[moment.search.series].held_out_size(moment)
            expression[named(f"moment {number}", moment.search.series.design)] = _expression(moment, listed)
        rows.append({"moment": number, **_describe(moment, listed, held_out, pickings[0].yardstick)})
        drawn = listed.head(DRAWN_REGIONS if moment.significant else 1)
        signals.append(_signal(moment.search.series, means[moment.search.series], drawn))
    naming = moments[0].search.series.design.naming
    tables = {
        "moments": pd.DataFrame(rows).astype({"overall_response": "str"}),
        "responses": responses[["moment", *naming, *TIMING, *regions.columns, *VERDICT]],
        "signal": pd.concat(signals, ignore_index=True),
        "means": means_table(means, regions["index"]),
    }
    return tables, expression


def _expression(moment: Moment, responses: pd.DataFrame) -> pd.Series:
    """Return each person's expression of a moment's regions, during the moment."""
    series, regions = moment.search.series, responses["region"].to_numpy()
    departures = series.read(volumes=moment.volumes, regions=regions) - series.mean_response[moment.volumes][:, regions]
    return expression_of(known_mean(departures, axis=1), responses["effect"].to_numpy(), series.design)


def _describe(moment: Moment, responses: pd.DataFrame, held_out: float, yardstick: Yardstick) -> dict[str, object]:
    """Return a moment's row, given its responses. Its direction and its effect are those of the leading one."""
    leading = responses.iloc[0]
    n_named = int(responses["significant"].sum())
    return {
        **moment.search.series.timing(moment.volumes),
        "regions": n_named,
        "distributed": moment.significant and not n_named,
        "overall_response": overall_response(moment, yardstick) if moment.significant else None,
        **leading[["index", "name", "higher_in", "effect", "ci_low", "ci_high"]],
        "effect_held_out": np.sign(leading["effect"]) * held_out,
        "p_corrected": moment.p,
        "significant": moment.significant,
    }


def _signal(series: FilmSeries, means: dict[str, MeanResponse], responses: pd.DataFrame) -> pd.DataFrame:
    """Return each group's mean, and its standard error, at every volume in the regions of these responses."""
    regions = responses["region"].to_numpy()
    volumes = pd.DataFrame({"run": series.label, "volume": series.volumes, "time": series.times.round(6)})
    volumes = volumes.assign(**series.design.naming)
    table = volumes.merge(responses[["moment", "index", "name"]], how="cross")
    for side, (mean, error) in means.items():
        table[f"mean_{side}"], table[f"se_{side}"] = mean[:, regions].ravel(), error[:, regions].ravel()
    return table
