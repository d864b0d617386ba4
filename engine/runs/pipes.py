"""Starting a helper process, such as a sweep's worker."""

import os
import subprocess
import sys


def start_piped(module: str) -> subprocess.Popen[bytes]:
    """Run one of our modules in a process that talks through pipes, and ends when they close."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C reaches it through us, and not while it starts
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
