"""What spamd's commands do: a verdict as points and headers, and TELL as a label."""

import asyncio
import re
from typing import NamedTuple

from streamer.errors import Forbidden, Unreadable
from streamer.events import Feedback
from streamer.intake.reader import Incoming, whole_email
from streamer.store.review import search
from streamer.task import Task, Truth, classes_in, label_field
from streamer.verdict import label_of
from streamer.web.context import WebContext
from streamer.web.protocols.spamd_wire import BadRequest, Request, response
from streamer.web.scorer import Judged

# SpamAssassin's usual limits, which mail servers are set up for: to mark a mail, and to refuse it.
SPAM_POINTS, REJECT_POINTS = 5.0, 15.0
_SPREAD = 4.9  # the points that a score of 1 adds, which reach neither limit

_CHECKS = "CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS"
_END_OF_HEADERS = re.compile(rb"^\r?\n", re.MULTILINE)
_SPAM_HEADER = re.compile(rb"^X-Spam-.*(?:\n[ \t].*)*\n?", re.MULTILINE | re.IGNORECASE)
_ENVELOPE = re.compile(rb"(?:From (?!\s*:).*\n)?")


class Finding(NamedTuple):
    """It goes into the mail, so it holds nothing of the mail's own, and no rule's name."""

    is_spam: bool
    points: float
    symbols: str
    report: str


def answer(context: WebContext, loop: asyncio.AbstractEventLoop, request: Request) -> bytes:
    """`loop` is the web server's, where requests through every door are put into batches."""
    command = request.command
    if command == "PING":
        return b"SPAMD/1.5 0 PONG\r\n"
    if command == "TELL":
        return response(request, _tell(context, request))
    if command not in _CHECKS:
        raise BadRequest(f"there is no command {command}")
    message = whole_email(request.mail)
    judging = context.scorer.judge([message], context.settings.spamd.remember)
    (judged,) = asyncio.run_coroutine_threadsafe(judging, loop).result()
    finding = _finding(judged)
    spam = {"Spam": f"{finding.is_spam} ; {finding.points:.1f} / {SPAM_POINTS:.1f}"}
    return response(request, spam, _body(request, finding))


def _finding(judged: Judged) -> Finding:
    verdict, is_spam = judged.verdict, judged.is_objectionable
    action, score = verdict["action"], verdict["score"]
    floor = 0.0 if not is_spam else REJECT_POINTS if action == "block" else SPAM_POINTS
    names = [re.sub("[^A-Z0-9]+", "_", name.upper())[:30] for name in classes_in(label_of(verdict))]
    facts = {"RULE": "rules" in verdict, "RAID": "campaign" in verdict, "BLOCK": action == "block"}
    symbols = ",".join(f"STREAMER_{s}" for s in [*names[:10], *(s for s in facts if facts[s])])
    report = f"Streamer model {verdict['model_version']}: score {score:.3f}, {action}\n{symbols}\n"
    points = floor + (_SPREAD * score if verdict["ready"] else 0.0)
    return Finding(is_spam, points, symbols, report)


def _body(request: Request, finding: Finding) -> bytes | None:
    match request.command:
        case "CHECK":
            return None
        case "SYMBOLS":
            return finding.symbols.encode()
        case "REPORT":
            return finding.report.encode()
        case "REPORT_IFSPAM":
            return finding.report.encode() if finding.is_spam else b""
    headers, blank_line, rest = _marked(request.mail, finding)
    return headers + blank_line + (rest if request.command == "PROCESS" else b"")


def _marked(mail: bytes, finding: Finding) -> tuple[bytes, bytes, bytes]:
    """The headers, the line after them and the body. The only change is to put the finding in
    place of any X-Spam headers, which a sender could forge."""
    end = _END_OF_HEADERS.search(mail)
    start, stop = end.span() if end else (len(mail), len(mail))
    headers = _SPAM_HEADER.sub(b"", mail[:start])
    status = (
        f"{'Yes' if finding.is_spam else 'No'}, score={finding.points:.1f} "
        f"required={SPAM_POINTS:.1f} tests={finding.symbols or 'none'}"
    )
    lines = ["X-Spam-Flag: YES"] if finding.is_spam else []
    lines += f"X-Spam-Level: {'*' * int(finding.points)}", f"X-Spam-Status: {status}"
    # This one is last, since a mail whose first line is indented would continue it.
    lines += "X-Spam-Checker-Version: Streamer", ""
    newline = "\r\n" if mail[: mail.find(b"\n") + 1].endswith(b"\r\n") else "\n"
    # An mbox's first line, as Exim and procmail pass it on, must stay first.
    top = envelope.end() if (envelope := _ENVELOPE.match(headers)) else 0
    own = newline.join(lines).encode()
    return headers[:top] + own + headers[top:], mail[start:stop], mail[stop:]


def _tell(context: WebContext, request: Request) -> dict[str, str]:
    """There is no remote database to report to. The answer says what was done."""
    if not context.settings.spamd.tell:
        raise Forbidden("TELL is off: see the setting spamd.tell")
    sets, removes = ("local" in request.headers.get(name, "") for name in ("set", "remove"))
    if sets and removes:
        raise BadRequest("TELL cannot both set and remove a local label")
    if not (sets or removes):
        return {}
    truth = _truth(context.task, request.headers.get("message-class", "")) if sets else None
    message = whole_email(request.mail)
    # A retraction would store the mail.
    if removes and not search.history(context.store, id=message.id)[0]:
        return {}
    if not context.scorer.teach_one(_label(message, truth, request), message.document):
        return {}
    return {"DidSet" if sets else "DidRemove": "local"}


def _truth(task: Task, message_class: str) -> Truth:
    if message_class.lower() not in ("ham", "spam"):
        raise BadRequest("Message-class must be spam or ham")
    if not task.flags:
        raise Unreadable("this task has no normal class, and so neither ham nor spam")
    if message_class.lower() == "ham":
        return task.resolve(task.normal_label)
    # After a rename or a merge, `spam` stands for another class.
    has_moved = task.former("spam") and not task.is_removed("spam")
    first, *others = task.flagged_classes
    if (name := task.spell("spam") if has_moved or others else first) == task.normal:
        raise Unreadable("this task has no class for spam: it was merged into the normal one")
    return {name: True} if task.is_multilabel else name


def _label(message: Incoming, truth: Truth | None, request: Request) -> Feedback:
    # No token's name has a colon, so this cannot pass for a moderator who signed in.
    moderator = f"spamd:{request.headers.get('user', '')[:100]}"
    fields = {"id": message.id, "author": message.author, "moderator": moderator}
    return Feedback.model_validate(fields | {label_field(truth): truth})
