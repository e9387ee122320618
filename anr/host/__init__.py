"""The host: denoisers, streams, pools and chains."""
