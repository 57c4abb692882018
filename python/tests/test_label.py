import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener


def test_train_button_starts_the_command_through_the_interpreter(sign, tmp_path):
    with (tmp_path / "seqdet-labels.jsonl").open("w") as labels:
        for name in ["a.jpg", "b.jpg"]:
            shutil.copy(sign, tmp_path / name)
            print(json.dumps({"image": name, "instances": [{"point": [425, 130], "text": "BAKERY"}]}), file=labels)
    # A module in the working directory must not shadow the package.
    (tmp_path / "seqdet.py").write_text("raise SystemExit(3)")
    command = [Path(sys.executable).with_name("seqdet"), "label", ".", "--no-open", "--set=steps=1", "--set=batch=1"]
    opener = build_opener(ProxyHandler({}))
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            api = server.stdout.readline().strip() + "api/"
            opener.open(Request(api + "training", b'{"maxMinutes": 5}', {"Content-Type": "application/json"}))
            while (run := json.load(opener.open(api + "changes"))["run"])["phase"] == "running":
                time.sleep(0.1)
        finally:
            server.terminate()
    assert (run["phase"], server.returncode) == ("finished", 0), run["log"]
