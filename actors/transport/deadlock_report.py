"""Error messages for deadlocks and unread messages."""

from collections.abc import Collection, Mapping

from trio.lowlevel import Task

from actors.metrics.trace import Message
from actors.source_location import SourceLocation, is_user_file
from actors.transport.channel import ChannelAddress

_MAX_LINES = 8


def format_blocked_receives(
    locations: Mapping[ChannelAddress, str], finished: Collection[str], unread: list[Message]
) -> str:
    """List the blocked receives, first those whose sender is in `finished`."""
    lines = []
    addresses = sorted(locations, key=lambda address: (address.sender not in finished, address))
    for address in addresses[:_MAX_LINES]:
        receiver, sender, branch, label = address
        line = f"{receiver} waits for {label!r} from {sender}{_format_branch(branch)}"
        line += ", who has finished" if sender in finished else ""
        lines.append(f"  {line} ({locations[address]})")
        if label.startswith("ideal "):
            lines.append("    A block waits for every party, unless its `among` names fewer.")
        candidates = [sent for sent in unread if (sent.sender, sent.receiver) == (sender, receiver)]
        lines += [
            f"    but {sender} sent {sent.label!r}{_format_branch(sent.branch)}"
            f"{_format_source(sent)}; is a label mistyped, or a call missing on one side?"
            for sent in sorted(candidates, key=_get_sort_key)[:2]
        ]
    return "\n".join([*lines, *_format_omitted_count(len(locations))])


def format_unread_messages(unread: list[Message]) -> str:
    lines = [
        f"  {sent.receiver} never received {sent.label!r} from {sent.sender}"
        f"{_format_branch(sent.branch)}{_format_source(sent, 'sent at ')}"
        for sent in sorted(unread, key=_get_sort_key)[:_MAX_LINES]
    ]
    return "\n".join(["Every party finished, but:", *lines, *_format_omitted_count(len(unread))])


def format_wait_location(task: Task, source: SourceLocation) -> str:
    """Format `source`, preceded by the user's calling line in `task` if it is library code."""
    frames = (
        SourceLocation(frame.f_code.co_filename, line) for frame, line in task.iter_await_frames()
    )
    user_frames = [frame for frame in frames if is_user_file(frame.file)]
    if user_frames and not is_user_file(source.file):
        return f"{user_frames[-1]}, in {source.short_name}"
    return str(source)


def _get_sort_key(message: Message) -> tuple[int, str, str, str, str]:
    return message.round, message.sender, message.receiver, message.branch, message.label


def _format_source(message: Message, prefix: str = "") -> str:
    """Return "" for a message from another process, which has no source location."""
    return f" ({prefix}{message.source})" if message.source.file else ""


def _format_branch(branch: str) -> str:
    return f" in branch {branch}" if branch else ""


def _format_omitted_count(total: int) -> list[str]:
    return [f"  and {total - _MAX_LINES} more"] if total > _MAX_LINES else []
