"""Writes and closes issues, for failures and notices alike."""

from dataclasses import dataclass

from relbot import console, text
from relbot.config.schema import Config
from relbot.model.markers import Marker
from relbot.stores.base import Issue, Store

_NOTE_LIMIT = 20_000  # characters of a person's own text, which must leave room for relbot's


@dataclass(frozen=True)
class IssueWriter:
    store: Store
    config: Config
    dry_run: bool = False

    def write(self, marker: Marker, title: str, content: str, existing: Issue | None) -> Issue:
        """Opens an issue, or rewrites and reopens `existing`, keeping any note above its marker."""
        note = text.shorten(marker.text_above(existing.body), _NOTE_LIMIT) if existing else ""
        body = "\n\n".join(filter(None, [note, marker.line(), content.strip(), self._mention()])) + "\n"
        if existing:
            return self.store.edit_issue(existing.number, title=title, body=body, open=True)
        return self.store.open_issue(marker.LABEL, title, body)

    def close(self, issue: Issue, reason: str) -> None:
        console.log(f"{'Would close' if self.dry_run else 'Closing'} {issue.url}. {reason}")
        if self.dry_run:
            return
        body = issue.body
        if issue.locked:
            body = f"{body.rstrip()}\n\n**Closed.** {reason}\n"
        else:
            self.store.comment(issue.number, reason)
        self.store.edit_issue(issue.number, title=issue.title, body=body, open=False)

    def _mention(self) -> str:
        """Mentions the maintainers.

        A bot's issue notifies only those who watch the repository, which for a fork is nobody.
        """
        names = self.config.notify
        if names is None:
            names = tuple(filter(None, [self.store.personal_owner()]))
        return f"For {', '.join(f'@{name}' for name in names)}." if names else ""
