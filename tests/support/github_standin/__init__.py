"""A stand-in for GitHub on loopback.

    with GitHubStandIn() as hub:
        hub.env                     variables that point relbot at it; hub.store() is a GitHubStore on it
        hub.requests                every request; hub.api_requests are those that cost quota
        hub.releases, hub.tags      hub.add_release(tag, {"name": b"bytes"}), hub.published(tag).files
        hub.issues                  hub.add_issue(title, body, labels, author="stranger")
        hub.runs, hub.dispatches    hub.add_run(title, ...).add_job(...); run.finish("failure")
        hub.site                    the folder served at hub.site_url; Pages is off until it exists
        hub.fail("502-after", "POST", "/issues$")       or at=N, the Nth request from now; see FAULTS
        hub.violations()            traffic that GitHub's OpenAPI description does not allow

The settings (private, has_issues, immutable, workflows ...) are attributes: see state.State.
"""

from tests.support.github_standin.server import FAULTS, GitHubStandIn
from tests.support.github_standin.state import READ_TOKEN, TOKEN

__all__ = ["FAULTS", "READ_TOKEN", "TOKEN", "GitHubStandIn"]
