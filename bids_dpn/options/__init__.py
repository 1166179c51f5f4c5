"""Every option, declared once. Flags, configuration files and the options page derive from it."""
