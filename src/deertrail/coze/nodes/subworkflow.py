"""The Workflow node."""

from deertrail.coze import kinds
from deertrail.coze.forms import Form, Piece, converts, single
from deertrail.coze.loose import number_at, text_at
from deertrail.coze.reader import Reader
from deertrail.coze.resources import version_label, version_number
from deertrail.coze.terms import written


@converts(kinds.SUBWORKFLOW)
class Subworkflow(Form):
    def build(self, at: Reader) -> Piece:
        id = text_at(at.fields, "workflowId")
        config = {"workflowId": id, "inputs": written(at.terms(fill=False))}
        if label := text_at(at.fields, "workflowVersion"):
            config["versionNumber"] = _version(at, label, at.resources.latest_versions.get(id))
        if number_at(at.fields, "settingOnError", "retryTimes"):
            at.note("A sub-workflow is not tried again as a whole. Set retries on the nodes inside it.")
        return single(at.id, "subworkflow", config | at.error_settings())


def _version(at: Reader, label: str, latest: int | None) -> int:
    """A label from another installation names none of the versions here."""
    number = version_number(label)
    if latest and not (number and number <= latest):
        at.note(
            f'The sub-workflow has no version "{label[:50]}" here, so its latest, {version_label(latest)}, is used.'
        )
        return latest
    return number or 1
