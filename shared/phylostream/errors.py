"""The exceptions that callers are meant to catch."""


class PhylostreamError(Exception):
    """The base of every error whose message is fit to show to a user."""


class RejectedError(PhylostreamError):
    """Input that cannot be used. `code` is for programs and `reason` is for people."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


class UnreadableImageError(PhylostreamError):
    """A stored image's pixels cannot be had. The fault is ours, so nothing may be deleted for it."""

    def __init__(self, image_id: str, code: str, reason: str) -> None:
        super().__init__(image_id, code, reason)
        self.image_id = image_id
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return self.reason
