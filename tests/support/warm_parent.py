"""A process that imports Scrapy once, and then forks a child for each command.

Importing Scrapy takes ten times as long as a small crawl. No reactor is installed
here, so each child can choose its own. ``processes.py`` starts this script, and gives
it a Unix socket. Each message on the socket brings four file descriptors: a channel
for one command, and the command's stdin, stdout and stderr. The channel carries three
lines: the command as JSON, and in answer the child's pid and later its exit code.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import iter_modules

import scrapy.commands
from scrapy.settings import default_settings

# A crawl or a command imports these, beside the components that Scrapy's defaults name.
MODULES = [
    "scrapy.cmdline",
    "scrapy.core.scheduler",
    "scrapy.pqueues",
    "scrapy.squeues",
    "twisted.internet.asyncioreactor",
    "redis",
]
COMPONENT_SETTINGS = [
    "DOWNLOADER_MIDDLEWARES_BASE",
    "EXTENSIONS_BASE",
    "SPIDER_MIDDLEWARES_BASE",
]


def import_what_commands_need():
    components = [default_settings.DOWNLOAD_HANDLERS_BASE["http"]]
    for setting in COMPONENT_SETTINGS:
        components.extend(getattr(default_settings, setting))
    for component in components:
        # Scrapy itself does without a component whose optional library is missing.
        with suppress(ImportError):
            import_module(component.rpartition(".")[0])
    for module in MODULES:
        import_module(module)
    # ``scrapy`` loads every command: its own, ours, and those of other plugins.
    for command in iter_modules(scrapy.commands.__path__, "scrapy.commands."):
        import_module(command.name)
    for entry_point in entry_points(group="scrapy.commands"):
        entry_point.load()
    from scrapy_robots_rfc import Addon, RobotsMiddleware  # noqa: F401

    assert "twisted.internet.reactor" not in sys.modules


def serve(control):
    """Fork for each message. Only a child returns, with the message's descriptors."""
    # With SIGCHLD ignored, the kernel reaps the processes that report exit codes.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # This process ends when the tests close the socket, also after a Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, 1, 4)
        if not message:
            sys.exit()
        if os.fork() == 0:
            control.close()
            fork_and_report_exit_code(*descriptors)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)


def fork_and_report_exit_code(channel, *streams):
    """Return in a new child, and stay behind to wait for it, as only a parent can."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pid = os.fork()
    if pid == 0:
        return
    try:
        for stream in streams:
            os.close(stream)
        _, status = os.waitpid(pid, 0)
        os.write(channel, b"%d\n" % os.waitstatus_to_exitcode(status))
    finally:
        os._exit(0)


def run_command(channel, *streams):
    """Do what ``python -m`` does. The interpreter then exits in its usual way."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with socket.socket(fileno=channel) as connection, connection.makefile() as lines:
        command = json.loads(lines.readline())
        connection.sendall(b"%d\n" % os.getpid())
    os.chdir(command["cwd"])
    os.environ.clear()
    os.environ.update(command["env"])
    sys.path.insert(0, command["cwd"])
    sys.argv[1:] = command["arguments"]
    runpy.run_module(command["module"], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    # The children must not find the modules beside this script.
    del sys.path[0]
    import_what_commands_need()
    # A child's garbage collector would otherwise visit, and so copy, all of our memory.
    gc.freeze()
    run_command(*serve(socket.socket(fileno=int(sys.argv[1]))))
