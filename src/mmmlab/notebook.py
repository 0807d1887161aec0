"""What every notebook does: check its parameters, speak, show tables and figures, save results."""

import ast
import functools
import html
import io
import os
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import threadpoolctl
from IPython.display import HTML, DisplayHandle, Image, Markdown, display
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from mmmlab import plot, stan
from mmmlab.errors import NotConverged
from mmmlab.files import parameters, writing
from mmmlab.stan import compiler


def plain(text: object) -> str:
    """A user's text, safe to put inside `say`."""
    # JupyterLab finds maths in the rendered page, unless each $ is in an element of its own.
    escaped = re.sub(r"[\\`*_\[\]<>&|~#\n]", lambda mark: f"&#{ord(mark[0])};", str(text))
    return escaped.replace("$", "<span>&#36;</span>")


def say(markdown: str) -> None:
    """Show prose that holds computed numbers."""
    display(Markdown(markdown))


def bullets(lines: Sequence[str]) -> None:
    """Show plain sentences, which may hold a user's text, as a list."""
    if lines:
        say("\n".join(f"- {plain(line)}" for line in lines))


def number(value: float) -> str:
    """About three significant digits, never in powers of ten for a large amount."""
    if pd.isna(value):
        return ""
    if abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if abs(value) >= 0.1 else f"{value:.2g}"


def show(table: pd.DataFrame, digits: int | None = None) -> None:
    """Show a whole table, with its text left as text."""

    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return "" if value is None else str(value)
        return number(value) if digits is None or np.isnan(value) else f"{value:,.{digits}f}"

    text = table.map(cell)
    if "r_hat" in table:
        text["r_hat"] = table["r_hat"].map("{:.3f}".format, na_action="ignore").fillna("")
    if "ess_bulk" in table:
        text["ess_bulk"] = table["ess_bulk"].map(number)
    named = any(table.index.names)
    text = text.reset_index(drop=not named, allow_duplicates=True)
    words = [
        i
        for i, name in enumerate(text.columns)
        if i < table.index.nlevels * named
        or not all(re.match(r"[-+\d]|$", x) for x in text.iloc[:, i])
    ]

    def row(tag: str, cells: Any) -> str:
        sides = ["left" if i in words else "right" for i in range(len(cells))]
        return "<tr>{}</tr>".format(
            "".join(
                f'<{tag} style="text-align:{side}">{html.escape(str(x))}</{tag}>'
                for side, x in zip(sides, cells, strict=True)
            )
        )

    head, body = row("th", text.columns), "\n".join(row("td", x) for x in text.to_numpy())
    wrapper = '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
    parts = f"<thead>{head}</thead>\n<tbody>{body}</tbody>"
    display(HTML(f'{wrapper}<table class="dataframe">{parts}</table></div>'))


def show_stan(name: str, folded: bool = False) -> None:
    """Print a Stan program from the file that runs. A folded one opens at a click."""
    listing = f"```stan\n{compiler.source(name)}```"
    title = f"<summary>Optional reading: stan/{name}.stan</summary>"
    say(f"<details>{title}\n\n{listing}\n\n</details>" if folded else listing)


def _png(figure: Figure) -> bytes:
    plot.space_dates(figure)
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    plt.close(figure)
    return png.getvalue()


@dataclass(frozen=True)
class Run:
    """One execution of a notebook. With no `out`, nothing is written."""

    out: Path | None
    top: DisplayHandle | None  # a place near the top of the notebook, kept for bad news
    results: dict[str, Any] = field(default_factory=dict)

    def record(self, **results: Any) -> None:
        self.results.update(results)
        if self.out:
            writing.write_json(self.out / "results.json", self.results)

    def save(self, name: str, table: pd.DataFrame) -> None:
        if self.out:
            writing.write_csv(self.out / f"{name}.csv", table)

    def figure(self, figure: Figure, name: str, alt: str) -> None:
        """Show a figure and save it. `alt` describes it to a reader who cannot see it."""
        png = _png(figure)
        display(Image(png, alt=alt))
        if self.out:
            with writing.replacing(self.out / "figures" / f"{name}.png") as partial:
                partial.write_bytes(png)

    def sliders(self, draw: Callable[..., Figure], alt: str, **ranges: tuple) -> None:
        """A figure with a slider for each argument, or a still one where nobody can move them."""
        if self.out:
            self.figure(draw(), draw.__name__, alt)
            return
        import ipywidgets

        @functools.wraps(draw)
        def redraw(**values: Any) -> None:
            self.figure(draw(**values), draw.__name__, alt)

        controls = ipywidgets.interactive(redraw, **ranges)
        # A viewer with no kernel falls back on the picture.
        still = {"image/png": _png(draw()), **controls._repr_mimebundle_()}
        display(still, raw=True, metadata={"image/png": {"alt": alt}})

    def require(self, fit: stan.Fit) -> None:
        """Stop, and say so at the top, unless the fit has converged."""
        if fit.problems:
            message = f"The fit has not converged: {'; '.join(fit.problems)}."
            if self.top:
                self.top.update(Markdown(f"> **{message} Nothing below is an answer.**"))
            self.record(converged=False)
            raise NotConverged(message)

    def conclude(self, fit: stan.Fit, estimates: pd.DataFrame, truth: Any = None) -> pd.DataFrame:
        """Save the notebook's main fit as `estimates.csv`, if it has converged."""
        true = estimates.index.map(pd.Series(truth, dtype=float)).to_numpy(float)
        table = estimates.copy()
        table.insert(table.columns.get_loc("ess_bulk") + 1, "truth", true)
        self.record(fit_seconds=fit.seconds, **fit.diagnostics, converged=not fit.problems)
        self.save("unconverged_estimates" if fit.problems else "estimates", table)
        self.require(fit)
        return table

    def stop(self, message: str) -> NoReturn:
        """End the notebook early, and not as a failure."""
        self.record(message=message)
        warnings.filterwarnings("ignore", "To exit: use")
        raise SystemExit(0)


def diagnose(fit: stan.Fit) -> None:
    size, r_hat, divergences, *_ = fit.diagnostics.values()
    say(
        f"{'**Not converged**' if fit.problems else 'Converged'}: the largest R-hat is "
        f"{r_hat:.3f}, the smallest bulk effective sample size is {size:,.0f}, and "
        f"{divergences} of {fit.diverging.size:,} transitions diverged."
    )


def start(namespace: dict[str, Any]) -> Run:
    """Begin a run. Values that papermill passed as text take their declared types in place."""
    hints = namespace.get("__annotations__", {})
    given = {name: namespace[name] for name in hints}
    for cell in namespace.get("In", []):
        if cell.startswith("# Parameters\n"):  # papermill's, which may hold a misspelt name
            names = [
                x.id
                for x in ast.walk(ast.parse(cell))
                if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
            ]
            given |= {name: namespace[name] for name in names}
    namespace.update(parameters.check(given, hints))
    plot.use_style()
    threadpoolctl.threadpool_limits(1)  # the same sums in the same order on any number of cores
    out = os.environ.get("MMMLAB_OUT") or namespace.get("out")
    return Run(Path(out) if out else None, display(HTML(""), display_id=True))
