"""Running as a console command: messages in place of tracebacks, exit codes, and a clean stop."""

import os
import signal
import sys
import tempfile
from typing import Any

import click

from bids_dpn.errors import AppError, CannotWriteError, MissingInputError, OutOfResourcesError, UsageError
from bids_dpn.execution.interpreter import relax_garbage_collection

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


class Command(click.Command):
    """Turns faults into a message and a documented exit code."""

    def run(self, args: list[str] | None = None) -> int:
        """Run with these arguments, or the command line's, and return the exit code."""
        try:
            return int(self.main(args, self.name, standalone_mode=False) or 0)
        except click.UsageError as error:
            fault: AppError = UsageError(f"{error.format_message()} See {self.name} --help.")
        except click.Abort:
            click.echo("Interrupted. The same command carries on from here.", err=True)
            return 130
        except AppError as error:
            fault = error
        except MemoryError:
            fault = OutOfResourcesError("Memory ran out. Give it more, or lower --nprocs; finished work is kept.")
        except OSError as error:
            kind = MissingInputError if isinstance(error, FileNotFoundError) else CannotWriteError
            fault = kind(f"{error}. Check the path, its permissions and the free space.")
        click.echo(f"Error: {fault}", err=True)
        return fault.exit_code

    def __call__(self, *_args: Any, **_kwargs: Any) -> None:
        """Run as a console script."""
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ[variable] = "1"  # work is spread over processes
        relax_garbage_collection()
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # a queue or docker stop ends us as Ctrl-C does
        with tempfile.TemporaryDirectory(prefix="bids_dpn-") as scratch:
            if not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111
                os.environ.setdefault("MPLCONFIGDIR", scratch)
            code = self.run()
        sys.exit(code)
