"""Print the options page."""

from bids_dpn.options.usage import options_page

print(options_page())
