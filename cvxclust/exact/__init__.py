"""Proofs that do not trust floating point.

The *prover* searches, in float64, for a witness: a point and a dual that are exactly feasible. The
*checker* judges that witness in ball arithmetic, and alone decides what is proved. So a fault in
the search can cost a proof, but cannot make a false one.

    statement               The user's problem as the checker's instance. This step is trusted.
    rounding, cancellation  How far that instance may be from the problem as it was written
    prover                  ``verify``: the order of the steps
    claim                   What is to be proved or refuted
    polish, recovery        A better primal-dual pair than the solution's
    faces, points, duals    Candidates for the witness, helped by inward, elimination and hints
    checker/                The verdict
    proof, documents, files The result, its versions, and its file
    about                   Whether a proof is about a given model, with sameness and canonical
"""
