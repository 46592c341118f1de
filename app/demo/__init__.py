"""A made-up network on loopback. The demo, the tests and the benchmarks all crawl it."""
