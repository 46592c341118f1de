"""Settings of the Python interpreter that suit a process which crawls."""

import gc


def tune_interpreter() -> None:
    """Call once start-up is done."""
    # A batch makes tens of thousands of short-lived objects and no cycles. By default the collector
    # would walk them, and now and then every module too, many times a second.
    gc.freeze()
    gc.set_threshold(30_000, 10, 10)
