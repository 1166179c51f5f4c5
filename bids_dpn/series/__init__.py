"""Finding, extracting and loading the region series of runs."""
