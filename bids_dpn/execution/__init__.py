"""Where tasks run, and how finished work is recognised."""
