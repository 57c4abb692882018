import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import seqdet

SIGN_WORDS = ["CORNER", "BAKERY", "Fresh", "bread", "daily", "café", "€5"]


def run_command(*arguments):
    return subprocess.run([sys.executable, "-m", "seqdet", *arguments], capture_output=True, text=True, check=False)


def test_results_equal_those_of_the_command(detector, sign):
    page = detector.detect(sign)
    expected = json.loads(run_command("run", "--format", "jsonl", sign).stdout)
    assert [(word.text, list(word.point), word.score) for word in page] == [
        (word["text"], word["point"], word["score"]) for word in expected["instances"]
    ]
    assert (page.path, page.number, page.size) == (sign, None, (expected["width"], expected["height"]))
    assert page.text == run_command("run", "--format", "text", sign).stdout
    assert page.text.split() == SIGN_WORDS


def test_command_has_the_exit_statuses_of_the_binary():
    assert [run_command(*arguments).returncode for arguments in (["--help"], ["run", "absent.png"], ["x"])] == [0, 1, 2]


def test_every_kind_of_input_gives_the_same_result(detector, sign, tmp_path):
    image = Image.open(sign)
    path = tmp_path / "sign.png"
    image.save(path)
    array = np.asarray(image)
    inputs = [str(path), path.read_bytes(), image, array, np.asfortranarray(array), array.astype(np.uint16) * 257]
    assert detector.detect_batch(inputs) == [detector.detect(path)] * len(inputs)


def test_pillow_orientation_palette_and_bit_depth_are_honoured(detector, sign):
    image = Image.open(sign)
    rotated = image.rotate(90, expand=True)
    rotated.getexif()[0x0112] = 6
    twelve_bits = Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 16)
    for page in detector.detect_batch([rotated, image.quantize(), twelve_bits]):
        assert page.size == image.size
        assert "BAKERY" in page.text


def test_tasks_give_their_shapes(sign):
    assert len(seqdet.Detector("spts-bezier").detect(sign)[0].bezier) == 8
    word = seqdet.Detector("hts").detect(sign)[0]
    assert (word.line, "".join(character.text for character in word.chars)) == (0, "CORNER")


def test_pages_are_numbered_and_selected(detector, scan):
    pages = list(detector.detect_pages(scan))
    assert [(page.number, "BAKERY" in page.text) for page in pages] == [(1, False), (2, True), (3, False)]
    assert [page.number for page in detector.detect_pages(scan.read_bytes(), pages=[1, 3])] == [1, 3]
    with pytest.raises(seqdet.InputError, match="3 pages"):
        detector.detect(scan)


def test_directory_reports_skipped_and_damaged_files_and_continues(detector, tmp_path):
    (tmp_path / "a.png").write_text("not an image")
    (tmp_path / "b.heic").touch()
    Image.new("RGB", (40, 30)).save(tmp_path / "c.png")
    errors = []
    with pytest.warns(UserWarning, match="1 .heic"):
        pages = list(detector.detect_pages(tmp_path, on_error=errors.append))
    assert [page.path.name for page in pages] == ["c.png"]
    assert [type(error) for error in errors] == [seqdet.InputError]


def test_reading_order_is_selectable():
    cells = [("Tea", 0, 0), ("4.75", 300, 0), ("Jam", 0, 26), ("2.18", 300, 26)]
    words = [seqdet.Instance(text=text, rect=(x, y, x + 40, y + 20)) for text, x, y in cells]
    assert seqdet.format_text(words) == "Tea 4.75\nJam 2.18\n"
    assert seqdet.format_text(words, "columns").split() == ["Tea", "Jam", "4.75", "2.18"]


def test_drawing_marks_the_page_that_was_read(detector, scan):
    (page,) = detector.detect_pages(scan, pages="2")
    drawing = seqdet.draw(scan, page)
    page.clear()
    assert drawing.size == page.size
    assert drawing.tobytes() != seqdet.draw(scan, page).tobytes()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda detector, sign: seqdet.Detector("sptz"), seqdet.ArgumentError),
        (lambda detector, sign: seqdet.Detector(min_score=2), seqdet.ArgumentError),
        (lambda detector, sign: seqdet.Detector(model=sign), seqdet.ModelError),
        (lambda detector, sign: seqdet.Detector(device="cuda"), seqdet.DeviceError),
        (lambda detector, sign: detector.detect("absent.png"), FileNotFoundError),
        (lambda detector, sign: detector.detect(sign.read_bytes()[:5000]), seqdet.InputError),
        (lambda detector, sign: detector.detect(np.zeros((3, 40, 50), np.uint8)), seqdet.InputError),
        (lambda detector, sign: detector.detect(np.zeros((40, 50, 3))), TypeError),
        (lambda detector, sign: detector.detect(None), TypeError),
        (lambda detector, sign: detector.detect_pages(sign, pages="0"), seqdet.ArgumentError),
    ],
)
def test_errors_are_typed(detector, sign, call, expected):
    with pytest.raises(expected):
        call(detector, sign)


def test_threads_share_a_detector(detector, sign):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(detector.detect, [sign, sign])) == [detector.detect(sign)] * 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_detectors_and_results_pickle_for_worker_processes(sign, method):
    detector = seqdet.Detector("spts", max_instances=2)
    expected = detector.detect(sign)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        page = pool.submit(detector.detect, sign).result()
    assert (page, page.size, len(page)) == (expected, expected.size, 2)
    assert repr(pickle.loads(pickle.dumps(detector))) == repr(detector)


@pytest.mark.usefixtures("sigint_handler")
def test_ctrl_c_interrupts_a_batch_while_another_thread_runs(detector, sign):
    # The timer's thread needs the GIL to send the signal, and the batch is far longer than its delay.
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        detector.detect_batch([sign] * 20_000)
    assert detector.detect(sign).text.split() == SIGN_WORDS


def test_ctrl_c_during_the_conversion_of_a_path_is_a_keyboard_interrupt(detector, sign, monkeypatch):
    def raise_interrupt(path):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), monkeypatch.context() as patch:
        patch.setattr(type(sign), "__fspath__", raise_interrupt)
        detector.detect(sign)
