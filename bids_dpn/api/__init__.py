"""The public Python names, which `bids_dpn` exports."""
