"""The ablation's switches still name something in the package, and switch it off."""

import pytest

from validation.support.switches import MECHANISMS


@pytest.mark.parametrize("mechanism", MECHANISMS, ids=lambda mechanism: mechanism.title)
def test_a_switch_replaces_its_targets_and_puts_them_back(mechanism):
    def present():
        return [vars(owner)[attribute] for owner, attribute, _ in mechanism.targets()]

    before = present()
    with mechanism.switched_off():
        assert all(now != then for now, then in zip(present(), before, strict=True))
    assert present() == before
