"""Changes between states, from which a killed trial's last state is rebuilt."""

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_sealed_eval.core.states.changes import Change, apply, diff

STATES = st.recursive(
    st.none() | st.integers(0, 3) | st.sampled_from("ab"),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.sampled_from("xyz"), inner),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(STATES, STATES)
def test_the_changes_lead_from_one_state_to_the_other(old, new):
    assert apply(old, diff(old, new)) == new


def test_a_removed_entry_is_not_an_edit_of_those_after_it():
    old, new = [{"who": "a"}, {"who": "b"}, {"who": "c"}], [{"who": "b"}, {"who": "c"}, {"who": "d"}]
    assert list(diff(old, new)) == [Change("remove", (0,), was={"who": "a"}), Change("add", (2,), {"who": "d"})]
