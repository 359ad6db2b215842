"""Short ways to give the command a graph."""

import json
import subprocess
import uuid

from tests.kit.site import COMMAND


def saved(site, graph):
    path = site.folder / f"{uuid.uuid4().hex[:8]}.json"
    path.write_text(json.dumps(graph))
    return path


def run(site, graph, *words, input=""):
    done = site.command("run", saved(site, graph), *words, input=input)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def output(site, graph, *words, input=""):
    done = run(site, graph, "--json", *words, input=input)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def begin(site, graph, *words, **streams):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [COMMAND, "run", saved(site, graph), *words]
    return subprocess.Popen(command, env=site.env, cwd=site.folder, text=True, **pipes | streams)
