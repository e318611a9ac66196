"""`pixelfit serve` under wrk, beside `predict` on the same photos. Alone: serving.py MODEL [SECONDS]."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import PIXELFIT, run
from inputs import real_data
from timing import megabytes

SECONDS, CONNECTIONS = 60, 8
# wrk posts each of the files that follow its address in turn.
POSTING = """
local requests, last = {}, 0
function init(files)
  for place, path in ipairs(files) do
    local file = assert(io.open(path, "rb"))
    requests[place] = wrk.format("POST", nil, {["Content-Type"] = "image/jpeg"}, file:read("*a"))
    file:close()
  end
end
function request()
  last = last % #requests + 1
  return requests[last]
end
"""


def serving(model=None, seconds=SECONDS):
    """Images a second of `predict` and of the server, and the server's megabytes early on and at the end."""
    photos = sorted(real_data().glob("beans/train/*/*"))[: 15 * seconds]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if model is None:
            run(scratch, "train", real_data() / "beans" / "test", "-o", model := scratch / "model")
        # No photo is in the cache. The time of one photo alone is that of starting, which is left out.
        starting = min(run(scratch, "predict", model, photo)[0] for photo in photos[:3])
        predicting = (len(photos) - 4) / (run(scratch, "predict", model, *photos[3:])[0] - starting)
        served, early, late = under_wrk(scratch, model, photos, seconds)
    return {"predict": predicting, "serve": served, "share": served / predicting, "megabytes": [early, late]}


def under_wrk(scratch, model, photos, seconds):
    (script := scratch / "post.lua").write_text(POSTING)
    environment = os.environ | {"PIXELFIT_CACHE": str(scratch / "cache")}
    line = [*PIXELFIT, "serve", model, "--port", "0"]
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address, "the server did not start"
            load = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script, f"{address}predict"]
            with subprocess.Popen([*load, "--", *photos], stdout=subprocess.PIPE, text=True) as wrk:
                time.sleep(seconds / 6)
                early = megabytes("VmRSS", server.pid)
                printed = wrk.communicate()[0]
            assert not re.search("Non-2xx|Socket errors", printed), printed
            return (
                float(re.search(r"Requests/sec:\s*(\S+)", printed)[1]),
                early,
                megabytes("VmRSS", server.pid),
            )
        finally:
            server.terminate()


if __name__ == "__main__":
    print(serving(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:])))
