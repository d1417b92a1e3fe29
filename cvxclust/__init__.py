"""Low-rank convex models in CVXPY: solved fast, certified by a true bound, and proved.

    >>> import cvxclust as cc, cvxpy as cp
    >>> X = cp.Variable((2, 2))
    >>> solution = cc.solve(cp.Problem(cp.Minimize(cp.normNuc(X)), [X[0] == [3, 4]]))
    >>> print(solution.status, round(solution.objective, 2), round(solution.lower_bound, 2))
    optimal 5.0 5.0

Each name below has its own help, such as ``help(cc.solve)``. The manual starts at docs/index.md.

Making a model
    from_problem          Any convex CVXPY problem as a model.
    metric_clustering     Each person's answer key, from noisy yes-or-no answers.
    outlier_merge         The keys, and who departs from them.
    one_bit               Each user's scores, from comparisons.
    Model                 What those return: solve, subject_to, plus, path, explain.

Solving and checking
    solve, register       Solve a CVXPY problem; or offer problem.solve(method="cvxclust").
    Solution, Status      The result: status, matrix, lower_bound, kkt(), certificate().
    cross_validate        Choose a model's weights. It returns a CrossValidation.
    cross_check           Compare our solver with SCS, Clarabel and your own.
    certify, low_rank     Judge your own solver's answer, as a matrix or as factors.
    verify, check_proof   Prove bounds beyond floating point; check a saved Proof.

Analysing a study
    cluster               Groups of people. It returns a Clustering.
    assign, load_fit      Put new people into saved groups.
    rank_study            Each user's ratings of every item.
    make_report           A page for a reader who has not seen the data.
    read_study, read_features, from_cblearn
                          Read files, tables and arrays.
    separating_questions, group_metrics, group_embeddings
                          Describe each group.
    MetricClustering, TripletClustering, OneBitRanking
                          scikit-learn estimators.

Modules
    simulate, sweeps      Planted data; resumable grids of experiments.
    plots                 Figures.
    theory, poster        The results and methods of the two source papers.

Errors
    CvxclustError         The base of InputError, TooLargeError, UnsupportedError and LoweringError.
    ConvergenceWarning    A solve ended without a passing certificate.
"""

import lazy_loader

# The names are listed in __init__.pyi. Each loads on first use, so importing costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
