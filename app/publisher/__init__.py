"""`rssnetwork publish`: turns what people star in their readers into the protocol's files. Needs no hub."""
