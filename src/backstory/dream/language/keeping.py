"""What a model's answers held is committed at once, so that no ending of a dream pays for it twice."""

from collections.abc import Callable, Sequence

from sqlalchemy import delete, insert, select

from backstory.dream.step import Observation
from backstory.store.database import Store
from backstory.store.observations import MODEL
from backstory.store.schema import turns
from backstory.store.schema.dreams import observations

Keep = Callable[[Sequence[Observation]], None]


def keep(store: Store, found: Sequence[Observation]) -> None:
    """In place of those with the same kind and key. `data["turns"]` names any other turns that one quotes."""
    quoted = {turn for one in found for turn in (one.turn, *one.data.get("turns", ()))}
    with store.write() as connection:
        query = select(turns.c.key, turns.c.id, turns.c.session_id).where(turns.c.key.in_(quoted))
        places = {key: {"turn_id": id, "session_id": its} for key, id, its in connection.execute(query)}
        if not found or places.keys() != quoted:  # forgotten while the model was at work
            return
        for kind, key in {(one.kind, one.key) for one in found}:
            connection.execute(
                delete(observations).where(observations.c.kind == kind, observations.c.key == key)
            )
        rows = [{"kind": one.kind, "key": one.key, "data": one.data, **places[one.turn]} for one in found]
        connection.execute(insert(observations).values(step=MODEL), rows)
