"""The exceptions that seqdet raises."""


class SeqdetError(Exception):
    """The base class of seqdet's exceptions."""


class ArgumentError(SeqdetError, ValueError):
    """A task, an option or a recipe is unknown or out of range."""


class InputError(SeqdetError, ValueError):
    """An image, a document or a label file is damaged, unsupported or too large."""


class FileError(SeqdetError, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class ModelError(SeqdetError):
    """A model file is invalid, or does not serve the task."""


class DeviceError(SeqdetError):
    """The device is not available."""
