"""No module imports itself by way of others, even from inside a function."""

import graphlib

import grimp


def test_there_is_no_import_cycle():
    graph = grimp.build_graph("cvxclust", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "cvxclust.engines.driver" in imports["cvxclust.engines.own"]
    graphlib.TopologicalSorter(imports).prepare()  # Its error lists the modules of a cycle.
