"""The operator's side: from what people star to the protocol's files. It needs no hub."""
