import subprocess
import sys


def test_a_program_that_runs_the_command_still_collects_its_objects_at_exit():
    script = (
        "import atexit, gc; from bids_dpn.execution.interpreter import exempt_imports_from_collection as exempt; "
        "atexit.register(lambda: print(gc.get_freeze_count())); exempt(); print(gc.get_freeze_count())"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    while_running, at_exit = map(int, printed.split())
    assert while_running > 1000 and at_exit == 0
