"""placeholder"""

import pandas as pd


def read_sites(settings):
    s = (
        pd.read_csv(settings.sites)
        if isinstance(settings.sites, str)
        else pd.DataFrame(settings.sites)
    )
    return s, (settings.area.width_m or 2000, settings.area.height_m or 2000), []
