"""A logger whose lines also reach the run's log."""

import logging
import sys

from ablate._loop.channel import open_channels
from ablate._loop.secrets import redacted


class _RunLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = redacted(self.format(record))
            for channel in list(open_channels.values())[-1:]:
                for line in text.splitlines():
                    channel.send({"do": "line", "level": record.levelname, "text": line})
            level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
            print(level + text, file=sys.stderr, flush=True)
        except Exception:
            self.handleError(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """The usual report has the record's arguments, which may be secret."""
        super().handleError(logging.makeLogRecord({"msg": redacted(str(record.msg)), "name": record.name}))


def get_logger(name: str = "train") -> logging.Logger:
    """The standard logger of this name, which from now on writes to standard error and to the open Tracker's run.log.

    Secrets are hidden in both. Give a library's name, such as "transformers", to record its lines too.
    """
    logger = logging.getLogger(name)
    if not any(isinstance(handler, _RunLog) for handler in logger.handlers):
        logger.addHandler(_RunLog())
        logger.propagate = False
        if logger.level == logging.NOTSET:
            logger.setLevel(logging.INFO)
    return logger
