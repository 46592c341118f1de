"""The RSS Network protocol: its three documents and articleKey. Pure functions, no I/O."""
