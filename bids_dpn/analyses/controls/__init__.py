"""Checks that a result does not rest on covariates, site or motion, and that its maps mean something."""
