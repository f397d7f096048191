"""The way back from results to the images that they came from."""

from cyclometry.errors import CyclometryError, ResultsError
from cyclometry.inputs.discovery import discover
from cyclometry.inputs.roles import assign_roles
from cyclometry.preparation.field import PreparedField, plan_field
from cyclometry.results.record import FieldRecord, RunRecord


def prepare_again(run: RunRecord, record: FieldRecord) -> PreparedField:
    """A field's pixels as they were measured."""
    try:
        fields = discover(run.inputs, run.settings).fields
        field = next(field for field in fields if field.name == record.field)
    except (CyclometryError, StopIteration) as error:
        raise ResultsError(
            f"The images of {record.field} are no longer in {run.inputs[0]}. Put them back, or run the same "
            "command on their new place with the same --out, which analyses nothing again."
        ) from error
    roles = assign_roles(fields, run.settings.channels).of(field)
    return plan_field(field, roles, run.settings.planes).prepare(record.diameter_um)
