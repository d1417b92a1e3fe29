from cvxclust.base.errors import InputError
def in_order_of(wanted, given, matrix, what):
    for axis, (theirs, ours) in enumerate(zip(given or (), wanted or (), strict=False)):
        if not theirs.equals(ours):
            if not (theirs.is_unique and ours.is_unique and ours.isin(theirs).all()):
                raise InputError("claim has other labels than the answers. Pass claim.to_numpy().")
            matrix = matrix.take(theirs.get_indexer(ours), axis)
    return matrix
