import json
import os
import signal
import threading
import time

import pytest

import seqdet


@pytest.fixture
def labels(detector, sign, tmp_path):
    """The sign's words, and one that is not on it."""
    instances = [{"point": word.point, "text": word.text} for word in detector.detect(sign)]
    instances.append({"point": [5, 5], "text": "absent"})
    path = tmp_path / "labels.jsonl"
    path.write_text(json.dumps({"image": str(sign), "instances": instances}))
    return path


def make_options(labels, steps):
    return {"data": labels, "val": labels, "out": labels.with_name("run"), "settings": {"steps": steps, "batch": 1}}


def test_evaluate_scores_a_model_and_predictions(labels):
    scores = seqdet.evaluate("spts", data=labels)
    assert (scores["precision"], scores["recall"]) == (100, 87.5)
    assert seqdet.evaluate(data=labels, predictions=labels)["f"] == 100


def test_train_writes_a_model_that_a_detector_loads(labels, sign):
    result = seqdet.train("spts", **make_options(labels, 2))
    assert result.steps == 2
    assert "BAKERY" in seqdet.Detector(model=result.model).detect(sign).text


def test_unknown_recipe_key_is_an_argument_error(labels):
    with pytest.raises(seqdet.ArgumentError, match="stepz"):
        seqdet.train("spts", **make_options(labels, 2) | {"settings": {"stepz": 1}})


@pytest.mark.usefixtures("sigint_handler")
def test_ctrl_c_saves_a_checkpoint(labels):
    options = make_options(labels, 100_000)

    def interrupt_once_started():
        while not (options["out"] / "model.safetensors").exists():
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_started, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        seqdet.train("spts", **options)
    assert (options["out"] / "checkpoint.safetensors").exists()


def test_objects_are_counted_and_scored_within_a_radius(sign, tmp_path):
    page = seqdet.Page([seqdet.Instance(label="seed"), seqdet.Instance(label="seed"), seqdet.Instance(text="a")])
    assert (page.counts, page.counts["stone"]) == ({"seed": 2}, 0)
    labels, predictions = tmp_path / "labels.csv", tmp_path / "predictions.csv"
    labels.write_text(f"image,x,y,label\n{sign},20,20,seed\n{sign},90,20,seed\n")
    predictions.write_text(f"image,x,y,label\n{sign},20,30,seed\n")
    near, far = (
        seqdet.evaluate("voc-point", data=labels, predictions=predictions, radius=radius) for radius in (11, 9)
    )
    assert (near["recall"], far["recall"], near["counts"]["seed"]["bias"]) == (50, 0, -1)
