"""Settings for `pytest --nbval`, which its kernels inherit."""

import os

os.environ["TQDM_DISABLE"] = "1"  # Whether a progress bar appears depends on the clock.


def pytest_collectstart(collector):
    # A slider's HTML holds pixels, which differ between machines. Tables are compared as plain text.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)
