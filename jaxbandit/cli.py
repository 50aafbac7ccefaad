"""The `jaxbandit` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import contextlib
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxbandit
from jaxbandit.errors import InputError, SimulationError, TuningWarning

app = typer.Typer(
    help="Thousands to millions of adversarial bandit runs in parallel.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@contextlib.contextmanager
def _plain_messages() -> Iterator[None]:
    """Print warnings and expected errors as one line each. A traceback is left for bugs."""

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        print(f"warning: {message}", file=sys.stderr, flush=True)

    with warnings.catch_warnings(action="default", category=TuningWarning):
        warnings.showwarning = show
        try:
            yield
        except (InputError, OSError, SimulationError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise typer.Exit(1 if isinstance(error, SimulationError) else 2) from None


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"jaxbandit {version('jaxbandit')}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    # Python drops a KeyboardInterrupt that falls in a callback, such as JAX's after each garbage collection.
    # So Ctrl-C ends the process outright, except while a job holds it back to store its work.
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        context.call_on_close(lambda: signal.signal(signal.SIGINT, signal.default_int_handler))


@app.command()
def run(
    spec: Annotated[Path, typer.Argument(metavar="SPEC", help="The experiment, as a TOML file.")],
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The output folder: a path, or a URL such as s3://.")
    ],
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Play only share I of N, counted from 0.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Play on the workers of this Dask scheduler.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="cpu|gpu|tpu", help="Fail unless there are devices of this kind.")
    ] = None,
    backend: Annotated[
        str | None, typer.Option(metavar="auto|vmap", help="vmap plays under plain jit(vmap(...)).")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report the tiles, memory, size and time, and write nothing.")
    ] = False,
) -> None:
    """Run the experiment in SPEC, or what is left of it, and print its summary."""
    from jaxbandit.jobs import cluster, forecast, stages
    from jaxbandit.store.reports import REPORTS
    from jaxbandit.study.spec import read_spec

    with _plain_messages(), cluster.connected(scheduler) if scheduler else contextlib.nullcontext() as client:
        pool = cluster.workers_for(device, client)
        _note(f"Devices: {pool.hardware}")
        experiment = read_spec(spec, **({"backend": backend} if backend else {}))
        if dry_run:
            typer.echo(forecast.forecast(experiment, pool, out, shard))
            return
        result = stages.run_job(experiment, pool, out, shard, True, _note, REPORTS)
        if shard is None:
            typer.echo(repr(result))


@app.command()
def status(folder: Annotated[str, typer.Argument(metavar="DIR", help="An output folder.")]) -> None:
    """Show how much of the job in DIR is stored."""
    from jaxbandit.store.folder import Folder
    from jaxbandit.store.status import progress_table, what_is_left

    with _plain_messages():
        stored = Folder(folder)
        ledger, checkpoints = stored.ledger(), len(stored.begun())
        typer.echo(progress_table(ledger))
        if checkpoints and not ledger.is_finished:
            typer.echo(f"Tiles that are checkpointed part way: {checkpoints:,}.")
        typer.echo(what_is_left(ledger))


@app.command()
def gather(folder: Annotated[str, typer.Argument(metavar="DIR", help="An output folder.")]) -> None:
    """Join the shards in DIR into its result, or name those that are missing. It never simulates."""
    from jaxbandit.store.folder import Folder
    from jaxbandit.store.reports import REPORTS, finish
    from jaxbandit.store.status import what_is_left

    with _plain_messages():
        stored = Folder(folder)
        (ledger := stored.ledger()).raise_failure()
        if not ledger.is_finished:
            raise InputError(f"{folder} is not finished. {what_is_left(ledger)}")
        result, names = finish(stored, ledger, REPORTS)
        _note(f"In {folder}: {', '.join(names)}")
        typer.echo(repr(result))


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@app.command()
def design(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of points, or a spec.")],
    tol: Annotated[float | None, typer.Option(help="Bring g within this fraction of the rank.")] = None,
    sparse: Annotated[bool, typer.Option("--sparse", help="Break ties, for a small support.")] = False,
) -> None:
    """Print the optimal exploration design of FILE."""
    from jaxbandit.inputs.arrays import as_array
    from jaxbandit.results.tables import format_design
    from jaxbandit.study.spec import read_actions

    with _plain_messages():
        actions = read_actions(file) if file.suffix.lower() == ".toml" else as_array(file, 2, "points")
        typer.echo(format_design(jaxbandit.optimal_design(actions, tol=tol, sparse=sparse)))


_Stored = Annotated[str, typer.Argument(metavar="RESULT", help="A result file, or an output folder.")]
_Selections = Annotated[
    list[str] | None,
    typer.Option(
        "--sel", metavar="NAME=VALUE", help="Keep this policy, instance or swept value. Repeatable."
    ),
]
_Notion = Annotated[str | None, typer.Option(metavar="REGRET", help="Use realised or switching regret.")]
_Baseline = Annotated[str | None, typer.Option(metavar="POLICY", help="What differences are taken from.")]
_Over = Annotated[str | None, typer.Option(metavar="NAME", help="A swept parameter.")]
_Scale = Annotated[str | None, typer.Option(metavar="SCALE", help="linear, log or symlog.")]


@app.command()
def plot(
    result: _Stored,
    figure: Annotated[
        str,
        typer.Argument(
            metavar="FIGURE",
            help="overview, regret, histogram, survival, sweep, heatmap, scaling, differences, "
            "action_shares or sampler.",
        ),
    ] = "overview",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .png, .pdf or .svg file; by default FIGURE.png.")
    ] = None,
    venue: Annotated[str | None, typer.Option(metavar="NAME", help="Size it for icml, neurips, ...")] = None,
    page: Annotated[
        bool, typer.Option("--page", help="As wide as the venue's page, not its column.")
    ] = False,
    sel: _Selections = None,
    of: _Notion = None,
    over: _Over = None,
    baseline: _Baseline = None,
    xscale: _Scale = None,
    yscale: _Scale = None,
    show: Annotated[str | None, typer.Option(metavar="WHAT", help="bias, mixing or rejections.")] = None,
    hide: Annotated[
        list[str] | None, typer.Option(metavar="MARK", help="spread, bounds or uniform. Repeatable.")
    ] = None,
) -> None:
    """Draw a figure from RESULT, without simulating."""
    from jaxbandit.plot.choose import write_figure
    from jaxbandit.plot.sealed import sealed
    from jaxbandit.results.queries import selected

    with _plain_messages():
        if page and venue is None:
            raise InputError("--page needs a --venue")
        given = {
            "of": of,
            "over": over,
            "baseline": baseline,
            "xscale": xscale,
            "yscale": yscale,
            "show": show,
        }
        options = {name: value for name, value in given.items() if value is not None}
        part, default = selected(jaxbandit.load(result), sel or []), Path(f"{figure}.png")
        with (
            contextlib.nullcontext(out) if out else sealed(default) as file,
            jaxbandit.plot.paper(venue, "page" if page else "column") if venue else contextlib.nullcontext(),
        ):
            write_figure(part, file, figure, options, hide or [])
    typer.echo(out or default)


@app.command()
def summary(
    result: _Stored,
    statistic: Annotated[
        str,
        typer.Argument(
            metavar="STATISTIC", help="mean, quantiles, tail, differences, exponent or action_shares."
        ),
    ] = "mean",
    format: Annotated[str | None, typer.Option(metavar="NAME", help="markdown, latex, csv or html.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a .md, .tex, .csv or .html file instead.")
    ] = None,
    sel: _Selections = None,
    of: _Notion = None,
    q: Annotated[list[float] | None, typer.Option(help="A quantile's level. Repeatable.")] = None,
    threshold: Annotated[list[float] | None, typer.Option(help="Where a tail starts. Repeatable.")] = None,
    baseline: _Baseline = None,
    over: _Over = None,
) -> None:
    """Print a table of statistics from RESULT, without simulating."""
    from jaxbandit.results import queries

    with _plain_messages():
        if format and out:
            raise InputError("give --format or --out, not both: a file's format follows from its suffix")
        given = {"of": of, "q": q or None, "threshold": threshold or None, "baseline": baseline, "over": over}
        options = {name: value for name, value in given.items() if value is not None}
        part = queries.selected(jaxbandit.load(result), sel or [])
        if out:
            jaxbandit.save_table(queries.table(part, statistic, options), out)
        typer.echo(out or queries.table_text(part, statistic, options, format))
