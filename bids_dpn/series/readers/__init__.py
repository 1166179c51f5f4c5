"""What each app's files say about a series. There is one module for each app."""
