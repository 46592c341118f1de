"""A fictional network on loopback, which the demo, the tests and the benchmarks crawl."""
