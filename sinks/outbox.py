"""Messages that wait for a slow or dead receiver, without anything waiting for them."""

import logging
import threading
from collections import deque
from contextlib import suppress
from typing import Any

from isoline.pipeline.log import as_json
from isoline.sinks.receivers import Broker, Undelivered, Webhook

MOST_WAITING = 10_000  # messages: a few megabytes. Past that the oldest go
FIRST_RETRY, LONGEST_RETRY = 0.25, 30.0  # seconds, doubling
MOST_TRIES = 20  # of one message while others wait, since it may be what the receiver cannot take

log = logging.getLogger("isoline")


class Outbox:
    """Sends in order from a thread of its own. Each message says how many were `dropped` before it, if any."""

    def __init__(self, receiver: Webhook | Broker, name: str) -> None:
        self.dropped = 0
        self._receiver, self._name = receiver, name
        self._waiting: deque[dict[str, Any]] = deque()
        self._sending = self._closed = False
        self._fault = ""
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="isoline-notify", daemon=True)
        self._thread.start()

    def put(self, message: dict[str, Any]) -> None:
        with self._changed:
            if len(self._waiting) >= MOST_WAITING:
                self._waiting.popleft()
                self.dropped += 1
            self._waiting.append(message)
            self._changed.notify_all()

    def _report(self, fault: str) -> None:
        """Each change is said once."""
        if fault != self._fault and not self._closed:
            log.warning("%s: %s", self._name, f"it cannot be notified: {fault}" if fault else "it is notified again")
        self._fault = fault

    def _deliver(self, message: dict[str, Any]) -> bool:
        tries, pause = 0, FIRST_RETRY
        while not self._closed:
            try:
                self._receiver.send(as_json(message | ({"dropped": self.dropped} if self.dropped else {})))
                self._report("")
                return True
            except Undelivered as error:
                self._report(str(error))
                tries += 1
                if error.final or (error.answered and tries >= MOST_TRIES and self._waiting):
                    return False
            with self._changed:
                self._changed.wait_for(lambda: self._closed, pause)
            pause = min(2 * pause, LONGEST_RETRY)
        return False

    def _work(self) -> None:
        try:
            self._receiver.ready()  # so that a wrong password shows now, and the first message is prompt
        except Undelivered as error:
            self._report(str(error))
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    break
                message, self._sending = self._waiting.popleft(), True
            sent = self._deliver(message)
            with self._changed:
                self.dropped += not (sent or self._closed)
                self._sending = False
                self._changed.notify_all()
        with suppress(OSError):
            self._receiver.close()

    def close(self, seconds: float, again: bool) -> None:
        """Wait that long for what is left; and, if `again`, as long again whenever some of it has gone."""
        with self._changed:
            while left := len(self._waiting) + self._sending:
                self._changed.wait_for(lambda: not (self._waiting or self._sending), seconds)
                if not again or left == len(self._waiting) + self._sending:
                    break
            self.dropped += len(self._waiting) + self._sending
            self._closed = True
            self._changed.notify_all()
        self._thread.join(0.3)  # one that waits for an answer ends by its own time-out
        if self.dropped:
            log.warning("%s: %d notification(s) dropped", self._name, self.dropped)
