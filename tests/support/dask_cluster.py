"""A real Dask scheduler and workers on loopback."""

import json
import subprocess
import sys

from support.project import wait_until


class DaskCluster:
    def __init__(self, folder):
        self._folder, self.processes = folder, []

    def __enter__(self):
        file = self._folder / "scheduler.json"
        listen = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        self._listen = listen
        self._start("scheduler", "--port=0", f"--scheduler-file={file}", *listen)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), 60)
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()
            process.wait()

    def add_workers(self, number, threads):
        """Start workers, wait until they have joined, and return their processes."""
        options = [self.address, "--no-nanny", f"--nthreads={threads}", f"--local-directory={self._folder}"]
        started = [self._start("worker", *options, *self._listen) for _ in range(number)]
        for _, log in started:
            wait_until(lambda log=log: "Registered to" in log.read_text(), 60)
        return [process for process, _ in started]

    def _start(self, *arguments):
        log = self._folder / f"dask-{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen([sys.executable, "-m", "dask", *arguments], cwd=self._folder, stderr=file)
        self.processes.append(process)
        return process, log
