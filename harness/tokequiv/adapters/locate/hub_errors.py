"""The Hub's failures in our words. An exception's own text is never shown: it may hold a token."""

from huggingface_hub import errors

from tokequiv.adapters.locate.spec import HubId
from tokequiv.errors import TokequivError

_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def is_outage(error: BaseException) -> bool:
    """The Hub gave no answer, as opposed to saying no."""
    status = _status(error)
    if status is None:
        return not isinstance(error, errors.HFValidationError)
    return status in (408, 429) or status >= 500


def _rejects_the_token(error: BaseException) -> bool:
    """A 401 also stands for a missing repo, but the Hub then says so or was sent no token."""
    response = getattr(error, "response", None)
    return (
        response is not None
        and response.status_code == 401
        and "Authorization" in response.request.headers
        and response.headers.get("X-Error-Code") != "RepoNotFound"
    )


def obstacle(error: BaseException) -> str | None:
    """What went wrong, if it says nothing about the repo, so that a cached copy may serve."""
    if _rejects_the_token(error):
        return "rejected the token"
    if _status(error) == 429:
        return "is limiting the rate of requests"
    return "could not be reached" if is_outage(error) else None


def explained(error: BaseException, what: HubId) -> TokequivError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    return TokequivError(f"{what}: {_cause(error, what)}")


def _cause(error: BaseException, what: HubId) -> str:
    status = _status(error)
    if _rejects_the_token(error):
        return (
            f"the Hub {obstacle(error)} as invalid or expired (HTTP 401). "
            f"Make a new one and {_LOG_IN}; a public repo needs none."
        )
    if status == 429:
        return (
            f"the Hub {obstacle(error)} (HTTP 429). Try again in five minutes; for a higher limit, {_LOG_IN}."
        )
    if isinstance(error, errors.GatedRepoError):
        return (
            f"this repo is gated. Ask for access at https://huggingface.co/{what.repo} and {_LOG_IN}; "
            "or use vectors that someone with access made with `tokequiv record`."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return f"the repo has no revision {what.revision or 'main'}. Give a branch, a tag or a commit."
    if isinstance(error, errors.HFValidationError):
        return "no such file or folder, and no valid name for a repo on the Hub. Check the spelling."
    if status in (401, 403, 404):
        if what.path:
            return f"the Hub does not give out this file (HTTP {status}). If it is restricted, {_LOG_IN}."
        return (
            f"no such file or folder here, and the Hub has no such repo or keeps it private (HTTP {status}). "
            f"Check the spelling; for a private repo, {_LOG_IN}."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be written ({error.strerror}). Set HF_HOME to another place."
    reason = f"HTTP {status}" if status else type(error).__name__
    return f"the Hub could not be reached ({reason}). Check the network and try again, or give a local path."
