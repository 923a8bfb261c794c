"""What `gemmlab bench` is working on. It is redrawn only between rows: a thread would disturb the timing."""

from rich.console import Console
from rich.live import Live
from rich.text import Text

from gemmlab.measure.case import Case
from gemmlab.model import format_shape


class Progress:
    """One line that is overwritten on a terminal, and a line per turn elsewhere."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._turn = 0

    def __enter__(self) -> "Progress":
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, cases: list[Case], turns: int) -> None:
        self._turn += 1
        names = ", ".join(str(case.variant) for case in cases)
        problem = cases[0].problem
        values = "" if problem.values == "uniform" else f" on {problem.values} values"
        line = Text(f"[{self._turn}/{turns}] Measuring {format_shape(problem.shape)}{values}: {names}")
        if self._live.is_started:
            self._live.update(line, refresh=True)
        else:
            self._console.print(line, soft_wrap=True)
