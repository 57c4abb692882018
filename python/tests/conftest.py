import signal
from pathlib import Path

import pytest
from PIL import Image

import seqdet


@pytest.fixture(scope="session")
def sign():
    return Path(__file__).parents[2] / "examples" / "sign.jpg"


@pytest.fixture(scope="session")
def detector():
    return seqdet.Detector("spts")


@pytest.fixture(scope="session")
def scan(sign, tmp_path_factory):
    """A PDF whose second page of three is the sign."""
    path = tmp_path_factory.mktemp("scan") / "scan.pdf"
    blank = Image.new("RGB", (120, 90), "white")
    blank.save(path, save_all=True, append_images=[Image.open(sign), blank], quality=95)
    return path


@pytest.fixture
def sigint_handler():
    """Python installs no handler if it inherits an ignored SIGINT, as in a shell's background job."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
