"""The Workflow node."""

from deertrail.coze import kinds
from deertrail.coze.forms import Form, Piece, converts, single
from deertrail.coze.loose import number_at, objects_at, text_at
from deertrail.coze.reader import Reader
from deertrail.coze.resources import version_label, version_number
from deertrail.coze.terms import Term, expr, is_constant, written
from deertrail.coze.variables import Variable, read_fields


@converts(kinds.SUBWORKFLOW)
class Subworkflow(Form):
    def build(self, at: Reader) -> Piece:
        id = text_at(at.fields, "workflowId")
        config = {"workflowId": id, "inputs": written(_inputs(at))}
        if label := text_at(at.fields, "workflowVersion"):
            config["versionNumber"] = _version(at, label, at.resources.latest_versions.get(id))
        if number_at(at.fields, "settingOnError", "retryTimes"):
            at.note("A sub-workflow is not tried again as a whole. Set retries on the nodes inside it.")
        return single(at.id, "subworkflow", config | at.error_settings())


def _inputs(at: Reader) -> dict[str, Term]:
    """The child would refuse a value that does not fit, where Coze hands it null. `inputDefs` has the child's types."""
    wanted = read_fields(objects_at(at.fields, "inputDefs"))
    return {name: _converted(term, wanted.get(name, Variable())) for name, term in at.terms(fill=False).items()}


def _converted(term: Term, variable: Variable) -> Term:
    return variable.convert(term) if is_constant(term) else expr(term).coerced(variable.shape)


def _version(at: Reader, label: str, latest: int | None) -> int:
    """A label from another installation names none of the versions here."""
    number = version_number(label)
    if latest and not (number and number <= latest):
        at.note(
            f'The sub-workflow has no version "{label[:50]}" here, so its latest, {version_label(latest)}, is used.'
        )
        return latest
    return number or 1
