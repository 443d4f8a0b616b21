"""Runs ``python -m ...`` for the tests, as a fork of a warm parent where that will do.

A fork has its own pid, signals, streams, folder, environment, reactor and exit. It
shares with the warm parent only what Python settles as it starts: the imported modules,
the locale, the time zone and the hash seed. So a command gets a new process if its
environment would change one of those, or if the test asks for one.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# Python reads the variables whose names begin like this only when it starts.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
# Seconds to wait for a process. Only one that hangs needs so many, even under load.
PATIENCE = 200

_warm_parent = None


class Fork:
    """A child of the warm parent, with the methods of ``Popen`` that the tests use."""

    def __init__(self, channel, command):
        self.args = command["arguments"]
        self.returncode = None
        self._channel = channel
        channel.sendall(json.dumps(command).encode() + b"\n")
        self.pid = self._read_number()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            readable, _, _ = select.select([self._channel], [], [], timeout)
            if not readable:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._read_number()
            self._channel.close()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _read_number(self):
        # A buffer could swallow the next line, and ``select`` would not see it there.
        line = b""
        while not line.endswith(b"\n"):
            byte = self._channel.recv(1)
            if not byte:
                raise ConnectionError("the warm parent has gone")
            line += byte
        return int(line)


class WarmParent:
    """Our end of ``warm_parent.py``, which starts when the first fork is needed."""

    def __init__(self):
        self._environment = dict(os.environ)
        self._process = None
        self._control = None

    def can_fork_with(self, environment):
        return _read_at_start(environment) == _read_at_start(self._environment)

    def fork(self, command, streams):
        if self._process is None or self._process.poll() is not None:
            self._start()
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                socket.send_fds(self._control, [b"!"], [theirs.fileno(), *streams])
            return Fork(ours, command)
        except ConnectionError:
            ours.close()
            raise RuntimeError(f"The warm parent failed:\n{self.stop()}") from None

    def stop(self):
        """Return what the warm parent wrote to stderr."""
        if self._process is None:
            return ""
        self._control.close()
        _, errors = self._process.communicate()
        self._process = None
        return errors

    def _start(self):
        self.stop()
        self._control, theirs = socket.socketpair()
        script = Path(__file__).with_name("warm_parent.py")
        with theirs:
            # The children inherit ``sys.stdin`` and the like, which remember whether
            # they are terminals and can seek. Pipes promise neither.
            self._process = subprocess.Popen(
                [sys.executable, script, str(theirs.fileno())],
                env=self._environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )


def _read_at_start(environment):
    return {
        name: value
        for name, value in environment.items()
        if name.startswith(READ_AT_START)
    }


@contextmanager
def forking():
    """Let ``start`` fork. On macOS, system libraries do not survive a fork."""
    global _warm_parent
    if sys.platform != "linux":
        yield
        return
    _warm_parent = WarmParent()
    try:
        yield
    finally:
        _warm_parent.stop()
        _warm_parent = None


def start(module, *arguments, cwd, env=None, new_process=False, **streams):
    """Start ``python -m module``. ``stdin``, ``stdout`` and ``stderr`` may be files."""
    arguments = [str(argument) for argument in arguments]
    if env is None:
        env = os.environ
    if new_process or not _warm_parent or not _warm_parent.can_fork_with(env):
        return subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            cwd=cwd,
            env=env,
            preexec_fn=heed_interrupts if os.name == "posix" else None,
            **streams,
        )
    descriptors = [0, 1, 2]
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        if name in streams:
            descriptors[number] = streams[name].fileno()
    command = {
        "module": module,
        "arguments": arguments,
        "cwd": str(Path(cwd).resolve()),
        "env": dict(env),
    }
    return _warm_parent.fork(command, descriptors)


def heed_interrupts():
    """When the tests run as a background job, a child inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def run(module, *arguments, stdin=b"", timeout=PATIENCE, **options):
    """Run ``python -m module`` to its end through pipes. The output is text."""
    with ExitStack() as stack:
        child_stdin, to_stdin = _pipe(stack)
        from_stdout, child_stdout = _pipe(stack)
        from_stderr, child_stderr = _pipe(stack)
        threads = stack.enter_context(ThreadPoolExecutor(3))
        with child_stdin, child_stdout, child_stderr:
            process = start(
                module,
                *arguments,
                stdin=child_stdin,
                stdout=child_stdout,
                stderr=child_stderr,
                **options,
            )
        stack.callback(end, process)
        threads.submit(_write_and_close, to_stdin, stdin)
        stdout = threads.submit(from_stdout.read)
        stderr = threads.submit(from_stderr.read)
        process.wait(timeout)
    return subprocess.CompletedProcess(
        process.args,
        process.returncode,
        stdout.result().decode(),
        stderr.result().decode(),
    )


def _pipe(stack):
    read_end, write_end = os.pipe()
    reader = stack.enter_context(os.fdopen(read_end, "rb"))
    writer = stack.enter_context(os.fdopen(write_end, "wb"))
    return reader, writer


def _write_and_close(pipe, data):
    # A command need not read all of its input.
    with suppress(BrokenPipeError), pipe:
        pipe.write(data)


def end(process):
    process.kill()
    process.wait()


def block_until(condition, *processes):
    """Wait for something that the processes do. Fail at once if one of them ends."""
    deadline = time.monotonic() + PATIENCE
    while True:
        # A process may fulfil the condition as its last act, so it is looked at first.
        ended = [process for process in processes if process.poll() is not None]
        if condition():
            return
        assert not ended, f"a process ended with exit code {ended[0].returncode}"
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
