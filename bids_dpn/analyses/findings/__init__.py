"""Findings in the signal: when, where and in which direction the series differ, with no model trained."""
